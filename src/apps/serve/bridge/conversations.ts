// The bridge's conversations: tools that list and read them, and each as a resource.
import { unescape as decodeKey } from 'node:querystring';
import type { JsonObject } from '../../../lib/json.js';
import { once } from '../../../lib/once.js';
import type { Chat } from '../../../store/messaging/chats.js';
import { defineTool } from '../../../tools/define.js';
import type { Handlers, Notifier } from '../service.js';
import { type BridgeClient, chatsInScope, cleanJson, excerpt, findChat, isOnPlatform, requireChat } from './client.js';
import { followMessages } from './events.js';
import { type BridgeContext, clampLimit, LIMIT, PLATFORM, READS_STORE, reading, SESSION_KEY } from './tool.js';

const USUAL_CONVERSATIONS = 50;
const USUAL_MESSAGES = 50;
const MAX_MESSAGE_CHARS = 2_000;

export const conversationsList = defineTool({
  ...READS_STORE,
  name: 'conversations_list',
  title: 'List conversations',
  description: 'Lists the conversations on Telegram, Discord and Slack, newest first, each with its session_key.',
  parameters: {
    type: 'object',
    properties: {
      platform: PLATFORM,
      limit: { ...LIMIT, default: USUAL_CONVERSATIONS },
      search: { type: 'string', description: 'Part of a name or session key' },
    },
    required: [],
  },
  plan: ({ platform, limit = USUAL_CONVERSATIONS, search = '' }, { client }: BridgeContext) =>
    reading(async () => {
      const isSought = (chat: Chat): boolean =>
        [displayName(chat), chat.sessionKey].some((name) => name.toLowerCase().includes(search.toLowerCase()));
      const chats = (await chatsInScope(client)).filter((chat) => isOnPlatform(chat, platform) && isSought(chat));
      const conversations = chats.slice(0, clampLimit(limit)).map(summarise);
      return { count: conversations.length, conversations };
    }),
});

export const conversationGet = defineTool({
  ...READS_STORE,
  name: 'conversation_get',
  title: 'Describe a conversation',
  description: 'Gives the chat, the times and the tokens used of one conversation.',
  parameters: { type: 'object', properties: { session_key: SESSION_KEY }, required: ['session_key'] },
  plan: ({ session_key }, { client }: BridgeContext) =>
    reading(async () => {
      const chat = await requireChat(client, session_key);
      return {
        ...summarise(chat),
        chat_id: chat.chatId,
        thread_id: chat.threadId || null,
        created_at: new Date(chat.createdAt).toISOString(),
        input_tokens: chat.inputTokens,
        output_tokens: chat.outputTokens,
        total_tokens: chat.inputTokens + chat.outputTokens,
      };
    }),
});

export const messagesRead = defineTool({
  ...READS_STORE,
  name: 'messages_read',
  title: 'Read messages',
  description: `Reads the latest messages of a conversation, oldest first, each cut to ${MAX_MESSAGE_CHARS} characters.`,
  parameters: {
    type: 'object',
    properties: { session_key: SESSION_KEY, limit: { ...LIMIT, default: USUAL_MESSAGES } },
    required: ['session_key'],
  },
  plan: ({ session_key, limit = USUAL_MESSAGES }, { client }: BridgeContext) =>
    reading(async () => readMessages(client, await requireChat(client, session_key), clampLimit(limit))),
});

async function readMessages(client: BridgeClient, chat: Chat, limit: number): Promise<JsonObject> {
  const { messages, total } = await client.host.store.transcripts.recent(chat.conversationId, limit);
  return {
    session_key: chat.sessionKey,
    count: messages.length,
    total_in_session: total,
    messages: messages.map(({ id, role, text, createdAt }) => ({
      id,
      role,
      content: excerpt(client, text, MAX_MESSAGE_CHARS),
      timestamp: createdAt / 1000,
    })),
  };
}

function displayName({ chatName, userName }: Chat): string {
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

const PREFIX = 'postern://conversations/';
const MAX_LISTED = 200;
const mimeType = 'application/json';

const TEMPLATE = {
  uriTemplate: `${PREFIX}{session_key}`,
  name: 'conversation',
  description: `The latest ${USUAL_MESSAGES} messages of a conversation. Subscribe to hear of new ones.`,
  mimeType,
};

/** Each conversation as a resource. The log is followed only once the client has shown an interest. */
export function resourceHandlers(client: BridgeClient, notifier: Notifier): Handlers['resources'] {
  const subscriptions = new Set<{ uri: string; sessionKey: string }>();
  let listed: Set<string> | undefined;
  const follow = once(() =>
    followMessages(client, async ({ sessionKey }) => {
      const uris = [...subscriptions].flatMap((wanted) => (wanted.sessionKey === sessionKey ? wanted.uri : []));
      for (const uri of new Set(uris)) notifier.resourceUpdated(uri);
      if (!listed || listed.has(sessionKey)) return;
      listed = undefined;
      notifier.listChanged('resources');
    }),
  );
  return {
    async list() {
      await follow();
      const chats = (await chatsInScope(client)).slice(0, MAX_LISTED);
      listed = new Set(chats.map(({ sessionKey }) => sessionKey));
      return chats.map((chat) =>
        cleanJson(client, {
          uri: PREFIX + encodeURIComponent(chat.sessionKey),
          name: chat.sessionKey,
          title: `${displayName(chat) || chat.chatId} (${chat.platform})`,
          mimeType,
        }),
      );
    },
    templates: async () => [TEMPLATE],
    async read(uri) {
      const chat = await chatAt(client, uri);
      if (!chat) return undefined;
      return { contents: [{ uri, mimeType, text: JSON.stringify(await readMessages(client, chat, USUAL_MESSAGES)) }] };
    },
    async subscribe(uri, until) {
      const chat = await chatAt(client, uri);
      if (!chat) return false;
      await follow();
      const subscription = { uri, sessionKey: chat.sessionKey };
      if (!until.aborted) subscriptions.add(subscription);
      until.addEventListener('abort', () => subscriptions.delete(subscription), { once: true });
      return true;
    },
  };
}

async function chatAt(client: BridgeClient, uri: string): Promise<Chat | undefined> {
  return uri.startsWith(PREFIX) ? findChat(client, decodeKey(uri.slice(PREFIX.length))) : undefined;
}
