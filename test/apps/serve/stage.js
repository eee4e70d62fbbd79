// A hub in this process, in front of fixture servers, with the official SDK's client or a bare one on its other side.
import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { onTestFinished } from 'vitest';
import { createHub } from '../../../src/apps/serve/hub/index.js';
import { serveHttp } from '../../../src/apps/serve/protocol/http.js';
import { serveStdio } from '../../../src/apps/serve/protocol/stdio.js';
import { permissionsOf } from '../../../src/apps/serve/scope.js';
import { createToken } from '../../../src/apps/serve/tokens.js';
import { openHost } from '../../../src/host.js';
import { httpServer } from '../../fixtures/servers/index.js';
import { newUser, until } from '../../support/postern.js';

export const STATELESS = '2026-07-28';
export const textOf = (result) => result.content.map(({ text }) => text).join('\n');
export const scope = (flags) => ({
  readOnly: false,
  noApprovals: false,
  allowAlways: false,
  approveOverHttp: false,
  elicitApprovals: false,
  ...flags,
});

/** `servers` holds the options of fixture servers by name, each with `entry` for further keys of its config entry. */
export async function startHub(servers, { config, env, hub, child = false, perMinute = 100_000 } = {}) {
  const upstream = {};
  const entries = {};
  for (const [name, { entry, ...options }] of Object.entries(servers)) {
    upstream[name] = await httpServer(options);
    entries[name] = { ...upstream[name].entry, ...entry };
  }
  const user = newUser({ mcp_servers: entries, ...config }, env);
  const notices = [];
  const host = await openHost({ env: user.env, workspace: user.work, notify: ({ text }) => notices.push(text) });
  const stop = new AbortController();
  const { signal } = stop;
  host.follow();
  const service = createHub(host, { id: user.home, signal, ...hub });
  const context = { service, clock: host.clock, redactor: host.redactor };
  const { url, closed } = await serveHttp(context, {
    host: '127.0.0.1',
    port: 0,
    allowedHosts: ['hub.example'],
    store: host.store,
    signal,
    requestsPerMinute: perMinute,
    permissions: (token) => permissionsOf(scope(), token, child),
  });
  onTestFinished(async () => {
    stop.abort();
    await closed;
    await host.close();
  });
  let tokens = 0;
  const token = (flags, name = `t${tokens++}`) => createToken(host.store.tokens, name, scope(flags));
  return {
    host,
    user,
    url,
    upstream,
    notices,
    token,
    pending: () => until(async () => (await host.store.approvals.pending())[0]),
    connect: async (options = {}) => sdkClient(url, await token(options.scope, options.name), options),
    stdio: (flags) => bareClient(context, permissionsOf(scope(flags), undefined, child)),
  };
}

async function sdkClient(url, token, { revision = 'legacy', elicit, sample, roots }) {
  const capabilities = {
    ...(elicit && { elicitation: { form: {}, url: {} } }),
    ...(sample && { sampling: {} }),
    ...(roots && { roots: {} }),
  };
  const versionNegotiation = revision === 'stateless' ? { mode: { pin: STATELESS } } : undefined;
  const client = new Client({ name: 'test', version: '1' }, { capabilities, versionNegotiation });
  if (elicit) client.setRequestHandler('elicitation/create', ({ params }) => elicit(params));
  if (sample) client.setRequestHandler('sampling/createMessage', ({ params }) => sample(params));
  if (roots) client.setRequestHandler('roots/list', () => ({ roots }));
  const heard = [];
  client.fallbackNotificationHandler = async (notification) => void heard.push(notification);
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit }));
  onTestFinished(() => client.close());
  return Object.assign(client, {
    heard: (method) => heard.filter((notification) => notification.method === `notifications/${method}`),
    call: (name, args = {}, options = {}) => client.callTool({ name, arguments: args }, options),
    names: async () => (await client.listTools()).tools.map(({ name }) => name),
  });
}

export function bareClient(context, may) {
  const [input, output] = [new PassThrough(), new PassThrough()];
  const done = serveStdio(context, { may, input, output, signal: new AbortController().signal });
  onTestFinished(() => void input.destroy());
  const messages = [];
  createInterface(output).on('line', (line) => messages.push(JSON.parse(line)));
  const send = (message) => input.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  let requests = 0;
  const request = (method, params) => {
    const id = `r${requests++}`;
    send({ id, method, params });
    return until(() => messages.find((message) => message.id === id));
  };
  return {
    input,
    done,
    messages,
    send,
    request,
    greet: (protocolVersion = '2025-11-25', capabilities = {}) =>
      request('initialize', { protocolVersion, capabilities }),
    call: async (name, args) => (await request('tools/call', { name, arguments: args })).result,
    asked: () => until(() => messages.find(({ method }) => method === 'elicitation/create')),
  };
}

export const envelope = (capabilities = {}) => ({
  'io.modelcontextprotocol/protocolVersion': STATELESS,
  'io.modelcontextprotocol/clientCapabilities': capabilities,
});
