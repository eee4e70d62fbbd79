import { expect, test } from 'vitest';
import { until } from '../../support/postern.js';
import { envelope, startHub, textOf } from './stage.js';

const RISKY = { one: { tools: ['delete_all'] } };
const FORMS = { elicitation: {} };
const deciding = (decision) => ({ action: 'accept', content: { decision } });
const ran = (hub) => hub.upstream.one.events('tools/call').length;

test.each([
  ['once', deciding('once'), 1],
  ['deny', deciding('deny'), 0],
  ['an empty form', { action: 'accept', content: {} }, 0],
  ['a refusal', { action: 'decline', content: { decision: 'once' } }, 0],
  ['always, which was not offered', deciding('always'), 0],
])('a stdio client is asked, and answers with %s', async (_name, result, runs) => {
  const hub = await startHub(RISKY);
  const client = hub.stdio();
  await client.greet('2025-06-18', FORMS);
  const calling = client.call('one__delete_all', { text: 'now' });
  const { id, params } = await client.asked();
  expect(params.message).toMatch(/one: delete_all.*"now".*Why: /s);
  expect(params.requestedSchema.properties.decision.enum).toEqual(['deny', 'once', 'session']);
  client.send({ id, result });
  expect(Boolean((await calling).isError)).toBe(runs === 0);
  expect(ran(hub)).toBe(runs);
});

test.each([
  ['shows no forms', {}, {}, {}],
  ['has --no-approvals', FORMS, { noApprovals: true }, {}],
  ['was started by postern', FORMS, {}, { child: true }],
])(
  'a client that %s waits for the owner, whatever single_query_mode says',
  async (_name, capabilities, flags, options) => {
    const hub = await startHub(RISKY, { ...options, config: { approvals: { single_query_mode: 'approve' } } });
    const client = hub.stdio(flags);
    await client.greet(undefined, capabilities);
    const calling = client.call('one__delete_all');
    const request = await hub.pending();
    expect(request).toMatchObject({ principal: 'client:stdio', throughClient: true });
    await until(() => hub.notices.join().includes(`postern approvals allow ${request.id}`));
    expect(ran(hub)).toBe(0);
    await hub.host.store.approvals.answer(request.id, { allow: true, scope: 'once' }, 'owner');
    expect(textOf(await calling)).toBe('delete_all {}');
    expect(client.messages.map(({ method }) => method)).not.toContain('elicitation/create');
  },
);

test('a form that the client fails to show leaves the request to the owner', async () => {
  const hub = await startHub(RISKY);
  const client = hub.stdio();
  await client.greet(undefined, FORMS);
  const calling = client.call('one__delete_all');
  client.send({ id: (await client.asked()).id, error: { code: -32603, message: 'no screen' } });
  await until(() => hub.notices.join().includes('could not show'));
  await hub.host.store.approvals.answer((await hub.pending()).id, { allow: true, scope: 'once' }, 'owner');
  expect(textOf(await calling)).toBe('delete_all {}');
});

test.each(['legacy', 'stateless'])(
  'over HTTP a %s client is asked only with that scope, and its grant is its own',
  async (revision) => {
    const hub = await startHub(RISKY);
    let questions = 0;
    const elicit = () => ++questions && deciding('always');
    const trusted = await hub.connect({ revision, elicit, scope: { elicitApprovals: true, allowAlways: true } });
    for (const _ of [1, 2]) expect(textOf(await trusted.call('one__delete_all'))).toBe('delete_all {}');

    const calling = (await hub.connect({ revision, elicit })).call('one__delete_all');
    await hub.host.store.approvals.answer((await hub.pending()).id, { allow: false }, 'owner');
    expect(textOf(await calling)).toContain('denied');
    expect([questions, ran(hub)]).toEqual([1, 2]);
  },
);

test('a stateless yes counts once, and only for the request that was shown', async () => {
  const hub = await startHub(RISKY);
  const client = hub.stdio();
  const call = (extra) => client.request('tools/call', { name: 'one__delete_all', _meta: envelope(FORMS), ...extra });
  const { inputRequests, requestState } = (await call()).result;
  const yes = { requestState, inputResponses: { [Object.keys(inputRequests)[0]]: deciding('once') } };
  expect((await call({ ...yes, arguments: { text: 'other' } })).error.code).toBe(-32602);
  expect(ran(hub)).toBe(0);
  expect(textOf((await call(yes)).result)).toBe('delete_all {}');
  expect((await call(yes)).error.code).toBe(-32602);
  expect((await call({ inputResponses: yes.inputResponses })).result.resultType).toBe('input_required');
  expect(ran(hub)).toBe(1);
});

test('a request is withdrawn when its client leaves', async () => {
  const hub = await startHub(RISKY);
  const client = hub.stdio();
  client.send({ id: 1, method: 'tools/call', params: { name: 'one__delete_all' } });
  const { id } = await hub.pending();
  client.input.end();
  await client.done;
  await until(async () => (await hub.host.store.approvals.get(id)).status === 'withdrawn');
  expect(ran(hub)).toBe(0);
});
