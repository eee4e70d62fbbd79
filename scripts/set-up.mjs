// What `npm start` and `npm test` do first: install and build, each only when it is needed. All of it goes to stderr.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { createRequire, isBuiltin } from 'node:module';
import { join } from 'node:path';

export const root = join(import.meta.dirname, '..');

export function setUp() {
  install();
  compileDriver();
  if (isBuildStale()) build();
}

export function install() {
  if (isInstalled()) return;
  console.error('Installing dependencies...');
  // `npm install -g` of a git address hands its own -g down to this install.
  const flags = ['--include=dev', '--include=optional', '--ignore-scripts', '--global=false', `--prefix=${root}`];
  if (!npm(['ci', ...flags])) fail('npm could not install the dependencies.');
}

export function build() {
  const { status } = spawnSync(process.execPath, [join(root, 'scripts/build.mjs')], { stdio: ['ignore', 2, 2] });
  if (status !== 0) fail('The build failed.');
}

function isInstalled() {
  const read = (file) => (existsSync(join(root, file)) ? JSON.parse(readFileSync(join(root, file), 'utf8')) : {});
  const { packages } = read('package-lock.json');
  return Object.keys(read('package.json').devDependencies).every(
    (name) => read(`node_modules/${name}/package.json`).version === packages[`node_modules/${name}`].version,
  );
}

function compileDriver() {
  if (isBuiltin('node:sqlite') || hasDriver()) return;
  console.error(
    `Building the SQLite driver for Node ${process.versions.node}. This happens once and can take three minutes...`,
  );
  // npm leaves out an optional package whose build has failed, as it does where there was no compiler.
  if (existsSync(join(root, 'node_modules/better-sqlite3')) || npm(['ci', '--include=dev', '--ignore-scripts'])) {
    npm(['rebuild', 'better-sqlite3']);
  }
  if (hasDriver()) return;
  fail(
    `On Node ${process.versions.node} the SQLite driver has to be compiled, and that failed. It takes a C++ compiler, make and ` +
      'Python 3 (Debian: apt install build-essential python3; macOS: xcode-select --install).\n' +
      'Install those and run this again, or use Node 22.13 or later, which needs no compiler.',
  );
}

function hasDriver() {
  try {
    const Database = createRequire(join(root, 'package.json'))('better-sqlite3');
    new Database(':memory:').close();
    return true;
  } catch {
    return false;
  }
}

function isBuildStale() {
  // The build writes this file last.
  const builtAt = statSync(join(root, 'dist/lib/types/index.d.ts'), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  const sources = readdirSync(join(root, 'src'), { recursive: true }).map((file) => join('src', file));
  const inputs = [...sources, 'package.json', 'package-lock.json', 'scripts/build.mjs'];
  return inputs.some((file) => statSync(join(root, file)).mtimeMs > builtAt);
}

function npm(args) {
  const script = process.env.npm_execpath;
  const [command, ...first] = script?.endsWith('npm-cli.js') ? [process.execPath, script] : ['npm'];
  // SQLite compiles in a third of the time at -O1.
  const env = { JOBS: 'max', CFLAGS: '-O1', ...process.env, npm_config_loglevel: 'error' };
  const shell = command === 'npm' && process.platform === 'win32';
  const words = [...first, ...args, '--no-audit', '--no-fund'].map((word) => (shell ? `"${word}"` : word));
  return spawnSync(command, words, { cwd: root, env, stdio: ['ignore', 2, 2], shell }).status === 0;
}

function fail(message) {
  console.error(message);
  process.exit(1);
}
