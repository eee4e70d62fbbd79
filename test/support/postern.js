import { spawn } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { root } from './needs.js';
import { doWithoutSandbox } from './sandbox.js';
import { storeEnv } from './store.js';

export const bin = join(root, 'dist/postern.js');

/** Discard port: nothing is asked of an outside service unless a test sets its own stand-in. */
const NOWHERE = 'http://127.0.0.1:9';

/** A folder that goes away with the test. */
export function scratch() {
  const folder = realpathSync.native(mkdtempSync(join(tmpdir(), 'postern-test-')));
  // A process that is just ending may still write there, and Node's own retries do not list the folder again.
  const remove = () =>
    rm(folder, { recursive: true, force: true }).then(
      () => true,
      () => false,
    );
  onTestFinished(() => until(remove));
  return folder;
}

export function writeTree(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
}

/** A throwaway user: `userHome`, postern's `home` inside it, a `work` folder, and the built command. */
export function newUser(config, extraEnv = {}) {
  const userHome = scratch();
  const home = join(userHome, '.postern');
  const work = join(userHome, 'work');
  mkdirSync(home, { mode: 0o700 });
  mkdirSync(work);
  const env = {
    HOME: userHome,
    PATH: [dirname(process.execPath), '/usr/bin', '/bin'].join(delimiter),
    LANG: 'C.UTF-8',
    NO_COLOR: '1',
    OLLAMA_HOST: NOWHERE,
    HF_ENDPOINT: NOWHERE,
    POSTERN_OSV_URL: NOWHERE,
    POSTERN_REGISTRY_URL: NOWHERE,
    ...doWithoutSandbox(home),
    ...storeEnv(join(home, 'state.db')),
    ...extraEnv,
  };
  const configure = (value) =>
    writeFileSync(join(home, 'config.yaml'), typeof value === 'string' ? value : stringify(value));
  if (config !== undefined) configure(config);

  /** Starts postern. `output` fills as it runs; `done` resolves to `{code, signal, stdout, stderr}`. */
  const start = (args, options = {}) => {
    const [program, ...words] = [...(options.through ?? []), process.execPath, bin, ...args];
    const child = spawn(program, words, {
      cwd: options.cwd ?? work,
      env: { ...env, ...options.env },
      uid: options.uid,
      gid: options.uid,
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    const output = { stdout: '', stderr: '' };
    for (const name of ['stdout', 'stderr']) {
      child[name].setEncoding('utf8').on('data', (text) => {
        output[name] += text;
      });
    }
    child.stdin.on('error', () => {});
    if (options.input !== undefined) child.stdin.end(options.input);
    const done = new Promise((resolve) => child.on('close', (code, signal) => resolve({ code, signal, ...output })));
    return { child, output, done };
  };
  return { userHome, home, work, env, configure, start, run: (args, options) => start(args, options).done };
}

/** Polls until `check` gives something truthy, and returns it. */
export async function until(check, timeoutMs = 30_000) {
  for (const deadline = Date.now() + timeoutMs; ; ) {
    const value = await check();
    if (value) return value;
    if (Date.now() > deadline) throw new Error(`Still waiting for: ${check}`);
    // Node runs due timers before any I/O, so two slow checks in turn could starve this process's own servers.
    await new Promise((resolve) => setTimeout(() => setImmediate(resolve), 20));
  }
}

export const jsonLines = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
