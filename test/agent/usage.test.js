import { expect, test } from 'vitest';
import { calling, done, scriptedUser } from '../support/chat.js';

// Each request to the stand-in costs 10 tokens in and 2 out.
const costOf = (requests) => ({ inputTokens: 10 * requests, outputTokens: 2 * requests });

test("a conversation's total has the tokens of its sub-agents and of theirs, once each", async () => {
  const delegating = (goal) => calling('delegate_task', { goal });
  const script = [delegating('outer'), delegating('inner'), done, done, done];
  const user = await scriptedUser(script, { delegation: { max_spawn_depth: 2 } });
  expect((await user.events()).at(-1)).toMatchObject({ stop: 'answered', usage: costOf(5) });
  expect(await user.json('sessions', 'list')).toMatchObject([costOf(5)]);
});

test('an empty reply is asked for again, and is paid for but not stored', async () => {
  const user = await scriptedUser([{ text: ' \n' }, done]);
  expect(await user.ask()).toMatchObject({
    code: 0,
    stdout: 'done\n',
    stderr: expect.stringContaining('empty answer'),
  });
  expect(user.model.requests[1].body).toEqual(user.model.requests[0].body);
  expect(await user.json('sessions', 'list')).toMatchObject([{ messages: 2, ...costOf(2) }]);
});

test.each([
  ['a second empty reply', { text: '' }, 2],
  ['one that was filtered', { text: '', finish: 'filtered' }, 1],
])('%s is not asked for again', async (_name, reply, requests) => {
  const user = await scriptedUser(() => reply);
  await user.ask();
  expect(user.model.requests).toHaveLength(requests);
});
