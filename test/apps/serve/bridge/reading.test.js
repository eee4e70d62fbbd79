import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { expect, test } from 'vitest';
import { keepFile } from '../../../../src/messaging/attachments.js';
import { until, writeTree } from '../../../support/postern.js';
import { newWorld, SECRET } from './setup.js';

const PNG = Buffer.from('89504e470d0a1a0a0000', 'hex');

test("the tools have Hermes' parameters, and only two of them write", async () => {
  const tools = await (await newWorld()).connect().tools.list();
  const signature = ({ name, inputSchema: { properties, required } }) => {
    const parameter = ([key, schema]) =>
      key + (required.includes(key) ? '*' : schema.default ? `=${schema.default}` : '');
    return `${name}(${Object.entries(properties).map(parameter).join(' ')})`;
  };
  expect(tools.map(signature)).toEqual([
    'conversations_list(platform limit=50 search)',
    'conversation_get(session_key*)',
    'messages_read(session_key* limit=50)',
    'attachments_fetch(session_key* message_id* include_data)',
    'events_poll(after_cursor session_key limit=20 only_new)',
    'events_wait(after_cursor session_key timeout_ms=30000 only_new)',
    'messages_send(target* message* attachments)',
    'channels_list(platform)',
    'contacts_search(query* platform limit=20)',
    'permissions_list_open()',
    'permissions_respond(id* decision*)',
  ]);
  const writers = tools.filter(({ annotations }) => !annotations.readOnlyHint);
  expect(writers.map(({ name }) => name)).toEqual(['messages_send', 'permissions_respond']);
});

test('conversations are listed newest first, filtered and described', async () => {
  const { chat, store, connect } = await newWorld();
  const { call, raw } = connect();
  const ada = await chat('42', 'Ada');
  await store.chats.touch(
    { ...ada, sessionKey: 'agent:main:slack:dm:D1', platform: 'slack', chatName: '', userName: 'Bo' },
    { conversationId: 'old', createdAt: 0, updatedAt: 1000 },
  );
  const names = async (args) => (await call('conversations_list', args)).conversations.map((one) => one.display_name);
  expect(await names({ platform: null, search: null })).toEqual(['Ada', 'Bo']);
  expect(await names({ platform: 'SLACK' })).toEqual(['Bo']);
  expect(await names({ search: 'DM:42' })).toEqual(['Ada']);
  expect(await names({ search: '%' })).toEqual([]);
  const result = await raw('conversation_get', { session_key: 'agent:main:slack:dm:D1' });
  expect(JSON.parse(result.content[0].text)).toEqual(result.structuredContent);
  expect(result.structuredContent).toEqual({
    session_key: 'agent:main:slack:dm:D1',
    session_id: 'old',
    platform: 'slack',
    chat_type: 'dm',
    display_name: 'Bo',
    chat_name: '',
    user_name: 'Bo',
    chat_id: '42',
    thread_id: null,
    created_at: '1970-01-01T00:00:00.000Z',
    updated_at: '1970-01-01T00:00:01.000Z',
    input_tokens: 0,
    output_tokens: 0,
    total_tokens: 0,
  });
  expect(await raw('conversation_get', {})).toMatchObject({
    isError: true,
    structuredContent: { error: 'Invalid arguments: session_key is required. Nothing was run.' },
  });
});

test('messages_read gives the latest of what was said, and clamps its limit', async () => {
  const { chat, say, post, connect } = await newWorld();
  const ada = await chat('42', 'Ada');
  for (let at = 0; at < 205; at++) await say(ada, `m${at}`);
  await post(ada, {
    role: 'assistant',
    parts: [
      { type: 'text', text: '\n' },
      { type: 'reasoning', text: 'hm' },
    ],
  });
  await post(ada, { role: 'tool', callId: '1', name: 't', result: { content: [{ type: 'text', text: 'out' }] } });
  const read = (limit) => connect().call('messages_read', { session_key: ada.sessionKey, limit });
  expect(await read(2)).toEqual({
    session_key: ada.sessionKey,
    count: 2,
    total_in_session: 205,
    messages: ['m203', 'm204'].map((content) => ({
      id: expect.any(String),
      role: 'user',
      content,
      timestamp: expect.closeTo(Date.now() / 1000, -3),
    })),
  });
  const counts = await Promise.all([undefined, null, -5, 0, '7', 1e30].map(read));
  expect(counts.map(({ count }) => count)).toEqual([50, 50, 1, 1, 7, 200]);
  // As Hermes refuses them.
  for (const limit of ['many', 2.9]) expect((await read(limit)).error).toContain('limit must be of type integer');
});

test('text is redacted before it is cut, and is cut between characters', async () => {
  const { chat, say, connect } = await newWorld();
  const ada = await chat('42', `Ada ${SECRET}`);
  await say(ada, `${'x'.repeat(1990)}${SECRET}`);
  await say(ada, `${'y'.repeat(490)}${SECRET.slice(0, 5)}\u200b${SECRET.slice(5)}`);
  await say(ada, '😀'.repeat(3000));
  const { call, resources } = connect();
  const read = await call('messages_read', { session_key: ada.sessionKey });
  const polled = await call('events_poll');
  const lists = [await call('conversations_list'), await call('channels_list'), await resources.list()];
  expect(JSON.stringify([read, polled, lists])).not.toContain(SECRET.slice(0, 5));
  expect(read.messages[2].content).toBe('😀'.repeat(2000));
  expect(polled.events[2].content).toBe('😀'.repeat(500));
});

test('attachments are listed, and their contents returned only from the allowed folders', async () => {
  const { chat, post, reply, host, user, connect } = await newWorld();
  const [ada, bo] = [await chat('42', 'Ada'), await chat('43', 'Bo')];
  const link = async (name, mimeType, data) => {
    const uri = pathToFileURL(await keepFile(host.home, name, Buffer.from(data))).href;
    return { type: 'resource_link', uri, name, mimeType };
  };
  const links = [
    await link('cat.png', 'image/png', PNG),
    await link('my notes.txt', 'text/plain', `key ${SECRET}`),
    await link('big.zip', 'application/zip', Buffer.alloc(7 * 2 ** 20)),
    await link('small.zip', 'application/zip', [0, 255]),
  ];
  await post(ada, { role: 'user', content: [...links, { type: 'image', mimeType: 'image/png', data: 'AA==' }] });
  writeTree(user.work, { 'private.txt': 'private' });
  await reply(ada, `Here.\nMEDIA:${join(user.work, 'private.txt')}`);
  const { call, raw } = connect();
  const { messages } = await call('messages_read', { session_key: ada.sessionKey });
  const [received, sent] = messages.map(({ id }) => ({ session_key: ada.sessionKey, message_id: id }));
  expect(messages[0].content).toContain('[attachment: cat.png]');

  const { count, attachments } = await call('attachments_fetch', received);
  expect([count, attachments[0].url, attachments[1].path]).toEqual([
    4,
    links[0].uri,
    expect.stringMatching(/my notes.txt$/),
  ]);
  const fetched = await raw('attachments_fetch', { ...received, include_data: true });
  expect(fetched.structuredContent.attachments.map(({ included }) => included)).toEqual([true, true, false, true]);
  expect(fetched.content.slice(1)).toMatchObject([
    { type: 'image', data: PNG.toString('base64') },
    { resource: { text: expect.stringMatching(/^key \[REDACTED-\w+\]$/) } },
    { resource: { blob: 'AP8=' } },
  ]);
  const named = { ...sent, include_data: true };
  expect((await raw('attachments_fetch', named)).content).toHaveLength(1);
  expect((await connect({ attachFrom: [user.work] }).raw('attachments_fetch', named)).content[1].resource.text).toBe(
    'private',
  );
  expect(await call('attachments_fetch', { ...received, session_key: bo.sessionKey })).toEqual({
    error: `Message not found: ${received.message_id}`,
  });
});

test('contacts are the private chats, best match first, whatever the case or accents', async () => {
  const { chat, connect } = await newWorld();
  await chat('1', 'Anna Zoë');
  await chat('2', 'Zoe');
  await chat('D3', 'Zoey', { platform: 'slack' });
  await chat('-4', 'Zoe fans', { type: 'group' });
  const search = async (args) => (await connect().call('contacts_search', args)).contacts.map(({ target }) => target);
  expect(await search({ query: '@ZOE' })).toEqual(['telegram:2', 'slack:D3', 'telegram:1']);
  expect(await search({ query: 'zoe anna' })).toEqual(['telegram:1']);
  expect(await connect().call('contacts_search', { query: 'zoe', platform: 'telegram', limit: 1 })).toEqual({
    count: 1,
    contacts: [{ name: 'Zoe', platform: 'telegram', target: 'telegram:2' }],
  });
});

test('a subscriber hears of new messages until it unsubscribes, and a lister of new conversations', async () => {
  const { chat, say, connect } = await newWorld();
  const ada = await chat('42', 'Ada');
  const { resources, heard } = connect();
  const [{ uri }] = await resources.list();
  const subscription = new AbortController();
  expect(await resources.subscribe(uri, subscription.signal)).toBe(true);
  await say(ada, 'hello');
  await until(() => heard.length > 0);
  expect(JSON.parse((await resources.read(uri)).contents[0].text).messages[0].content).toBe('hello');
  subscription.abort();
  await say(ada, 'again');
  await say(await chat('43', 'Bo'), 'hi');
  await until(() => heard.length > 1);
  expect(heard).toEqual([{ updated: uri }, { listChanged: 'resources' }]);
  expect(await resources.read('postern://conversations/%E0%A4%A')).toBeUndefined();
});

test('the pictures of an imported message, which are no files, are listed and can be fetched', async () => {
  const { chat, post, connect } = await newWorld();
  const ada = await chat('42', 'Ada');
  const { call, raw } = connect();
  const picture = { type: 'image', mimeType: 'image/png', data: PNG.toString('base64') };
  await post(ada, { role: 'user', content: [picture, { type: 'resource_link', uri: 'https://a.test/b.png' }] });
  const session_key = ada.sessionKey;
  const [{ id }] = (await call('messages_read', { session_key })).messages;
  const fetched = await raw('attachments_fetch', { session_key, message_id: id, include_data: true });
  expect(fetched.content.slice(1)).toEqual([picture]);
  expect(fetched.structuredContent.attachments).toMatchObject([
    { type: 'image', included: true },
    { type: 'image', url: 'https://a.test/b.png', included: false },
  ]);
});
