// Sending through the bridge, and the tools that find a target to send to.
import { errorMessage, PosternError } from '../../../lib/errors.js';
import type { JsonObject } from '../../../lib/json.js';
import { oneLine } from '../../../lib/text.js';
import { chatOf } from '../../../messaging/chats.js';
import { resolveTarget } from '../../../messaging/targets.js';
import type { Directory, DirectoryEntry } from '../../../store/messaging/directory.js';
import { badArguments, defineTool } from '../../../tools/define.js';
import { type Delivery, type Destination, takeMedia, targetOf } from '../../../types/sending.js';
import { checkSendable } from './attachments.js';
import { type BridgeClient, chatsInScope, isInScope, isOnPlatform } from './client.js';
import {
  type BridgeContext,
  clampLimit,
  effect,
  jsonResult,
  LIMIT,
  PLATFORM,
  READS_STORE,
  reading,
  TOOLSETS,
} from './tool.js';

const USUAL_CONTACTS = 20;

const UNSENT: Readonly<Record<Exclude<Delivery['status'], 'sent'>, string>> = {
  failed: 'Send failed',
  queued: 'Not sent yet. It waits in the outbox, so do not send it again',
  in_doubt: 'It may or may not have arrived, so ask before sending it again',
};

export const messagesSend = defineTool({
  name: 'messages_send',
  title: 'Send a message',
  description: "Sends a message as the owner's bot on Telegram, Discord or Slack. It cannot be taken back.",
  toolset: TOOLSETS.chats,
  hints: { readOnlyHint: false, destructiveHint: false, idempotentHint: false, openWorldHint: true },
  order: 'toolset',
  parameters: {
    type: 'object',
    properties: {
      target: {
        type: 'string',
        description:
          'From channels_list: platform:chat_id[:thread_id], platform:#name, or platform for its home channel',
      },
      message: { type: 'string', description: 'Markdown. It may be empty if there are attachments' },
      attachments: {
        type: 'array',
        items: { type: 'string' },
        description: 'Paths of files, inside the folders that the owner has allowed',
      },
    },
    required: ['target', 'message'],
  },
  async plan({ target, message, attachments = [] }, { client, signal }: BridgeContext) {
    const { text, paths } = takeMedia(message);
    const given = [...paths, ...attachments];
    if (!target || (!text && given.length === 0)) throw badArguments('Both target and message are required');
    const to = await resolveInScope(client, target);
    const { files, refusal } = await checkSendable(client, given);
    return {
      actions: [effect(`send a message to ${targetOf(to)}`, 'attachment-refused', refusal)],
      async run() {
        const delivery = await client.host.sender.send({ to, text, files }, signal);
        return jsonResult(describeDelivery(delivery, to, target));
      },
    };
  },
});

export const channelsList = defineTool({
  ...READS_STORE,
  name: 'channels_list',
  title: 'List channels',
  description: 'Lists the chats and channels that can be sent to, each with its target for messages_send.',
  parameters: { type: 'object', properties: { platform: PLATFORM }, required: [] },
  plan: (args, { client }: BridgeContext) =>
    reading(async () => {
      const channels = (await roomsInScope(client))
        .filter((room) => isOnPlatform(room, args.platform))
        .map(({ target, platform, name, type }) => ({ target, platform, name, chat_type: type }));
      return { count: channels.length, channels };
    }),
});

export const contactsSearch = defineTool({
  ...READS_STORE,
  name: 'contacts_search',
  title: 'Search contacts',
  description:
    'Finds people who have a private chat with the bot, best match first, each with a target for messages_send.',
  parameters: {
    type: 'object',
    properties: {
      query: { type: 'string', description: 'Part of a name or id; case and accents do not matter' },
      platform: PLATFORM,
      limit: { ...LIMIT, default: USUAL_CONTACTS },
    },
    required: ['query'],
  },
  plan: (args, { client }: BridgeContext) =>
    reading(async () => {
      const query = fold(args.query).replace(/^@/, '');
      const words = query.split(/\s+/);
      const closeness = (name: string): number => Number(fold(name).startsWith(query)) + Number(fold(name) === query);
      const contacts = (await roomsInScope(client))
        .filter((room) => room.type === 'dm' && !room.threadId && isOnPlatform(room, args.platform))
        .filter(({ name, chatId }) => words.every((word) => fold(`${name} ${chatId}`).includes(word)))
        .sort((a, b) => closeness(b.name) - closeness(a.name))
        .slice(0, clampLimit(args.limit ?? USUAL_CONTACTS))
        .map(({ name, platform, target }) => ({ name, platform, target }));
      return { count: contacts.length, contacts };
    }),
});

function describeDelivery({ status, error, messageIds }: Delivery, to: Destination, target: string): JsonObject {
  const { platform, chatId, threadId } = to;
  const where = { platform, chat_id: chatId, thread_id: threadId, message_id: messageIds.at(-1) };
  if (status !== 'sent') return { error: `${UNSENT[status]}: ${error}`, success: false, status, ...where };
  const note = target.includes(':') ? undefined : `Sent to ${platform} home channel (chat_id: ${chatId})`;
  return { success: true, ...where, mirrored: true, note };
}

function fold(name: string): string {
  return name.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase().trim();
}

/** Where this client can send to: the directory's rooms, and those known only from a conversation. */
async function roomsInScope(client: BridgeClient): Promise<DirectoryEntry[]> {
  const rooms = new Map<string, DirectoryEntry>();
  for (const chat of (await chatsInScope(client)).reverse()) {
    const { platform, chatId, threadId, chatType: type, chatName, userName } = chat;
    const [target, name] = [targetOf(chat), chatName || (type === 'dm' ? userName : '')];
    rooms.set(target, { platform, chatId, threadId, type, name, target, workspace: '', server: '' });
  }
  for (const entry of await client.host.store.directory.list()) {
    const known = rooms.get(entry.target);
    if (known || isInScope(client, chatOf(entry.platform, entry)))
      rooms.set(entry.target, { ...entry, name: entry.name || (known?.name ?? '') });
  }
  return [...rooms.values()].sort((a, b) => a.platform.localeCompare(b.platform) || a.name.localeCompare(b.name));
}

/** For a client with a narrow scope, names are looked up among its own rooms, and every failure reads the same. */
async function resolveInScope(client: BridgeClient, target: string): Promise<Destination> {
  const { host, may } = client;
  const directory: Directory = {
    add: host.store.directory.add,
    list: async (platform) => (await roomsInScope(client)).filter((room) => room.platform === platform),
  };
  const resolving = resolveTarget({ ...(await host.engine()).targets, directory }, target);
  if (!may.someConversations) return resolving;
  const to = await resolving.catch((error: unknown) => host.log('info', `bridge: ${errorMessage(error)}`));
  const address = to && targetOf(to);
  if (to && address) {
    if (may.conversation(address) || (await roomsInScope(client)).some((room) => room.target === address)) return to;
  }
  throw new PosternError('unknown_target', `Cannot send to ${oneLine(target, 80)}. Use a target from channels_list.`);
}
