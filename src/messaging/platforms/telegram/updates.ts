import type { CallbackQuery, Document, Message, Update, User, UserFromGetMe } from 'grammy/types';
import type { Inbound, Person, RemoteFile, Room } from '../../../types/platform.js';
import { UNKNOWN_TYPE } from '../files.js';
import { asForwarded } from '../forwarded.js';
import { richText } from './rich.js';

/** Telegram's commands have no hyphens. */
export function menuName(command: string): string {
  return command.replaceAll('-', '_');
}

/** Gives nothing for what nobody said, such as a member joining. */
export function readUpdate(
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
