import type { JsonObject } from '../../../lib/json.js';
import type { Chat } from '../../../store/messaging/chats.js';
import { chatsInScope, excerpt, isOnPlatform, requireChat, type Visit } from './client.js';
import { type BridgeTool, defineTool, limit, optionalText, PLATFORM, SESSION_KEY } from './tool.js';

export const USUAL_MESSAGES = 50;
const MAX_MESSAGE_CHARS = 2_000;

export const conversationsList: BridgeTool = defineTool({
  name: 'conversations_list',
  title: 'List conversations',
  description: 'Lists the conversations on Telegram, Discord and Slack, newest first, each with its session_key.',
  parameters: { platform: PLATFORM, limit: limit(50), search: optionalText('Part of a name or session key') },
  async run({ platform, limit, search }, call) {
    const isSought = (chat: Chat): boolean =>
      [displayName(chat), chat.sessionKey].some((name) => name.toLowerCase().includes(search.toLowerCase()));
    const chats = (await chatsInScope(call)).filter((chat) => isOnPlatform(chat, platform) && isSought(chat));
    const conversations = chats.slice(0, limit).map(summarise);
    return { count: conversations.length, conversations };
  },
});

export const conversationGet: BridgeTool = defineTool({
  name: 'conversation_get',
  title: 'Describe a conversation',
  description: 'Gives the chat, the times and the tokens used of one conversation.',
  parameters: { session_key: SESSION_KEY },
  async run({ session_key }, call) {
    const chat = await requireChat(call, session_key);
    return {
      ...summarise(chat),
      chat_id: chat.chatId,
      thread_id: chat.threadId || null,
      created_at: new Date(chat.createdAt).toISOString(),
      input_tokens: chat.inputTokens,
      output_tokens: chat.outputTokens,
      total_tokens: chat.inputTokens + chat.outputTokens,
    };
  },
});

export const messagesRead: BridgeTool = defineTool({
  name: 'messages_read',
  title: 'Read messages',
  description: `Reads the latest messages of a conversation, oldest first, each cut to ${MAX_MESSAGE_CHARS} characters.`,
  parameters: { session_key: SESSION_KEY, limit: limit(USUAL_MESSAGES) },
  run: async ({ session_key, limit }, call) => readMessages(call, await requireChat(call, session_key), limit),
});

export async function readMessages(visit: Visit, chat: Chat, limit: number): Promise<JsonObject> {
  const { messages, total } = await visit.host.store.transcripts.recent(chat.conversationId, limit);
  return {
    session_key: chat.sessionKey,
    count: messages.length,
    total_in_session: total,
    messages: messages.map(({ id, role, text, createdAt }) => ({
      id,
      role,
      content: excerpt(visit, text, MAX_MESSAGE_CHARS),
      timestamp: createdAt / 1000,
    })),
  };
}

export function displayName({ chatName, userName }: Chat): string {
  return chatName || userName;
}

function summarise(chat: Chat): JsonObject {
  return {
    session_key: chat.sessionKey,
    session_id: chat.conversationId,
    platform: chat.platform,
    chat_type: chat.chatType,
    display_name: displayName(chat),
    chat_name: chat.chatName,
    user_name: chat.userName,
    updated_at: new Date(chat.updatedAt).toISOString(),
  };
}
