import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeTree } from '../../../support/postern.js';
import { SECRET, withTelegram } from './setup.js';

test('a message and its files arrive, join the conversation and are on record', async () => {
  const { telegram, chat, user, store, connect } = await withTelegram();
  const room = telegram.dm(telegram.user('Ada'));
  const { sessionKey: session_key } = await chat(room.chatId, 'Ada');
  await chat('999', 'Ada');
  writeTree(user.work, { 'a.txt': 'first', 'b.txt': 'second' });
  const { call } = connect({ attachFrom: [user.work], conversations: [session_key] });
  const message = `key ${SECRET}\nMEDIA:a.txt`;
  expect(
    await call('messages_send', { target: 'telegram:@ada', message, attachments: [join(user.work, 'b.txt')] }),
  ).toEqual({
    success: true,
    platform: 'telegram',
    chat_id: room.chatId,
    mirrored: true,
    message_id: telegram.messages(room)[2].id,
  });
  const arrived = telegram.messages(room).map(({ text, files }) => files[0]?.data.toString() ?? text);
  expect(arrived).toEqual([expect.stringMatching(/^key \[REDACTED-\w+\]$/), 'first', 'second']);
  expect((await call('messages_read', { session_key })).count).toBe(3);
  const record = (await store.audit.list({ limit: 2 })).find(({ tool }) => tool === 'messages_send');
  expect(record).toMatchObject({
    tool: 'messages_send',
    outcome: 'ok',
    args: expect.stringContaining('key [REDACTED-'),
  });
});

test('no file leaves from outside the allowed folders, nor a secret from inside', async () => {
  const { telegram, user, store, connect } = await withTelegram();
  const target = `telegram:${telegram.dm(telegram.user()).chatId}`;
  writeTree(user.userHome, { 'work/ok.txt': 'x', 'work-2/x.txt': 'x', '.ssh/id_ed25519': 'x', '.postern/.env': 'A=1' });
  symlinkSync(join(user.userHome, 'work-2/x.txt'), join(user.work, 'link.txt'));
  for (const [attachFrom, path, why] of [
    [[], 'ok.txt', '--attach-from'],
    [[user.work], '../work-2/x.txt', 'no file inside'],
    [[user.work], '../work-2/missing.txt', 'no file inside'],
    [[user.work], 'link.txt', 'no file inside'],
    [[user.userHome], '~/.ssh/id_ed25519', 'secrets'],
    [[user.userHome], '~/.postern/.env', 'secrets'],
  ]) {
    for (const args of [{ message: `hi\nMEDIA:${path}` }, { message: 'hi', attachments: [path] }]) {
      expect((await connect({ attachFrom }).call('messages_send', { target, ...args })).error).toContain(why);
      expect(await store.audit.list({ limit: 1 })).toMatchObject([{ decision: 'deny', rules: ['attachment-refused'] }]);
    }
  }
  expect(telegram.messages()).toEqual([]);
  expect(() => connect({ attachFrom: [join(user.work, 'typo')] })).toThrow('--attach-from takes a folder');
});

test('a send that did not surely arrive is an error that says what to do', async () => {
  const { telegram, connect } = await withTelegram();
  const send = (args) =>
    connect().call('messages_send', {
      target: `telegram:${telegram.dm(telegram.user()).chatId}`,
      message: 'hi',
      ...args,
    });
  expect(await send({ message: ' ' })).toEqual({ error: 'Both target and message are required' });
  expect((await send({ target: 'telegram' })).error).toContain('TELEGRAM_HOME_CHANNEL');
  telegram.fail('send', 'refused');
  expect(await send()).toMatchObject({
    success: false,
    status: 'failed',
    error: expect.stringMatching(/^Send failed/),
  });
  telegram.fail('send', { wait: 200 });
  expect(await send()).toMatchObject({ status: 'queued', error: expect.stringContaining('do not send it again') });
});
