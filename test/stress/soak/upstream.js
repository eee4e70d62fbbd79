// What postern calls: three MCP servers and the model, each with its ways to fail.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { serveProvider } from '../../fixtures/providers/index.js';
import { serveHttp } from '../../fixtures/servers/http.mjs';
import { readJsonLines } from './tools.js';

export const SERVERS = ['local', 'stateless', 'remote'];
const TOOLS = ['echo', 'slow', 'progress', 'log', 'big', 'fail', 'hang'];
const USUAL = ['echo', 'echo', 'echo', 'echo', 'slow', 'progress', 'log', 'big', 'fail'];

export function chooseTool(random) {
  const server = random.pick(SERVERS);
  const deadly = server === 'remote' ? ['hang'] : ['hang', 'crash'];
  return { server, tool: random.pick(random.chance(0.02) ? deadly : USUAL) };
}

export async function startServers(folder, random) {
  const log = join(folder, 'servers.jsonl');
  writeFileSync(log, '');
  const local = (options) => ({
    command: process.execPath,
    args: [
      join(import.meta.dirname, '../../fixtures/servers/stdio.mjs'),
      JSON.stringify({ tools: [...TOOLS, 'crash'], log, ...options }),
    ],
  });
  let refusals = 0;
  const intercept = (_request, response) => refusals > 0 && refusals-- && response.writeHead(503).end();
  const remote = await serveHttp({ tools: TOOLS, intercept });
  const events = () => [...readJsonLines(log), ...remote.events()];
  const shared = { trust: 'full', timeout: 3, keepalive_interval: 5, supports_parallel_tool_calls: true };
  return {
    entries: {
      local: { ...local({ child: true, banner: true }), trust: 'full', timeout: 3, keepalive_interval: 5 },
      stateless: { ...local({ era: 'stateless' }), ...shared, max_lifetime_seconds: 60 },
      remote: { url: remote.url, ...shared },
    },
    /** The tag of each call that a server received. */
    runs: () => events().flatMap(({ event, params }) => (event === 'tools/call' ? [params.arguments.text] : [])),
    pids: () => events().flatMap(({ event, pid, child }) => ({ start: [pid], child: [child] })[event] ?? []),
    faults: (descendants) => ({
      'server killed or frozen'() {
        const started = new Set(events().flatMap(({ event, pid }) => (event === 'start' ? [pid] : [])));
        const victim = random.pick(descendants().filter((pid) => started.has(pid)));
        try {
          if (victim) process.kill(victim, random.pick(['SIGKILL', 'SIGKILL', 'SIGTERM', 'SIGSTOP']));
        } catch {
          // It has just ended by itself.
        }
      },
      'server connections cut': remote.cutConnections,
      'server sessions forgotten': remote.forgetSessions,
      'server answers 503'() {
        refusals = 2;
      },
    }),
    close: remote.close,
  };
}

/** To the message `TAG TOOL` it calls that tool with the tag, then answers `done TAG` and the result. */
export async function startModel(random) {
  const planned = [];
  let calls = 0;
  const provider = await serveProvider('chat', async ({ body, result }) => {
    provider.requests.length = 0;
    const said = body.messages.findLast(({ role }) => role === 'user').content;
    const [tag, name] = said.split('\n').at(-1).split(' ');
    // The guard asks before this command, which removes a folder that does not exist.
    const args = name === 'terminal' ? { command: `echo ${tag} >> runs; rm -r absent` } : { text: tag };
    const isAnswer = !name || body.messages.at(-1).role === 'tool';
    const step = isAnswer
      ? { text: `done ${tag} ${name ? result.slice(0, 300) : ''}` }
      : { calls: [{ name, args, id: `call_${calls++}` }] };
    await sleep(random.below(200));
    return { ...step, ...planned.shift() };
  });
  const plan = (fault, times) => () => planned.push(...Array(times).fill(fault));
  return {
    ...provider,
    calm: () => planned.splice(0),
    faults: {
      'model answers 500': plan({ status: 500 }, 3),
      'model answers 429': plan({ status: 429, headers: { 'retry-after': '1' } }, 2),
      'model refuses': plan({ status: 400 }, 1),
      'model cut off': plan({ cut: true }, 3),
      'model sends garbage': plan({ body: '<html>', headers: { 'content-type': 'text/html' } }, 1),
    },
  };
}
