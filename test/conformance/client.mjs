import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parseSettings } from '../../src/config/parse.js';
import { systemClock as clock } from '../../src/lib/clock.js';
import { createConnection } from '../../src/mcp/connection/index.js';
import { createNet } from '../../src/net/index.js';
import { createRedactor } from '../../src/policy/redact.js';

const MAX_LOGINS = 3;
const EXAMPLES = { number: 2, integer: 2, boolean: true, string: 'test' };

const name = 'conformance';
const url = process.argv.at(-1);
const scenario = process.env.MCP_CONFORMANCE_SCENARIO ?? '';
const context = JSON.parse(process.env.MCP_CONFORMANCE_CONTEXT ?? '{}');
const folder = mkdtempSync(join(tmpdir(), 'postern-client-'));
const net = createNet({});
const redactor = createRedactor([]);
const log = (level, text) => console.error(`${level}: ${text}`);
const { signal } = new AbortController();

const auth = scenario.startsWith('auth/')
  ? await (await import('./auth.mjs')).prepareAuth({ scenario, context, url, net, name, folder, clock, redactor, log })
  : undefined;
const [server] = parseSettings(JSON.stringify({ mcp_servers: { [name]: { url } } }), 'config.yaml').settings.servers;
const connection = createConnection({
  server,
  resolveEndpoint: async () => ({ ...server.endpoint, oauth: auth?.oauth }),
  authorize: auth?.authorize ?? (async (_name, _endpoint, fetch) => fetch),
  workspace: folder,
  env: {},
  logFile: join(folder, 'server.log'),
  net,
  clock,
  redactor,
  log,
  callerKey: () => name,
  onElicitation: async () => ({ action: 'accept', content: {} }),
  onSampling: async () => ({ role: 'assistant', model: 'none', content: { type: 'text', text: 'Hello.' } }),
  onOffer: async () => {},
  onStatus: () => {},
  notify: ({ level, text }) => log(level, text),
});
const request = (method, params) => connection.request(method, params, { signal, caller: name });

/** The calls that the scenario dictates, or else one of each tool with its required arguments. */
function callsFor(tools) {
  if (context.toolCalls) return context.toolCalls;
  if (scenario === 'json-schema-2020-12-preservation') {
    const [focal, echo] = tools;
    return [{ name: echo.name, arguments: { schema: focal.inputSchema } }];
  }
  return tools.map(({ name, inputSchema: { properties = {}, required = [] } = {} }) => ({
    name,
    arguments: Object.fromEntries(required.map((key) => [key, EXAMPLES[properties[key]?.type] ?? {}])),
  }));
}

async function useEverything() {
  const { tools, prompts, capabilities } = await connection.ready(signal);
  for (const call of callsFor(tools)) await request('tools/call', call);
  for (const prompt of prompts) await request('prompts/get', { name: prompt.name });
  if (!capabilities.resources) return;
  const { resources = [] } = await request('resources/list', {});
  for (const { uri } of resources) await request('resources/read', { uri });
}

async function run(logins = 0) {
  try {
    await useEverything();
  } catch (error) {
    if (!auth || error.code !== 'needs_login' || logins === MAX_LOGINS) throw error;
    await auth.login(error);
    await run(logins + 1);
  }
}

try {
  await run();
} catch (error) {
  console.error(error);
  process.exitCode = 1;
} finally {
  await connection.close();
  await net.close();
  rmSync(folder, { recursive: true, force: true });
}
