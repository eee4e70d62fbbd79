// Why postern speaks the server's side of MCP itself: one service on both, and what its clients would lose on the official SDK.
// When the SDK's half of a test fails, the SDK has caught up, and that reason has gone.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createInterface } from 'node:readline';
import { PassThrough } from 'node:stream';
import { NodeStreamableHTTPServerTransport } from '@modelcontextprotocol/node';
import { Server } from '@modelcontextprotocol/server';
import { StdioServerTransport, serveStdio as serveSdk } from '@modelcontextprotocol/server/stdio';
import { expect, onTestFinished, test } from 'vitest';
import { serveStdio } from '../../../src/apps/serve/protocol/stdio.js';
import { systemClock } from '../../../src/lib/clock.js';
import { parseJsonExactly, stringifyJson } from '../../../src/lib/json.js';
import { verbatimServer } from '../../fixtures/servers/verbatim.mjs';
import { until } from '../../support/postern.js';
import { envelope, startHub } from './stage.js';

const DIGITS = '1234567890123456789';
const ROUNDED = '1234567890123456800';
const BIG = parseJsonExactly(DIGITS);
const message = (id, method, params) => ({ jsonrpc: '2.0', id, method, params });
const call = (id, name, args = {}, _meta) => message(id, 'tools/call', { name, arguments: args, _meta });
const initialize = (protocolVersion) =>
  message(0, 'initialize', { protocolVersion, capabilities: {}, clientInfo: { name: 'test', version: '1' } });

const TOOLS = {
  echo: async (args) => ({ content: [], structuredContent: args }),
  speak: async () => ({ content: [{ type: 'audio', data: 'AA==', mimeType: 'audio/wav' }] }),
  ask: async (_args, { ask, signal }) => ({ content: [], structuredContent: await ask('roots/list', {}, signal) }),
};

function ours(input, output) {
  const service = { open: () => ({ tools: { call: (name, ...rest) => TOOLS[name](...rest) } }) };
  const context = { service, clock: systemClock, redactor: { redact: (text) => text } };
  serveStdio(context, { may: {}, input, output, signal: new AbortController().signal });
}

/** The fallback handler is the SDK at its most lenient: any other also checks each result against its schemas. */
function sdkServer() {
  const server = new Server({ name: 'sdk', version: '1' }, { capabilities: { tools: {} } });
  server.fallbackRequestHandler = ({ params }, { mcpReq }) =>
    TOOLS[params.name](params.arguments, { ask: (method) => mcpReq.send({ method }) });
  return server;
}

function sdk(input, output) {
  serveSdk(sdkServer, { transport: new StdioServerTransport(input, output, { maxBufferSize: 16 * 2 ** 20 }) });
}

/** With a transport of ours, which keeps digits. */
function sdkOverOurJson(input, output) {
  const transport = {
    start: async () => createInterface(input).on('line', (line) => transport.onmessage(parseJsonExactly(line))),
    send: async (sent) => output.write(`${stringifyJson(sent)}\n`),
    close: async () => {},
  };
  serveSdk(sdkServer, { transport });
}

/** What is written in answer to `messages`. A later call, or the server's leaving its input, shows that no more will come. */
async function repliesOf(serve, messages, revision = '2025-11-25') {
  const [input, output, lines] = [new PassThrough(), new PassThrough(), []];
  onTestFinished(() => void input.destroy());
  createInterface(output).on('line', (line) => lines.push(line));
  serve(input, output);
  const send = (sent) => input.write(`${stringifyJson(sent)}\n`);
  const isStateless = revision === '2026-07-28';
  const settle = async (request) => {
    send(request);
    await until(() => input.isPaused() || lines.some((line) => line.includes(`"id":"${request.id}"`)));
  };
  if (!isStateless) await settle({ ...initialize(revision), id: 'own-first' });
  messages.forEach(send);
  for (const id of ['own-next', 'own-last']) await settle(call(id, 'echo', {}, isStateless ? envelope() : undefined));
  return lines.filter((line) => !line.includes('"id":"own-')).join('\n');
}

test('on stdio the SDK rounds a 64-bit number', async () => {
  const messages = [call(1, 'echo', { n: BIG })];
  expect(await repliesOf(ours, messages)).toContain(DIGITS);
  expect(await repliesOf(sdk, messages)).toContain(ROUNDED);
});

test.skipIf('rawJSON' in JSON)('over HTTP on Node 20 the SDK rounds it even if we parse the body', async () => {
  const post = (url, body, headers) =>
    fetch(url, {
      method: 'POST',
      body: stringifyJson(body),
      headers: { 'content-type': 'application/json', accept: 'application/json, text/event-stream', ...headers },
    });
  const { entry } = await verbatimServer('stdio', onTestFinished);
  const hub = await startHub({}, { config: { mcp_servers: { one: entry } } });
  const authorization = `Bearer ${await hub.token()}`;
  const session = (await post(hub.url, initialize('2025-11-25'), { authorization })).headers.get('mcp-session-id');
  const reply = await post(hub.url, call(1, 'one__echo', { n: BIG }), { authorization, 'mcp-session-id': session });
  expect(await reply.text()).toContain(DIGITS);

  const transport = new NodeStreamableHTTPServerTransport({ sessionIdGenerator: undefined });
  await sdkServer().connect(transport);
  const parsed = call(1, 'echo', { n: BIG });
  const server = createServer((request, response) => transport.handleRequest(request, response, parsed));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  expect(await (await post(`http://127.0.0.1:${server.address().port}`, parsed)).text()).toContain(ROUNDED);
});

test.each([
  ['a 64-bit id', call(BIG, 'echo'), '2025-11-25'],
  ['a 64-bit progress token', call(1, 'echo', {}, { progressToken: BIG }), '2025-11-25'],
  ['a batch, which its revision allows', [call(1, 'echo')], '2025-03-26'],
])('the SDK never answers %s', async (_what, request, revision) => {
  expect(await repliesOf(ours, [request], revision)).toContain('"result"');
  for (const serve of [sdk, sdkOverOurJson]) expect(await repliesOf(serve, [request], revision)).toBe('');
});

test('the SDK stops serving after one request that is too large', async () => {
  const messages = [call(1, 'echo', { text: 'x'.repeat(16 * 2 ** 20) }), call(2, 'echo', { still: 'here' })];
  expect(await repliesOf(ours, messages)).toMatch(/at most 16 MiB.*"still":"here"/s);
  expect(await repliesOf(sdk, messages)).toBe('');
});

test('the SDK sends an old client a block that its revision lacks', async () => {
  const replyOf = (serve) => repliesOf(serve, [call(1, 'speak')], '2024-11-05');
  expect(await replyOf(ours)).toContain('"type":"text"');
  expect(await replyOf(sdk)).toContain('"type":"audio"');
});

test('on the SDK a running call cannot ask a 2026-07-28 client, as an approval must', async () => {
  const replyOf = (serve) => repliesOf(serve, [call(1, 'ask', {}, envelope({ roots: {} }))], '2026-07-28');
  expect(await replyOf(ours)).toContain('"resultType":"input_required"');
  expect(await replyOf(sdk)).toContain('not supported by the negotiated protocol version');
});
