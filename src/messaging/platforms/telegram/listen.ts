// Polls Telegram for updates, and reads them as messages and button presses.
import type { Api } from 'grammy';
import type { CallbackQuery, Document, Message, Update, User, UserFromGetMe } from 'grammy/types';
import { sleep } from '../../../lib/clock.js';
import { isJsonObject } from '../../../lib/json.js';
import { oneLine } from '../../../lib/text.js';
import type { Inbound, Listener, Person, RemoteFile, Room } from '../../../types/platform.js';
import { stayConnected } from '../listening.js';
import { asForwarded } from '../markup/blocks.js';
import { optional, type PlatformOptions, REQUEST_TIMEOUT_MS, UNKNOWN_TYPE } from '../requests.js';
import { isRefusal, type TelegramClient } from './client.js';

const POLL_SECONDS = 25;
/** A new poll always ousts the one before it, so after a conflict only one that lasts proves that the rival is gone. */
const PROOF_SECONDS = 3;
/** Keeps a proxy that answers polls at once from causing a busy loop. */
const SHORTEST_EMPTY_POLL_MS = 100;
const LONGEST_ANSWER = 200;
/** By then Telegram has dropped whatever the offset would confirm. */
const OFFSET_LIFE_MS = 24 * 60 * 60 * 1000;

/**
 * Telegram offers an update until a later poll names a higher offset, so no offset is kept on disk. A kept one could
 * skip messages: ids start anew at random with another token, and after a quiet week.
 */
export function poll(
  client: TelegramClient,
  listener: Listener,
  options: PlatformOptions,
  signal: AbortSignal,
): Promise<void> {
  const { clock, log } = options;
  const names = listener.commands.map(({ name }) => name);
  let next: { offset: number; at: number } | undefined;
  let contested = false;

  const aside = (what: string, work: (api: Api) => Promise<unknown>): void =>
    void optional(log, `telegram: ${what}`, client.call(signal, work));

  const ask = async (api: Api, timeout: number): Promise<Update[]> => {
    const offset = next && clock.now() - next.at < OFFSET_LIFE_MS ? next.offset : undefined;
    try {
      return await api.getUpdates({ offset, timeout, allowed_updates: ['message', 'callback_query'] });
    } catch (error) {
      contested = isRefusal(error, /^Conflict/i);
      if (!isRefusal(error, /webhook is active/i)) throw error;
      log('warning', 'telegram: removing the webhook of this bot, since it rules out polling');
      await api.deleteWebhook();
      return [];
    }
  };

  const store = async (update: Update, me: UserFromGetMe): Promise<void> => {
    const inbound = await optional(log, 'telegram: reading an update', (async () => readUpdate(update, me, names))());
    const answer = inbound && (await listener.receive(inbound));
    next = { offset: update.update_id + 1, at: clock.now() };
    const query = update.callback_query;
    if (query === undefined) return;
    const text = answer && oneLine(answer, LONGEST_ANSWER);
    aside('answering a press', (api) => api.answerCallbackQuery(query.id, { text }));
  };

  const connect = async (connected: (account: string) => void): Promise<void> => {
    const me = await client.call(signal, (api) => api.getMe());
    aside('listing commands', (api) => api.setMyCommands(menuOf(listener)));
    for (let seconds = contested ? PROOF_SECONDS : 0; ; seconds = POLL_SECONDS) {
      const startedAt = performance.now();
      const updates = await client.call(signal, (api) => ask(api, seconds), seconds * 1000 + REQUEST_TIMEOUT_MS);
      connected(`@${me.username}`);
      for (const update of updates) await store(update, me);
      if (updates.length > 0 || seconds === 0) continue;
      const earlyMs = startedAt + SHORTEST_EMPTY_POLL_MS - performance.now();
      if (earlyMs > 0) await sleep(earlyMs, signal);
    }
  };
  return stayConnected(connect, listener, options, signal);
}

function menuOf({ commands }: Listener): { command: string; description: string }[] {
  return commands.map(({ name, description }) => ({ command: menuName(name), description }));
}

/** Telegram's commands have no hyphens. */
function menuName(command: string): string {
  return command.replaceAll('-', '_');
}

/** Gives nothing for what nobody said, such as a member joining. */
function readUpdate(
  { message, callback_query: query }: Update,
  me: UserFromGetMe,
  commands: readonly string[],
): Inbound | undefined {
  if (query) return readPress(query);
  if (!message?.from || message.from.id === me.id) return undefined;
  const { location } = message;
  const place = location && `Location: ${location.latitude}, ${location.longitude}`;
  const typed = message.text ?? message.caption ?? place ?? richText(message.rich_message);
  const files = filesOf(message);
  if (typed === '' && files.length === 0) return undefined;

  const { text, addressed } = isPassedOn(message)
    ? { text: asForwarded(typed), addressed: false }
    : readTyped(typed, me, commands);
  const replied = message.reply_to_message;
  // In a topic, every message counts as a reply to the topic's first.
  const repliedTo = replied?.from?.id === me.id && !replied.forum_topic_created;
  return {
    kind: 'message',
    // Each bot numbers the messages of a private chat from one.
    id: `${me.id}:${message.chat.id}:${message.message_id}`,
    messageId: String(message.message_id),
    room: roomOf(message),
    from: personOf(message.from, message.sender_chat !== undefined),
    text,
    files,
    mentioned: addressed || repliedTo,
  };
}

/** Such a message comes under the sender's id with another's words, which must not count as a command or a mention. */
function isPassedOn({ forward_origin: origin, via_bot: bot, from }: Message): boolean {
  if (bot) return true;
  return origin !== undefined && !(origin.type === 'user' && origin.sender_user.id === from?.id);
}

/** In a group, a bare command that is not ours is meant for another bot. */
function readTyped(
  typed: string,
  me: UserFromGetMe,
  commands: readonly string[],
): { text: string; addressed: boolean } {
  const mention = new RegExp(`(?<=^/\\w+)@${me.username}\\b|(?<![\\w/])@${me.username}\\b[,:]? ?`, 'gi');
  const text = typed.replace(mention, '');
  const [, word = ''] = /^\/([\w-]+)(?:\s|$)/.exec(text.trim()) ?? [];
  const command = commands.find((name) => menuName(name) === menuName(word.toLowerCase()));
  return {
    text: command ? text.trim().replace(word, command) : text.trim(),
    addressed: text !== typed || command !== undefined,
  };
}

function readPress({ id, from, message, data }: CallbackQuery): Inbound | undefined {
  if (message === undefined || data === undefined) return undefined;
  const messageId = String(message.message_id);
  return { kind: 'press', id: `press:${id}`, messageId, room: roomOf(message), from: personOf(from, false), data };
}

function roomOf(message: Pick<Message, 'chat' | 'is_topic_message' | 'message_thread_id'>): Room {
  const { chat } = message;
  return {
    chatId: String(chat.id),
    // Outside forums, a chain of replies has a thread id too, but nothing can be sent to it.
    ...(message.is_topic_message && { threadId: String(message.message_thread_id) }),
    ...(chat.type === 'private'
      ? { type: 'dm', name: fullName(chat) }
      : { type: chat.type === 'channel' ? 'channel' : 'group', name: chat.title ?? '' }),
  };
}

function personOf(user: User, speaksForChat: boolean): Person {
  return { id: String(user.id), name: fullName(user), isBot: user.is_bot === true || speaksForChat };
}

function fullName({ first_name, last_name }: { first_name: string; last_name?: string }): string {
  return [first_name, last_name].filter(Boolean).join(' ');
}

function filesOf({ photo, document, audio, video, voice, video_note }: Message): RemoteFile[] {
  const candidates: [file: Document | undefined, name: string, mimeType: string][] = [
    [photo?.at(-1), 'photo.jpg', 'image/jpeg'],
    [document, 'file', UNKNOWN_TYPE],
    [audio, 'audio.mp3', 'audio/mpeg'],
    [video ?? video_note, 'video.mp4', 'video/mp4'],
    [voice, 'voice.ogg', 'audio/ogg'],
  ];
  return candidates.flatMap(([file, name, mimeType]) =>
    file
      ? { ref: file.file_id, name: file.file_name ?? name, mimeType: file.mime_type ?? mimeType, bytes: file.file_size }
      : [],
  );
}

/** The fields under which blocks, list items, table cells and spans keep what a reader sees. */
const SHOWN = ['summary', 'text', 'expression', 'alternative_text', 'caption', 'blocks', 'items', 'cells'];
const SEPARATORS: Readonly<Record<string, readonly string[]>> = { blocks: ['\n'], items: ['\n'], cells: ['\n', ' | '] };

/** The words of a rich message, which has no `text`. Each level of lists takes the next of the separators. */
function richText(node: unknown, [separator = '', ...inner]: readonly string[] = []): string {
  if (typeof node === 'string') return node;
  if (Array.isArray(node)) return node.map((item) => richText(item, inner)).join(separator);
  if (!isJsonObject(node)) return '';
  const shown = SHOWN.map((field) => richText(node[field], SEPARATORS[field]))
    .filter(Boolean)
    .join('\n');
  return typeof node.url === 'string' && node.url !== shown ? `${shown} (${node.url})` : shown;
}
