import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseArgs } from 'node:util';
import { parseSettings } from '../src/config/parse.js';
import { systemClock } from '../src/lib/clock.js';
import { createConnection } from '../src/mcp/connection/index.js';
import { createRedactor } from '../src/policy/redact.js';
import { openLocalExecutor } from '../src/sandbox/local.js';

const HANG_SECONDS = 20;
const MAX_GROWTH_MIB = 2;

const defaults = { folder: '', server: '', calls: '10000', kills: '100', 'at-once': '1', seed: '1' };
const options = Object.fromEntries(
  Object.entries(defaults).map(([name, value]) => [name, { type: 'string', default: value }]),
);
const { values } = parseArgs({ options });
const [calls, kills, atOnce] = [values.calls, values.kills, values['at-once']].map(Number);
let seed = Number(values.seed);
const random = () => {
  seed = (Math.imul(seed, 1664525) + 1013904223) >>> 0;
  return seed / 2 ** 32;
};

const eventFile = join(values.folder, 'events.jsonl');
const entry = {
  command: process.execPath,
  args: [values.server, JSON.stringify({ log: eventFile, child: true })],
  timeout: HANG_SECONDS,
  supports_parallel_tool_calls: atOnce > 1,
};
const [server] = parseSettings(JSON.stringify({ mcp_servers: { victim: entry } }), 'config.yaml').settings.servers;
const executor = openLocalExecutor();
let victim;
const spawn = async (request) => {
  const child = await executor.spawn(request);
  victim = child.pid;
  child.exited.then(() => {
    if (victim === child.pid) victim = undefined;
  });
  return child;
};
const connection = createConnection({
  server,
  resolveEndpoint: async () => server.endpoint,
  workspace: values.folder,
  env: process.env,
  logFile: join(values.folder, 'server.log'),
  executor: { spawn },
  clock: systemClock,
  redactor: createRedactor([]),
  log: () => {},
  callerKey: String,
  onOffer: async () => {},
  onStatus: () => {},
  notify: () => {},
});

function signalled(pid, signal) {
  try {
    return process.kill(pid, signal);
  } catch {
    return false;
  }
}

const { signal } = new AbortController();
const outcomes = {};
const durations = new Float64Array(calls);
const answered = new Uint8Array(calls);
const heapMiB = [];
let [next, killed] = [0, 0];

async function callOne(n) {
  if (random() < kills / calls) {
    sleep(random() * 3).then(() => {
      if (victim && signalled(victim, 'SIGKILL')) killed++;
    });
  }
  const began = performance.now();
  const outcome = await connection
    .request('tools/call', { name: 'echo', arguments: { n } }, { signal, caller: 'bench' })
    .then(
      (result) => (result.content[0].text === `echo {"n":${n}}` ? 'answered' : 'wrong_answer'),
      (error) => error.code,
    );
  durations[n] = performance.now() - began;
  answered[n] = Number(outcome === 'answered');
  outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
  // As a model is told to, so that the remaining calls are not all refused in an instant.
  if (outcome === 'breaker_open') await sleep(30_000);
  if ((n + 1) % Math.ceil(calls / 10) === 0) {
    globalThis.gc();
    heapMiB.push(Number((process.memoryUsage().heapUsed / 2 ** 20).toFixed(1)));
  }
}

await Promise.all(
  Array.from({ length: atOnce }, async () => {
    while (next < calls) await callOne(next++);
  }),
);
await connection.close();

const events = readFileSync(eventFile, 'utf8')
  .trim()
  .split('\n')
  .map((line) => JSON.parse(line));
const runs = new Uint8Array(calls);
for (const { event, params } of events) if (event === 'tools/call') runs[params.arguments.n]++;
const pids = events.flatMap(({ event, pid, child }) => (event === 'start' ? [pid] : event === 'child' ? [child] : []));
// An orphan that has been killed stays listed until the system collects it.
for (let waits = 0; waits < 50 && pids.some((pid) => signalled(pid, 0)); waits++) await sleep(100);
const faults = {
  hung: durations.filter((ms) => ms >= HANG_SECONDS * 1000).length,
  ranTwice: runs.filter((count) => count > 1).length,
  wrongAnswers: (outcomes.wrong_answer ?? 0) + runs.filter((count, n) => answered[n] && count === 0).length,
  processesLeft: pids.filter((pid) => signalled(pid, 0)).length,
  memoryGrew: heapMiB.at(-1) - heapMiB[1] > MAX_GROWTH_MIB,
};
await executor.close();

durations.sort();
const at = (share) => Number(durations[Math.floor((calls - 1) * share)].toFixed(2));
const latencyMs = { median: at(0.5), p99: at(0.99), longest: at(1) };
console.log(JSON.stringify({ calls, atOnce, killed, processes: pids.length, outcomes, latencyMs, heapMiB, faults }));
process.exitCode = Object.values(faults).some(Boolean) ? 1 : 0;
