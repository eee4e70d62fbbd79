import { expect, test } from 'vitest';
import { recordSent } from '../../src/messaging/chats.js';
import { ownConversationsHere } from '../../src/session/find.js';
import { setStage } from '../apps/gateway/stage.js';

const TO = { platform: 'telegram', chatId: '77' };

test("a chat that begins with a send, as a new guest's does, is not the owner's", async () => {
  const host = await (await setStage('telegram')).open();
  await recordSent(host.store, host.workspace, TO, 'You are paired.');
  expect(await host.store.conversations.list()).toMatchObject([{ principal: 'telegram:77' }]);
});

test('--continue passes over such a chat that format 1 filed under the owner', async () => {
  const host = await (await setStage('telegram')).open();
  await recordSent(host.store, host.workspace, TO, 'You are paired.');
  const { conversationId } = await host.store.chats.at(TO);
  await host.store.conversations.delete(conversationId);
  const message = { role: 'user', content: [{ type: 'text', text: 'hello' }] };
  for (const id of ['mine', conversationId])
    await host.store.conversations.post({ id, principal: 'owner', workspace: host.workspace, title: '' }, message);
  expect((await ownConversationsHere(host, 5)).map(({ id }) => id)).toEqual(['mine']);
});
