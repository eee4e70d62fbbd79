import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, onTestFinished, test, vi } from 'vitest';
import { until } from '../../../support/postern.js';
import { openStore } from '../../../support/store.js';
import { newWorld } from './setup.js';

test('messages and approvals come in order, and nothing said outside a chat', async () => {
  const { chat, say, request, store, connect } = await newWorld();
  const ada = await chat('42', 'Ada');
  const session_key = ada.sessionKey;
  await say(ada, 'hello');
  await say({ conversationId: 'terminal' }, 'typed at a terminal', 'owner');
  const id = await request(ada);
  await store.approvals.answer(id, { allow: false }, 'owner');
  await store.approvals.end(await request(undefined), 'expired');
  const { events, next_cursor } = await connect().call('events_poll');
  expect(events).toMatchObject([
    { type: 'message', session_key, role: 'user', content: 'hello', timestamp: expect.stringMatching(/^\d{10}/) },
    { type: 'approval_requested', session_key, approval_id: id, what: 'rm -rf build' },
    { type: 'approval_resolved', session_key, approval_id: id, decision: 'deny' },
    { type: 'approval_requested', session_key: '' },
    { type: 'approval_resolved', session_key: '', decision: 'expired' },
  ]);
  expect(next_cursor).toBe(events[4].cursor);
  expect(await connect().call('events_poll', { only_new: true })).toEqual({ events: [], next_cursor });
  expect(await connect().call('events_poll', { after_cursor: 1e30 })).toEqual({
    events: [],
    next_cursor: Number.MAX_SAFE_INTEGER,
  });
});

test.each(['events_poll', 'events_wait'])('%s tells once that a request ended with its process', async (tool) => {
  const { request, connect, host } = await newWorld();
  const { call } = connect();
  const { pid } = spawnSync(process.execPath, ['--version']);
  const asDeadProcess = vi.spyOn(process, 'pid', 'get').mockReturnValue(pid);
  const dead = await openStore(host.home.storeFile).finally(() => asDeadProcess.mockRestore());
  onTestFinished(() => dead.close());
  const id = 'a1';
  const asker = { principal: 'owner', conversationId: 'c', expiresAt: null };
  await dead.approvals.open({ id, tool: 'terminal', what: 'x', findings: [], choices: [] }, asker);
  await request(undefined);
  const { event, events = [event] } = await call(tool, { after_cursor: 2 });
  expect(events).toMatchObject([{ type: 'approval_resolved', approval_id: id, decision: 'withdrawn' }]);
  expect((await call('events_poll')).events).toHaveLength(3);
  expect((await call('permissions_list_open')).count).toBe(1);
});

test('paging skips and repeats nothing, in any scope, while messages arrive', async () => {
  const { chat, say, connect } = await newWorld();
  const chats = await Promise.all([0, 1, 2, 3].map((at) => chat(`${at + 1}`, 'x')));
  const places = fc.array(fc.nat(3), { maxLength: 15 });
  const scopes = fc.option(fc.subarray([0, 1, 2, 3], { minLength: 1 }));
  await fc.assert(
    fc.asyncProperty(places, places, scopes, fc.integer({ min: 1, max: 4 }), async (before, during, scope, limit) => {
      const { call } = connect({ conversations: scope?.map((at) => `telegram:${at + 1}`) });
      let cursor = (await call('events_poll', { only_new: true })).next_cursor;
      const expected = [];
      const write = async (list) => {
        for (const at of list) {
          const text = `${at}/${expected.length}`;
          if (!scope || scope.includes(at)) expected.push(text);
          await say(chats[at], text);
        }
      };
      await write(before);
      let isWriting = true;
      void write(during).then(() => {
        isWriting = false;
      });
      const seen = [];
      for (let more = true; more; ) {
        more = isWriting;
        const page = await call('events_poll', { after_cursor: cursor, limit });
        seen.push(...page.events.map(({ content }) => content));
        cursor = page.next_cursor;
        more ||= page.events.length === limit;
      }
      expect(seen).toEqual(expected);
    }),
    { numRuns: 30 },
  );
});

test('a cursor outlives /new and the deletion of the newest conversation', async () => {
  const { chat, say, store, host, connect } = await newWorld();
  const { call } = connect();
  const ada = await chat('42', 'Ada');
  await say(ada, 'before');
  await store.chats.restart(ada.sessionKey);
  const { events, next_cursor } = await call('events_poll', { session_key: ada.sessionKey });
  expect(events).toHaveLength(1);
  await host.deleteConversation(ada.conversationId);
  await say(await store.chats.get(ada.sessionKey), 'after');
  for (const after_cursor of [0, next_cursor]) {
    expect((await call('events_poll', { after_cursor })).events).toMatchObject([{ content: 'after' }]);
  }
});

test('events_wait sleeps through other chats, times out, and can be cancelled', async () => {
  const { chat, say, store, connect } = await newWorld();
  const { call, raw } = connect();
  const [ada, bo] = [await chat('42', 'Ada'), await chat('43', 'Bo')];
  await say(ada, 'old');
  const looks = vi.spyOn(store.events, 'head');
  const waiting = call('events_wait', { session_key: ada.sessionKey, only_new: true });
  await until(() => looks.mock.calls.length > 0);
  await say(bo, 'elsewhere');
  await say(ada, 'new');
  const { event } = await waiting;
  expect(event.content).toBe('new');
  expect((await call('events_wait', { timeout_ms: -1 })).event.content).toBe('old');
  expect(await call('events_wait', { after_cursor: event.cursor, timeout_ms: 5 })).toEqual({
    event: null,
    reason: 'timeout',
  });
  expect((await raw('events_wait', { after_cursor: event.cursor }, AbortSignal.timeout(5))).isError).toBe(true);
});

test('a reader is woken by a write on another connection, with its safety poll stopped', async () => {
  const { chat, say, user } = await newWorld();
  const ada = await chat('42', 'Ada');
  const reader = await openStore(join(user.home, 'state.db'), { now: Date.now, after: () => () => {} });
  onTestFinished(() => reader.close());
  const look = vi.fn(async () => (await reader.events.after(0, 1))[0]);
  const waiting = reader.events.until(look, AbortSignal.timeout(30_000));
  await until(() => look.mock.settledResults[0]?.type === 'fulfilled');
  await say(ada, 'hello');
  expect(await waiting).toMatchObject({ type: 'message', sessionKey: ada.sessionKey });
});
