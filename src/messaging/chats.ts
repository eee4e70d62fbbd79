import type { Store } from '../store/index.js';
import type { Chat, NewChat } from '../store/messaging/chats.js';
import type { Person, PlatformName, Room } from '../types/platform.js';
import type { Destination } from '../types/sending.js';

/**
 * The chat that a room stands for, under Hermes' session key. In a group each person has their own. A thread is
 * shared, but only among owners: a guest must not read what an owner's tools gave, nor write into an owner's history.
 */
export function chatOf(platform: PlatformName, room: Room, speaker?: { from: Person; isOwner: boolean }): NewChat {
  const { type, workspace, chatId, threadId = '', name } = room;
  const isShared = type === 'dm' || (threadId !== '' && speaker?.isOwner);
  const parts = ['agent:main', platform, type, workspace, chatId, threadId, isShared ? '' : speaker?.from.id];
  return {
    platform,
    chatId,
    threadId,
    chatType: type,
    chatName: name,
    sessionKey: parts.filter(Boolean).join(':'),
    userId: speaker?.from.id ?? '',
    userName: speaker?.from.name ?? '',
  };
}

/** The chat in which a message to this destination belongs. One is made if nobody has spoken there yet. */
async function chatAt(store: Store, to: Destination): Promise<Chat> {
  const known = await store.chats.at(to);
  if (known) return known;
  const entry = (await store.directory.list(to.platform)).find(({ chatId }) => chatId === to.chatId);
  const isPrivate = { telegram: /^\d/.test(to.chatId), slack: to.chatId.startsWith('D'), discord: false }[to.platform];
  return store.chats.touch(
    chatOf(to.platform, { type: isPrivate ? 'dm' : 'group', name: '', ...entry, ...to, threadId: to.threadId }),
  );
}

/** Adds what was sent to the chat's conversation, so that the model and the bridge know of it. */
export async function recordSent(store: Store, workspace: string, to: Destination, text: string): Promise<void> {
  const { conversationId: id, platform, userId, chatId, chatName, sessionKey } = await chatAt(store, to);
  const conversation = {
    id,
    workspace,
    // Never the owner: whoever answers may be a guest, and the owner's --continue and searches would take in their words.
    principal: `${platform}:${userId || chatId}`,
    title: chatName || sessionKey,
  };
  await store.conversations.post(conversation, { role: 'assistant', parts: [{ type: 'text', text }], aside: true });
}
