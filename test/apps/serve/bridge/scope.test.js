import { expect, test } from 'vitest';
import { newWorld, withTelegram } from './setup.js';

test('whatever a narrow client asks, the answer is the same with and without the other chats', async () => {
  const { telegram, chat, say, request, connect } = await withTelegram();
  const mine = await chat('42', 'Ada');
  await say(mine, 'hello');
  await request(mine);
  const { call, resources } = connect({ conversations: ['agent:main:telegram:dm:42'] });
  const hidden = telegram.dm(telegram.user('Adam'));
  const session_key = `agent:main:telegram:dm:${hidden.chatId}`;
  const uri = `postern://conversations/${session_key}`;
  const survey = async (id, message_id) => {
    const answers = [
      await resources.list(),
      await resources.read(uri),
      await resources.subscribe(uri, AbortSignal.abort()),
    ];
    for (const [name, args] of [
      ['conversations_list', { search: 'ada' }],
      ['conversation_get', { session_key }],
      ['messages_read', { session_key }],
      ['attachments_fetch', { session_key, message_id }],
      ['attachments_fetch', { session_key: mine.sessionKey, message_id }],
      ['events_poll', {}],
      ['events_poll', { only_new: true }],
      ['events_poll', { session_key }],
      ['events_wait', { after_cursor: 2, timeout_ms: 0 }],
      ['channels_list', {}],
      ['contacts_search', { query: 'ada' }],
      ['permissions_list_open', {}],
      ['permissions_respond', { id, decision: 'deny' }],
      ...[hidden.chatId, '@Adam', '@Adamm'].map((executor) => [
        'messages_send',
        { target: `telegram:${executor}`, message: 'x' },
      ]),
    ]) {
      answers.push(await call(name, args));
    }
    return JSON.stringify(answers).replaceAll(id, 'ID').replaceAll(message_id, 'MESSAGE');
  };
  const before = await survey('no-such-request', 'no-such-message');

  const adam = await chat(hidden.chatId, 'Adam');
  await chat('-5', 'telegram:42', { type: 'group' });
  await say(adam, 'private');
  await request(undefined);
  const id = await request(adam);
  const { messages } = await connect().call('messages_read', { session_key });
  expect(await survey(id, messages[0].id)).toBe(before);
  expect(before).toContain('hello');
  expect(telegram.messages()).toEqual([]);
});

test('--read-only and --no-approvals take tools and events away', async () => {
  const { chat, request, say, connect } = await newWorld();
  const ada = await chat('42', 'Ada');
  const id = await request(ada);
  await say(ada, 'hello');
  const all = await connect().names();
  for (const [scope, missing] of [
    [{ readOnly: true }, ['messages_send', 'permissions_respond']],
    [{ noApprovals: true }, ['permissions_list_open', 'permissions_respond']],
  ]) {
    const { names, raw } = connect(scope);
    expect(await names()).toEqual(all.filter((name) => !missing.includes(name)));
    for (const name of missing) expect(await raw(name, { id, decision: 'deny' })).toBeUndefined();
  }
  expect((await connect({ noApprovals: true }).call('events_poll', { limit: 1 })).events).toMatchObject([
    { content: 'hello' },
  ]);
});

test("a token does not see other clients' requests", async () => {
  const { request, connect } = await newWorld();
  await request(undefined, { throughClient: true, principal: 'client:other' });
  const own = await request(undefined, { throughClient: true, principal: 'client:test' });
  const { call } = connect({ token: { approveOverHttp: true } });
  expect((await call('permissions_list_open')).approvals).toMatchObject([{ id: own, decisions: [] }]);
  expect((await call('events_poll', { limit: 1 })).events).toMatchObject([{ approval_id: own }]);
});

test("the bridge's tools and the host's never reach each other, and tools.disabled covers both", async () => {
  const { host, connect } = await newWorld({}, { tools: { disabled: ['messages_send'] } });
  const { names, raw } = connect();
  expect(await names()).toContain('messages_read');
  expect(await names()).not.toContain('messages_send');
  for (const name of ['messages_send', 'read_file', 'read_result', 'tool_call'])
    expect(await raw(name)).toBeUndefined();
  const context = host.ownerContext({ signal: new AbortController().signal });
  const { result } = await host.toolbox.call({ name: 'conversations_list', args: {} }, context);
  expect(result.content[0].text).toContain('Unknown tool');
});
