import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { parseSettings } from '../../src/config/parse.js';
import { systemClock } from '../../src/lib/clock.js';
import { findHome } from '../../src/lib/home.js';
import { openMcpServers } from '../../src/mcp/index.js';
import { createNet } from '../../src/net/index.js';
import { createRedactor } from '../../src/policy/redact.js';
import { scratch } from '../support/postern.js';
import { openStore } from '../support/store.js';

export const tool = (name, more) => ({ name, description: `Runs ${name}.`, inputSchema: { type: 'object' }, ...more });
export const text = (value) => ({ content: [{ type: 'text', text: value }] });
export const { signal } = new AbortController();

/** A promise that the test resolves. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return Object.assign(opened, { open });
}

/**
 * An MCP server on loopback, inside the test, so that a test can rewrite it or hold it at any moment.
 * `on` overrides methods. `hold` delays every answer, `down` answers 503, and the next call announces `announce`.
 */
export async function stageServer(initial = {}) {
  const server = { tools: [tool('echo')], capabilities: { tools: {} }, on: {}, requests: [], ...initial };
  const usual = {
    initialize: () => ({
      protocolVersion: '2025-11-25',
      serverInfo: { name: 'stage', version: '1' },
      capabilities: server.capabilities,
      instructions: server.instructions,
    }),
    'tools/list': () => ({ tools: server.tools }),
    'tools/call': ({ name }) => text(`ran ${name}`),
  };
  let sessions = 0;
  const http = createServer(async (request, response) => {
    if (server.down || request.method !== 'POST') return response.writeHead(server.down ? 503 : 405).end();
    const { id, method, params = {} } = await json(request);
    if (id === undefined) return response.writeHead(202).end();
    const session = request.headers['mcp-session-id'] ?? `session-${++sessions}`;
    server.requests.push({ method, params, session });
    await server.hold;
    const result = await (server.on[method] ?? usual[method])?.(params, session);
    const messages = [result ? { id, result } : { id, error: { code: -32601, message: 'Method not found' } }];
    if (method === 'tools/call' && server.announce) {
      messages.unshift({ method: `notifications/${server.announce}/list_changed` });
      server.announce = undefined;
    }
    response.writeHead(200, { 'content-type': 'text/event-stream', 'mcp-session-id': session });
    response.end(messages.map((message) => `data: ${JSON.stringify({ jsonrpc: '2.0', ...message })}\n\n`).join(''));
  });
  await once(http.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => http.close().closeAllConnections());
  return Object.assign(server, {
    entry: (more) => ({ url: `http://127.0.0.1:${http.address().port}/mcp`, ...more }),
    count: (wanted) => server.requests.filter(({ method }) => method === wanted).length,
  });
}

export const settingsOf = (entries, rest) =>
  parseSettings(JSON.stringify({ mcp_servers: entries, ...rest }), 'config.yaml').settings;

/** One run of postern's servers. Runs given the same `folder` share a home. */
export async function openRun(entries, { folder = scratch(), clock = systemClock, security, env = {} } = {}) {
  const home = findHome({ HOME: folder });
  const settings = settingsOf(entries, { security });
  const [store, net, notices, logged] = [await openStore(home.storeFile), createNet({}), [], []];
  const servers = await openMcpServers({
    home,
    store,
    net,
    clock,
    workspace: folder,
    redactor: createRedactor(Object.values(env)),
    servers: settings.servers,
    security: () => settings.security,
    env: () => env,
    expandScope: () => ({ env, userHome: folder, workspace: folder }),
    log: (_level, line) => logged.push(line),
    notify: (notice) => notices.push(notice.text),
    authorize: async (_server, _endpoint, fetch) => fetch,
  });
  onTestFinished(async () => {
    const closed = servers.close();
    await clock.advance?.(2_000);
    await Promise.all([closed, net.close()]);
    await store.close();
  });
  const plan = async (name, args = {}, conversationId = 'one') => {
    const context = { principal: { id: 'owner', scope: {} }, conversationId, callId: 'call', signal, emit() {} };
    return (await servers.open(name, context)).plan(args, context);
  };
  return {
    servers,
    folder,
    home,
    notices,
    logged,
    plan,
    call: async (...args) => (await plan(...args)).run(),
    offered: () => servers.tools().map(({ mcp }) => mcp.tool),
    reasons: (at = 0) => Object.fromEntries(servers.reports()[at].tools.map(({ tool, reason }) => [tool, reason])),
  };
}

/** A run in which every server has had its first attempt. */
export async function startRun(entries, options) {
  const run = await openRun(entries, options);
  run.servers.start();
  await Promise.allSettled(Object.keys(entries).map((name) => run.servers.connect(name, new AbortController().signal)));
  return run;
}

/** The folder of a home in which these servers have been seen once. */
export async function seenOnce(entries, options) {
  const { servers, folder } = await startRun(entries, options);
  await servers.close();
  return folder;
}
