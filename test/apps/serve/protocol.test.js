import { request } from 'node:http';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { rateLimit } from '../../../src/apps/serve/protocol/http-sessions.js';
import { ClientSession } from '../../../src/apps/serve/protocol/session.js';
import { permissionsOf } from '../../../src/apps/serve/scope.js';
import { combine } from '../../../src/apps/serve/service.js';
import { systemClock } from '../../../src/lib/clock.js';
import { checkPlace } from '../../../src/net/inbound.js';
import { fakeClock } from '../../support/clock.js';
import { until } from '../../support/postern.js';
import { bareClient, envelope, scope, startHub } from './stage.js';

const INITIALIZE = { jsonrpc: '2.0', id: 1, method: 'initialize', params: { protocolVersion: '2025-11-25' } };
const PING = { jsonrpc: '2.0', id: 2, method: 'ping' };
const may = permissionsOf(scope(), undefined, false);
const contextOf = (service, clock = systemClock) => ({ service, clock, redactor: { redact: (text) => text } });
const serviceWith = (name, call = async () => ({ content: [{ type: 'text', text: name }] })) => ({
  open: () => ({
    tools: {
      list: async () => [{ name }],
      call: async (asked, ...rest) => (asked === name ? call(...rest) : undefined),
    },
  }),
});

/** Resolves with the response as soon as its headers are there. */
function send(url, token, body, { method = 'POST', ...headers } = {}) {
  return new Promise((resolve, reject) => {
    const all = { 'content-type': 'application/json', ...(token && { authorization: `Bearer ${token}` }), ...headers };
    request(url, { method, headers: all, agent: false }, (response) => resolve(response.on('error', () => {}).resume()))
      .on('error', reject)
      .end(typeof body === 'object' ? JSON.stringify(body) : body);
  });
}

test('HTTP refuses what it should, each with its own status', async () => {
  const hub = await startHub({});
  const [token, other] = [await hub.token(), await hub.token()];
  const status = async (...args) => (await send(hub.url, ...args)).statusCode;
  const session = { 'mcp-session-id': (await send(hub.url, token, INITIALIZE)).headers['mcp-session-id'] };
  expect(await status(token, PING, session)).toBe(200);
  expect(await status(token, INITIALIZE, { host: 'hub.example', origin: 'https://hub.example' })).toBe(200);
  expect(await status(undefined, INITIALIZE)).toBe(401);
  expect(await status(`${token}0`, PING, session)).toBe(401);
  expect(await status(token, INITIALIZE, { host: 'elsewhere.example' })).toBe(403);
  expect(await status(token, INITIALIZE, { origin: 'https://elsewhere.example' })).toBe(403);
  expect(await status(other, PING, session)).toBe(404);
  expect(await status(token, PING)).toBe(400);
  expect(await status(token, '{', session)).toBe(400);
  expect(await status(token, PING, { ...session, 'mcp-protocol-version': '1999-01-01' })).toBe(400);
  expect(await status(token, INITIALIZE, { 'content-type': 'text/plain' })).toBe(415);
  expect(await status(token, undefined, { 'content-length': 17 * 2 ** 20 })).toBe(413);
  expect(
    await status(token, ' '.repeat(16 * 2 ** 20 + 1), { 'transfer-encoding': 'chunked', connection: 'keep-alive' }),
  ).toBe(413);
  expect(await status(token, undefined, { method: 'GET' })).toBe(405);
  expect((await send(new URL('/other', hub.url), token, INITIALIZE)).statusCode).toBe(404);
  expect(await status(token, undefined, { ...session, method: 'DELETE' })).toBe(204);
  expect(await status(token, PING, session)).toBe(404);
});

test('each token has a rate of its own', async () => {
  const hub = await startHub({}, { perMinute: 2 });
  const [busy, quiet] = [await hub.token(), await hub.token()];
  const statuses = [];
  for (const token of [busy, busy, busy, quiet]) statuses.push((await send(hub.url, token, INITIALIZE)).statusCode);
  expect(statuses).toEqual([200, 200, 429, 200]);

  const clock = fakeClock();
  const take = rateLimit(1, clock);
  take();
  expect(take).toThrow('1 requests a minute');
  await clock.advance(60_000);
  expect(take).not.toThrow();
});

test('a server beyond loopback takes any address as Host, and no strange name or Origin', () => {
  expect(() => checkPlace({ host: '192.0.2.7:80' }, '0.0.0.0', [])).not.toThrow();
  for (const headers of [
    { host: 'a.example' },
    { host: 'a.example@localhost' },
    {},
    { host: 'localhost', origin: 'null' },
  ])
    expect(() => checkPlace(headers, '0.0.0.0', [])).toThrow('not allowed');
  expect(() => checkPlace({ host: '192.0.2.7' }, '127.0.0.1', [])).toThrow('not allowed');
});

test("revoking a token cuts its streams and calls, and nobody else's", async () => {
  const hub = await startHub({ one: { tools: ['hang', 'echo'] } });
  const [token, other] = [await hub.token({}, 'gone'), await hub.connect()];
  const session = { 'mcp-session-id': (await send(hub.url, token, INITIALIZE)).headers['mcp-session-id'] };
  const stream = await send(hub.url, token, undefined, { ...session, method: 'GET' });
  const hanging = send(hub.url, token, { ...PING, method: 'tools/call', params: { name: 'one__hang' } }, session).catch(
    () => 'cut',
  );
  await until(() => hub.upstream.one.events('tools/call').length);
  expect(await hub.user.run(['token', 'revoke', 'gone'])).toMatchObject({ code: 0 });
  expect(await hanging).toBe('cut');
  await until(() => stream.destroyed);
  expect((await send(hub.url, token, PING, session)).statusCode).toBe(401);
  expect((await other.call('one__echo')).isError).toBeUndefined();
});

test.each([
  ['legacy', 'stateless'],
  ['stateless', 'legacy'],
])('a %s client hears of a resource that it subscribed to on a %s server', async (revision, protocol) => {
  const entry = {
    command: process.execPath,
    args: [join(import.meta.dirname, '../../conformance/upstream.mjs')],
    protocol,
  };
  const hub = await startHub({}, { config: { mcp_servers: { one: entry } } });
  const [client, other] = [await hub.connect({ revision }), await hub.connect()];
  const uri = 'test://watched-resource';
  await (revision === 'legacy' ? client.subscribeResource({ uri }) : client.listen({ resourceSubscriptions: [uri] }));
  await other.call('one__touch_resource', { uri });
  expect(await until(() => client.heard('resources/updated')[0])).toMatchObject({ params: { uri } });
  const ref = { type: 'ref/resource', uri: 'test://template/{id}/data' };
  expect((await other.complete({ ref, argument: { name: 'id', value: '4' } })).completion.values).toEqual([
    '4-completed',
  ]);
  expect(other.heard('resources/updated')).toEqual([]);

  // A restart loses what the server knew, so the hub subscribes again.
  await other.call('one__exit');
  await until(() => client.heard('resources/updated').length === 2);
  await other.call('one__touch_resource', { uri });
  await until(() => client.heard('resources/updated').length === 3);
});

test('stdio answers bad lines and batches, and what came just before the end of input', async () => {
  const client = bareClient(contextOf(combine([serviceWith('a'), serviceWith('b')])), may);
  const call = (id, name) => ({ ...PING, id, method: 'tools/call', params: { name } });
  const huge = { ...PING, id: 7, params: { text: 'x'.repeat(16 * 2 ** 20) } };
  client.input.end(
    ['nonsense', '', ...[huge, [PING, call(3, 'c')], call(4, 'b')].map((item) => JSON.stringify(item))].join('\r\n'),
  );
  await client.done;
  await until(() => client.messages.length === 4);
  expect(client.messages).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ id: null, error: expect.objectContaining({ code: -32700 }) }),
      expect.objectContaining({ id: 7, error: expect.objectContaining({ code: -32600 }) }),
      [{ jsonrpc: '2.0', id: 2, result: {} }, expect.objectContaining({ id: 3, error: expect.anything() })],
      { jsonrpc: '2.0', id: 4, result: { content: [{ type: 'text', text: 'b' }] } },
    ]),
  );
});

test('a service for the older revisions alone turns server/discover down', async () => {
  const client = bareClient(contextOf({ ...serviceWith('a'), legacyOnly: true, experimental: { extra: {} } }), may);
  expect((await client.request('server/discover', { _meta: envelope() })).error.code).toBe(-32601);
  expect((await client.greet()).result.capabilities.experimental).toEqual({ extra: {} });
});

test('work whose question is never answered is stopped', async () => {
  const clock = fakeClock();
  let signal;
  const asking = serviceWith('a', (_args, exchange) => {
    signal = exchange.signal;
    return exchange.ask('roots/list', {}, signal);
  });
  const client = bareClient(contextOf(asking, clock), may);
  await client.request('tools/call', { name: 'a', _meta: envelope() });
  expect(signal.aborted).toBe(false);
  await clock.advance(10 * 60_000);
  expect(signal.aborted).toBe(true);
});

test('whatever is sent, each request gets a result or an error', async () => {
  const session = new ClientSession(
    { ...contextOf(serviceWith('a')), trace() {} },
    { principalId: 'client:test', may },
    () => {},
  );
  const methods = [
    'initialize',
    'tools/call',
    'tools/list',
    'server/discover',
    'logging/setLevel',
    'resources/subscribe',
    'constructor',
  ];
  const odd = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constant('a'), fc.constant({ toString: 1 }));
  const keys = {
    name: odd,
    arguments: odd,
    uri: odd,
    requestState: odd,
    inputResponses: odd,
    _meta: fc.oneof(odd, fc.constant(envelope())),
  };
  const params = fc.oneof(odd, fc.record(keys, { requiredKeys: [] }));
  await fc.assert(
    fc.asyncProperty(fc.constantFrom(...methods), params, async (method, given) => {
      const reply = await session.receive({ jsonrpc: '2.0', id: 1, method, params: given }, { send() {} });
      expect([reply.id, 'result' in reply !== 'error' in reply]).toEqual([1, true]);
    }),
    { numRuns: 500 },
  );
});

test('flags and token narrow each other, and only the owner gives the right to approve', () => {
  const approving = scope({ approveOverHttp: true, elicitApprovals: true, allowAlways: true });
  const rights = (...args) =>
    ['answerApprovals', 'elicitApprovals', 'allowAlways'].map((right) => permissionsOf(...args)[right]);
  expect(rights(scope(), undefined, false)).toEqual([true, true, false]);
  expect(rights(approving, scope(), false)).toEqual([false, false, false]);
  expect(rights(scope(), approving, false)).toEqual([true, true, true]);
  for (const narrowed of [
    [scope({ readOnly: true }), approving, false],
    [scope({ noApprovals: true }), approving, false],
    [approving, undefined, true],
  ])
    expect(rights(...narrowed)).toEqual([false, false, false]);
  const both = permissionsOf(scope({ conversations: ['telegram:*'] }), scope({ conversations: ['*:4?'] }), false);
  expect(['telegram:42', 'telegram:7', 'slack:42'].map((name) => both.conversation(name))).toEqual([
    true,
    false,
    false,
  ]);
});

test('a token that was narrowed for the hub or the bridge opens nothing of the other', () => {
  const reach = (flags) => {
    const may = permissionsOf(scope(), scope(flags), false);
    return [may.server('notes'), may.conversation('slack:1'), may.someConversations];
  };
  expect(reach({})).toEqual([true, true, false]);
  expect(reach({ servers: ['notes'] })).toEqual([true, false, true]);
  expect(reach({ conversations: ['slack:*'] })).toEqual([false, true, true]);
  expect(reach({ servers: ['notes'], conversations: ['slack:*'] })).toEqual([true, true, true]);
  expect(reach({ servers: ['notes'], approveOverHttp: true })).toEqual([true, true, false]);
  expect(reach({ conversations: ['slack:*'], elicitApprovals: true })).toEqual([true, true, true]);
});
