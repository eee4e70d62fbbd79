import { unescape as decodeKey } from 'node:querystring';
import { once } from '../../../lib/once.js';
import type { Chat } from '../../../store/messaging/chats.js';
import type { Offering, Outlet } from '../service.js';
import { chatsInScope, cleanJson, findChat, type Visit } from './client.js';
import { displayName, readMessages, USUAL_MESSAGES } from './conversations.js';
import { followMessages } from './feed.js';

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
export function offerResources(visit: Visit, outlet: Outlet): Offering['resources'] {
  const subscriptions = new Set<{ uri: string; sessionKey: string }>();
  let listed: Set<string> | undefined;
  const follow = once(() =>
    followMessages(visit, async ({ sessionKey }) => {
      const uris = [...subscriptions].flatMap((wanted) => (wanted.sessionKey === sessionKey ? wanted.uri : []));
      for (const uri of new Set(uris)) outlet.resourceUpdated(uri);
      if (!listed || listed.has(sessionKey)) return;
      listed = undefined;
      outlet.listChanged('resources');
    }),
  );
  return {
    async list() {
      await follow();
      const chats = (await chatsInScope(visit)).slice(0, MAX_LISTED);
      listed = new Set(chats.map(({ sessionKey }) => sessionKey));
      return chats.map((chat) =>
        cleanJson(visit, {
          uri: PREFIX + encodeURIComponent(chat.sessionKey),
          name: chat.sessionKey,
          title: `${displayName(chat) || chat.chatId} (${chat.platform})`,
          mimeType,
        }),
      );
    },
    templates: async () => [TEMPLATE],
    async read(uri) {
      const chat = await chatAt(visit, uri);
      if (!chat) return undefined;
      return { contents: [{ uri, mimeType, text: JSON.stringify(await readMessages(visit, chat, USUAL_MESSAGES)) }] };
    },
    async subscribe(uri, until) {
      const chat = await chatAt(visit, uri);
      if (!chat) return false;
      await follow();
      const subscription = { uri, sessionKey: chat.sessionKey };
      if (!until.aborted) subscriptions.add(subscription);
      until.addEventListener('abort', () => subscriptions.delete(subscription), { once: true });
      return true;
    },
  };
}

async function chatAt(visit: Visit, uri: string): Promise<Chat | undefined> {
  return uri.startsWith(PREFIX) ? findChat(visit, decodeKey(uri.slice(PREFIX.length))) : undefined;
}
