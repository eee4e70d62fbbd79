// Runs the official suite's server scenarios against the built hub, in front of upstream.mjs.
// Usage: npm run conformance:server -- [ARGS for `conformance server`]. With none, it runs both requirement sets.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';

const here = import.meta.dirname;
const suite = join(here, '../../node_modules/@modelcontextprotocol/conformance/dist/index.js');
const postern = join(here, '../../dist/postern.js');
const given = process.argv.slice(2);

/** The older set also runs across the eras. The newer asks for things that only a stateless server can be told. */
const RUNS = [
  { upstream: 'legacy', args: ['--requirements', '2025-11-25'] },
  { upstream: 'stateless', args: ['--requirements', '2025-11-25'] },
  { upstream: 'stateless', args: ['--requirements', '2026-07-28'] },
];

async function startHub(home, protocol) {
  const env = { PATH: process.env.PATH, HOME: home, POSTERN_HOME: home, POSTERN_OSV_URL: 'http://127.0.0.1:9' };
  const entry = { command: process.execPath, args: [join(here, 'upstream.mjs')], protocol };
  // Several scenarios leave a question unanswered, which would keep a server's only turn.
  const fixture = { ...entry, supports_parallel_tool_calls: true, connect_timeout: 120 };
  writeFileSync(join(home, 'config.yaml'), JSON.stringify({ mcp_servers: { fixture } }));
  const run = (...args) => execFileSync(process.execPath, [postern, ...args], { env, cwd: home, stdio: 'pipe' });
  const token = run('token', 'create', 'suite').toString().trim();
  run('mcp', 'test', 'fixture');
  const args = [postern, 'mcp', 'serve', '--hub', '--keep-names', '--http', '0'];
  const child = spawn(process.execPath, args, { env, cwd: home, stdio: ['ignore', 'inherit', 'pipe'] });
  const url = await new Promise((resolve, reject) => {
    child.once('exit', () => reject(new Error('The hub ended.')));
    createInterface(child.stderr).on('line', (line) => {
      const address = /^Serving the hub at (\S+)/.exec(line)?.[1];
      if (address) resolve(address);
      else console.error(`hub: ${line}`);
    });
  });
  return { child, url, token };
}

/** The suite cannot send a token. This adds one, and passes all else on as it is, Host and Origin included. */
async function addingToken({ url, token }) {
  const proxy = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization: `Bearer ${token}` };
    const onward = request(url, { method: incoming.method, headers }, (response) =>
      response.pipe(outgoing.writeHead(response.statusCode, response.headers)),
    );
    onward.on('error', () => outgoing.destroy());
    outgoing.on('close', () => outgoing.writableEnded || onward.destroy());
    incoming.pipe(onward);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  return proxy;
}

for (const { upstream, args } of given.length > 0 ? [{ upstream: 'stateless', args: given }] : RUNS) {
  console.log(`\n# ${args.join(' ')}, with a ${upstream} server behind the hub`);
  const home = mkdtempSync(join(tmpdir(), 'postern-conformance-'));
  const hub = await startHub(home, upstream);
  const proxy = await addingToken(hub);
  const node20 = ['--import', new URL('./node-20.mjs', import.meta.url).href];
  const url = `http://127.0.0.1:${proxy.address().port}/mcp`;
  const run = spawn(process.execPath, [...node20, suite, 'server', '--url', url, ...args], { stdio: 'inherit' });
  const [status] = await once(run, 'exit');
  if (status !== 0) process.exitCode = status ?? 1;
  proxy.close().closeAllConnections();
  if (hub.child.kill()) await once(hub.child, 'exit');
  rmSync(home, { recursive: true, force: true });
}
