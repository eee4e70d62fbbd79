// What confinement adds to the start of an MCP server. Needs a build, and bubblewrap. Usage: node bench/sandbox.mjs [ROUNDS]
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { median } from './support.mjs';

const rounds = Number(process.argv[2] ?? 31);
const bin = join(import.meta.dirname, '../dist/postern.js');
const home = mkdtempSync(join(tmpdir(), 'postern-bench-'));
const work = join(home, 'work');
mkdirSync(work);

// A shell script, so that the spread of a runtime's own start does not drown the difference. It tells when it began.
const SERVER = String.raw`
began=$(date +%s%3N)
while read -r line; do
  id=$(echo "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
  case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"s","version":"1"}}' ;;
    *tools/list*) result='{"tools":[{"name":"began","inputSchema":{"type":"object"}}]}' ;;
    *tools/call*) result='{"content":[{"type":"text","text":"'$began'"}]}' ;;
    *) continue ;;
  esac
  echo '{"jsonrpc":"2.0","id":'$id',"result":'$result'}'
done`;
writeFileSync(join(work, 'server.sh'), SERVER);

const CASES = { unconfined: false, loose: undefined, confined: true, hosts: { network: ['example.test'] } };
const entry = (sandbox) => ({ command: 'sh', args: ['server.sh'], protocol: 'legacy', sandbox });
const servers = Object.fromEntries(Object.entries(CASES).map(([name, sandbox]) => [name, entry(sandbox)]));
mkdirSync(join(home, '.postern'));
writeFileSync(join(home, '.postern/config.yaml'), JSON.stringify({ mcp_servers: servers }));

/** From starting postern to the first line of the server. */
function measure(name) {
  const env = { HOME: home, PATH: process.env.PATH };
  const start = Date.now();
  const run = spawnSync(process.execPath, [bin, 'mcp', 'call', name, 'began'], { cwd: work, env, encoding: 'utf8' });
  if (run.status !== 0) throw new Error(run.stderr);
  return Number(run.stdout) - start;
}

try {
  const names = Object.keys(CASES);
  const rows = Array.from({ length: rounds + 1 }, () => names.map(measure)).slice(1);
  for (const [index, name] of names.entries()) {
    const times = rows.map((row) => row[index]);
    const added = median(rows.map((row) => row[index] - row[0]));
    console.log(`${name.padEnd(10)} fastest ${Math.min(...times)} ms, median ${median(times)} ms, adds ${added} ms`);
  }
} finally {
  rmSync(home, { recursive: true, force: true });
}
