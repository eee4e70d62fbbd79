import { expect, test } from 'vitest';
import { readPages } from '../../../src/mcp/connection/protocol/lists.js';
import { httpServer, stdioServer } from '../../fixtures/servers/index.js';
import { fakeClock } from '../../support/clock.js';
import { failureOf } from '../../support/failure.js';
import { until } from '../../support/postern.js';
import { connectTo, namesOf } from './connect.js';

test.each([false, true])('loads 48 tools in pages of 30, with a repeating cursor: %s', async (repeatCursor) => {
  const server = await httpServer({ tools: [], generate: 48, pageSize: 30, repeatCursor });
  expect(namesOf(await connectTo(server).ready())).toEqual(Array.from({ length: 48 }, (_, index) => `gen${index}`));
  expect(server.events('tools/list')).toHaveLength(2);
});

test('stops paging at its limits, and says so', async () => {
  let page = 0;
  const endless = await readPages('tools', async () => ({ tools: [{ name: 'same' }], nextCursor: `c${page++}` }));
  expect([endless, page]).toEqual([{ items: [{ name: 'same' }], cut: true }, 1000]);
  const fx = connectTo(await httpServer({ tools: [], generate: 10_001 }));
  expect((await fx.ready()).tools).toHaveLength(10_000);
  expect(fx.seen.notices).toEqual(['fx: its list of tools is too long. Kept 10000.']);
});

test.each(['legacy', 'stateless'])('hands on malformed tools and unknown content of a %s server', async (era) => {
  const result = { content: [{ type: 'hologram' }], _meta: null };
  const tools = [
    { raw: { name: 'bad', inputSchema: 7 } },
    { raw: null },
    { name: 'odd', result, outputSchema: { type: 'object' } },
  ];
  const patch = { 'tools/list': { nextCursor: null }, initialize: { serverInfo: null, instructions: null } };
  const fx = connectTo(await httpServer({ era, tools: tools.toReversed(), generate: 16, patch }));
  const offer = await fx.ready();
  expect(offer.tools).toHaveLength(19);
  expect(offer.tools.slice(1, 3)).toEqual([null, { name: 'bad', inputSchema: 7 }]);
  expect(await fx.call('odd')).toEqual({ content: [{ type: 'hologram' }] });
});

test('asks a server that offers only prompts for no tools', async () => {
  const server = await httpServer({ capabilities: { prompts: {} }, prompts: [{ name: 'greet' }] });
  expect(await connectTo(server).ready()).toMatchObject({ tools: [], prompts: [{ name: 'greet' }] });
  expect(server.events('tools/list')).toEqual([]);
});

test('finds the tools of a server that declares nothing, or whose prompts fail', async () => {
  expect(namesOf(await connectTo(await httpServer({ capabilities: {} })).ready())).toEqual(['echo']);
  const server = await httpServer({ prompts: [], faults: { 'prompts/list': 'refuse' } });
  expect(namesOf(await connectTo(server).ready())).toEqual(['echo']);
});

test('shows the next call an undeclared change, and sends nothing if that is refused', async () => {
  const server = stdioServer({ tools: ['grow', 'echo'], capabilities: { tools: {} } });
  const fx = connectTo(server);
  await fx.call('grow');
  const beforeSend = (offer) => {
    throw new Error(namesOf(offer).join());
  };
  expect((await failureOf(fx.call('echo', {}, { beforeSend }))).message).toBe('grow,echo,late');
  expect(server.events('tools/call')).toHaveLength(1);
});

test('folds a storm of changes into few refreshes, one at a time', async () => {
  let [active, most, storm] = [0, 0, undefined];
  const onOffer = async () => {
    most = Math.max(most, ++active);
    await storm;
    active--;
  };
  const server = stdioServer({ tools: ['grow'] });
  const fx = connectTo(server, { onOffer, entry: { supports_parallel_tool_calls: true } });
  await fx.ready();
  storm = Promise.all(Array.from({ length: 30 }, (_, index) => fx.call('grow', { tool: `t${index}` })));
  await storm;
  await fx.settled();
  expect([(await fx.ready()).tools.length, most]).toEqual([31, 1]);
  // The first listing, the refresh that lasts through the storm, and one for all that came meanwhile.
  expect(server.events('tools/list').length).toBeLessThanOrEqual(3);
});

test('reopens a dropped subscription and catches up', async () => {
  const clock = fakeClock();
  const server = await httpServer({ era: 'stateless', tools: ['grow'] });
  const fx = connectTo(server, { clock });
  await fx.call('grow', { quietly: true });
  const timers = clock.pending();
  server.cutConnections();
  await until(() => clock.pending() > timers);
  await clock.advance(1000);
  await until(() => namesOf(fx.seen.offers.at(-1)).includes('late'));
  expect(server.events('subscriptions/listen')).toHaveLength(2);
});

test('mirrors marked arguments in headers, and names a tool whose marks are invalid', async () => {
  const marked = (type, header) => ({ type: 'object', properties: { region: { type, 'x-mcp-header': header } } });
  const tools = [
    { name: 'good', inputSchema: marked('string', 'Region') },
    { name: 'bad', inputSchema: marked('string', 'a b') },
  ];
  const server = await httpServer({ era: 'stateless', tools });
  const fx = connectTo(server);
  expect((await fx.ready()).unusable).toEqual([
    { tool: 'bad', reason: 'x-mcp-header of "region" is not a header name' },
  ]);
  for (const region of ['eu', 'a\r\nb: c']) await fx.call('good', { region });
  expect(server.events('tools/call').map(({ headers }) => headers['mcp-param-region'])).toEqual([
    'eu',
    '=?base64?YQ0KYjogYw==?=',
  ]);
});
