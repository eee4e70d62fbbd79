// Tries real servers through the built command: downloads them, then starts each where it can reach nothing, lists its tools
// and makes the call in try-servers.yaml. Needs Linux with user namespaces, ip, bwrap, git, npx, uvx and Chromium.
// Usage: node scripts/try-servers.mjs FOLDER [NAME...]     FOLDER keeps the downloads, about 2 GB, for the next run.
// --loose takes the catalog's profiles out, so that every server has the default sandbox.
import { execFile, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { networkInterfaces } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { parse, stringify } from 'yaml';

const options = { isolated: { type: 'boolean' }, loose: { type: 'boolean' } };
const { values, positionals } = parseArgs({ options, allowPositionals: true });
const [folder, ...only] = positionals;
if (!folder) fail('Usage: node scripts/try-servers.mjs FOLDER [NAME...]');

const root = join(import.meta.dirname, '..');
const [home, work] = ['home', 'work'].map((name) => resolve(folder, name));
const configFile = join(home, '.postern/config.yaml');
const PAGE_HOST = '127.0.0.1:8000';
const PAGE = '<!doctype html><title>Garden</title><h1>The beans are up</h1>';
const browser = spawnSync('sh', ['-c', 'command -v chromium || command -v google-chrome'], { encoding: 'utf8' });
const words = { WORK: work, PAGE: `http://${PAGE_HOST}`, BROWSER: browser.stdout.trim() };
const text = readFileSync(join(import.meta.dirname, 'try-servers.yaml'), 'utf8');
const { catalog, others } = parse(text.replace(/\$([A-Z]+)/g, (_, name) => words[name]));
const trials = Object.entries({ ...catalog, ...others }).filter(([name]) => only.length === 0 || only.includes(name));
const env = { ...process.env, HOME: home, POSTERN_HOME: join(home, '.postern'), POSTERN_OSV_URL: 'http://127.0.0.1:9' };

if (values.isolated) await tryAll();
else {
  checkNames();
  await prepare();
  // The second namespace is there because Chromium refuses to start as root.
  const enter = 'PATH=$PATH:/usr/sbin ip link set lo up && exec unshare --map-user=1000 --map-group=1000 "$@"';
  const again = [process.execPath, import.meta.filename, '--isolated', ...positionals];
  process.exitCode = spawnSync('unshare', ['-rn', 'sh', '-c', enter, 'sh', ...again], { stdio: 'inherit' }).status ?? 1;
}

function checkNames() {
  for (const name of only) if (!(name in catalog || name in others)) fail(`try-servers.yaml has no ${name}.`);
  for (const name of readdirSync(join(root, 'catalog'))) {
    const { transport, auth } = parse(readFileSync(join(root, 'catalog', name, 'manifest.yaml'), 'utf8'));
    const needsKey = auth?.env?.some(({ required = true, secret = true }) => required && secret);
    if (transport.type === 'stdio' && !needsKey && !catalog[name]) fail(`Add ${name} to try-servers.yaml.`);
  }
}

async function prepare() {
  for (const path of [work, configFile, join(home, '.mcp-memory.jsonl')])
    rmSync(path, { recursive: true, force: true });
  for (const path of [work, home]) mkdirSync(path, { recursive: true });
  const files = { 'note.txt': 'The beans are up.\n', 'page.html': PAGE, 'eslint.config.mjs': 'export default [{}];\n' };
  for (const [name, content] of Object.entries(files)) writeFileSync(join(work, name), content);
  await must(run('git', ['init']));
  for (const [name, { command }] of trials) {
    const how = command ? ['add', name, '--no-connect', '--', ...command] : ['install', name, '--no-connect', '--yes'];
    await must(postern('mcp', ...how));
  }
  editServers((entry, trial) => {
    if (values.loose) delete entry.sandbox;
    entry.args.push(...(trial.args ?? []));
    entry.env = { ...entry.env, ...trial.env };
    entry.connect_timeout = 300;
    if (entry.sandbox?.network) entry.sandbox.network = false;
  });
  for (const [name, { command, args, sandbox }] of Object.entries(readConfig().mcp_servers)) {
    console.error(`Downloading ${name}`);
    // postern downloads a confined server itself, and starts it with no network.
    if (sandbox) await must(postern('mcp', 'test', name));
    else await download(name, command, args);
  }
}

/** Into the server's own home, which is where it looks for its package, and without starting it. */
async function download(name, command, args) {
  const own = join(home, '.postern/mcp-homes', name);
  mkdirSync(own, { recursive: true, mode: 0o700 });
  if (command === 'npx') {
    return must(run('npx', ['-y', '--cache', join(own, '.npm'), '--ignore-scripts', '-p', args[1], '-c', 'true']));
  }
  const at = args.findIndex((arg) => arg.includes('=='));
  const cache = ['--cache-dir', join(own, '.cache/uv')];
  await must(run('uvx', [...cache, ...args.slice(0, at), '--from', args[at], 'python', '-c', '']));
}

async function tryAll() {
  if (Object.keys(networkInterfaces()).join() !== 'lo') fail('This is not an empty network namespace.');
  const site = createServer((request, response) => {
    const found = { results: [{ id: '/sample/garden', title: 'Garden', description: 'A sample' }] };
    if (request.url === '/osv') response.end('{}');
    else if (request.url.includes('/search')) response.end(JSON.stringify(found));
    else response.setHeader('content-type', 'text/html').end(PAGE);
  });
  await once(site.listen(new URL(words.PAGE).port, '127.0.0.1'), 'listening');
  env.POSTERN_OSV_URL = `${words.PAGE}/osv`;
  editServers((entry) => {
    const { sandbox } = entry;
    if (!sandbox) entry.env = { ...entry.env, npm_config_offline: 'true', UV_OFFLINE: '1' };
    if (sandbox?.network === false) sandbox.network = [PAGE_HOST];
  });
  let failures = 0;
  for (const [name, trial] of trials) {
    const { ok, report } = await tryOne(name, trial);
    if (!ok) failures++;
    console.log(`${ok ? 'ok    ' : 'FAILED'} ${name}: ${report}`);
  }
  console.log(`${trials.length - failures} passed, ${failures} failed`);
  process.exit(failures === 0 ? 0 : 1);
}

async function tryOne(name, { call: [tool, input], expect }) {
  const listed = await postern('mcp', 'test', name, '--json');
  if (!listed.ok) return { ok: false, report: listed.stdout + listed.stderr };
  const { tools, protocolVersion } = JSON.parse(listed.stdout);
  const called = await postern('mcp', 'call', name, tool, '--input', JSON.stringify(input));
  const ok = called.ok && called.stdout.includes(expect) && tools.every(({ offered }) => offered);
  const details = [
    `tools ${tools.length}, asking first ${tools.filter(({ asks }) => asks).length}, MCP ${protocolVersion}, called ${tool}`,
    ...tools.filter(({ offered }) => !offered).map((each) => `${each.tool} is not offered: ${each.reason}`),
    listed.stderr,
    called.stderr,
    ok ? '' : called.stdout.slice(0, 1000),
  ];
  return { ok, report: details.filter(Boolean).join('\n').trim() };
}

function readConfig() {
  return parse(readFileSync(configFile, 'utf8'));
}

function editServers(edit) {
  const config = readConfig();
  for (const [name, trial] of trials) edit(config.mcp_servers[name], trial);
  writeFileSync(configFile, stringify(config));
}

function postern(...args) {
  return run(process.execPath, [join(root, 'dist/postern.js'), ...args]);
}

function run(command, args) {
  return new Promise((done) => {
    const finish = (error, stdout, stderr) => done({ ok: !error, stdout, stderr: stderr || (error?.message ?? '') });
    execFile(command, args, { cwd: work, env, maxBuffer: 2 ** 26 }, finish).stdin.end();
  });
}

async function must(running) {
  const { ok, stdout, stderr } = await running;
  if (!ok) fail(stdout + stderr);
}

function fail(message) {
  console.error(message);
  process.exit(1);
}
