import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { checkArguments } from '../../src/toolbox/arguments.js';
import { toolSource } from '../../src/tools/define.js';
import { KANBAN_TOOLS } from '../../src/tools/kanban/index.js';
import { fakeClock } from '../support/clock.js';
import { scratch } from '../support/postern.js';
import { openStore } from '../support/store.js';
import { openStage, person } from './stage.js';

async function openBoard() {
  const clock = fakeClock();
  const store = await openStore(join(scratch(), 'state.db'), clock);
  onTestFinished(store.close);
  const source = toolSource(
    () => KANBAN_TOOLS,
    (call) => ({ ...call, store, clock, redactor: { redact: (text) => text } }),
  );
  const act = (verb, args = {}, conversationId = 'a') =>
    source
      .open(`kanban_${verb}`)
      .then((live) => live.plan(checkArguments(args, live), { principal: person('owner'), conversationId }))
      .then((plan) => plan.run())
      .then(
        ({ content }) => JSON.parse(content[0].text),
        ({ message }) => ({ failed: message }),
      );
  return { act, clock };
}

test('kanban is off by default, and closed to guests once it is on', async () => {
  expect((await (await openStage()).call('kanban_list')).failed).toMatch(/Unknown tool/);
  const { call } = await openStage({ config: { tools: { enabled: ['kanban'] } } });
  expect(await call('kanban_create', { title: 'Plan' })).toMatchObject({ status: 'ready', created_by: 'owner' });
  expect((await call('kanban_list', {}, { principal: person('job:1', 'job') })).tasks).toHaveLength(1);
  expect((await call('kanban_list', {}, { principal: person('slack:1', 'guest') })).failed).toMatch(/closed to guests/);
});

test('a card waits for its parents, and then sees their results', async () => {
  const { act } = await openBoard();
  const first = await act('create', { title: 'Build', idempotency_key: 'k' });
  expect((await act('create', { title: 'Build', idempotency_key: 'k' })).id).toBe(first.id);
  const second = await act('create', { title: 'Ship', parents: [first.id], priority: 5 });
  expect((await act('create', { title: 'Lost', parents: ['t_no'] })).failed).toMatch(/no card t_no/);
  expect((await act('claim', { task_id: second.id })).failed).toMatch(/waits for a parent/);
  expect((await act('claim')).id).toBe(first.id);
  expect((await act('block', { reason: 'no disk' })).status).toBe('blocked');
  expect((await act('unblock', { task_id: first.id })).status).toBe('ready');
  expect((await act('request_review', { task_id: first.id, summary: 'v1' })).status).toBe('review');
  expect((await act('request_changes', { task_id: first.id, reason: 'slow' })).status).toBe('ready');
  await act('complete', { task_id: first.id, summary: 'v2' });
  expect(await act('claim')).toMatchObject({ id: second.id, parents: [{ status: 'done', result: 'v2' }] });
  expect((await act('list', { board: 'other' })).tasks).toEqual([]);
});

test('agents that claim at once get one card each, until the claim runs out', async () => {
  const { act, clock } = await openBoard();
  for (const title of 'abc') await act('create', { title });
  const claims = await Promise.all([...'abcdefgh'].map((agent) => act('claim', {}, agent)));
  const won = claims.filter(({ id }) => id);
  expect([won.length, new Set(won.map(({ id }) => id)).size]).toEqual([3, 3]);
  const [{ id: task_id, claimed_by }] = won;
  expect((await act('complete', { task_id }, 'z')).failed).toMatch(/claimed by another agent/);
  await clock.advance(10 * 60_000);
  await act('heartbeat', {}, claimed_by.at(-1));
  await clock.advance(10 * 60_000);
  expect((await act('list', { status: 'running' })).tasks).toMatchObject([{ id: task_id }]);
  expect((await act('claim', {}, 'z')).status).toBe('running');
});

test('no links can make a circle, so every board can be finished', async () => {
  const { act } = await openBoard();
  let boards = 0;
  const property = fc.asyncProperty(fc.array(fc.tuple(fc.nat(3), fc.nat(3))), async (links) => {
    const board = `b${boards++}`;
    const ids = await Promise.all([...'abcd'].map(async (title) => (await act('create', { title, board })).id));
    for (const [parent, child] of links) await act('link', { parent_id: ids[parent], child_id: ids[child] });
    while ((await act('claim', { board })).id) await act('complete');
    expect((await act('list', { board, status: 'done' })).tasks).toHaveLength(4);
  });
  await fc.assert(property, { numRuns: 20 });
});
