import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { keepPruning } from '../../src/store/retention.js';
import { fakeClock } from '../support/clock.js';
import { scratch } from '../support/postern.js';
import { openStore } from '../support/store.js';

const DAY_MS = 86_400_000;

test('old rows go, each kind after its own time, and a cursor is never used again', async () => {
  let now = 1_000_000;
  const clock = { ...fakeClock(), now: () => now };
  const store = await openStore(join(scratch(), 'state.db'), clock);
  onTestFinished(() => store.close());
  const asker = { principal: 'owner', conversationId: 'c', expiresAt: null };
  const ask = (id) => store.approvals.open({ id, tool: 'terminal', what: 'x', findings: [], choices: [] }, asker);
  const record = { ...asker, tool: 't', server: null, args: '{}', decision: 'allow', rules: [], approvedBy: null };
  const audit = (id) => store.audit.write({ ...record, id, createdAt: clock.now(), outcome: 'ok', durationMs: 1 });
  const left = async () => ({
    events: (await store.events.after(0, 9)).map(({ cursor }) => cursor),
    audit: (await store.audit.list({ limit: 9 })).map(({ id }) => id),
    approvals: [await store.approvals.get('closed'), await store.approvals.get('waiting')].flatMap(
      (row) => row?.id ?? [],
    ),
  });
  await ask('waiting');
  await ask('closed');
  await store.approvals.answer('closed', { allow: false }, 'owner');
  await audit('old');
  now += 10 * DAY_MS;
  await audit('new');

  await store.prune({ eventDays: 11, auditDays: 0, approvalDays: 11 });
  expect(await left()).toEqual({ events: [1, 2, 3], audit: ['old', 'new'], approvals: ['closed', 'waiting'] });
  expect(await store.prune({ eventDays: 9, auditDays: 9, approvalDays: 9 })).toBe(false);
  expect(await left()).toEqual({ events: [3], audit: ['new'], approvals: ['waiting'] });
  await ask('later');
  expect(await store.events.head()).toBe(4);
});

test('pruning waits out the start, works through a backlog, and gives a short run one batch at its end', async () => {
  const clock = fakeClock();
  let batches = 0;
  const prune = async () => ++batches < 2;
  const stop = keepPruning(prune, clock);
  const after = async (ms) => {
    await clock.advance(ms);
    await new Promise(setImmediate);
    return batches;
  };
  expect([await after(59_000), await after(1_000), await after(1_000), await after(60_000)]).toEqual([0, 1, 2, 2]);
  await stop();
  expect(await after(DAY_MS)).toBe(2);
  await keepPruning(prune, clock)();
  expect(batches).toBe(3);
});
