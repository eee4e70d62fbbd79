import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Home } from '../../../lib/home.js';
import { sha256 } from '../../../lib/ids.js';
import { asObject, type Json, type JsonObject, parseJson } from '../../../lib/json.js';
import { counted, oneLine } from '../../../lib/text.js';
import type { Query } from '../../../store/foreign.js';
import type { Store } from '../../../store/index.js';
import type { Chat } from '../../../store/messaging/chats.js';
import type { Pairing } from '../../../store/messaging/pairings.js';
import {
  type ChatType,
  isPlatformName,
  PLATFORM_NAMES,
  type PlatformName,
  type Room,
} from '../../../types/platform.js';
import { targetOf } from '../../../types/sending.js';
import { idText, instantOf, type Part, readJsonFile } from './part.js';

type PastChat = Omit<Chat, 'inputTokens' | 'outputTokens'>;
type Executor = Room & { platform: PlatformName };

/** Hermes' own id, so that `--resume` takes it, unless it could not be part of a file name. */
export function conversationIdOf(sessionId: Json | undefined): string {
  const id = idText(sessionId);
  return /^\w[\w-]{0,99}$/.test(id) ? id : sha256(id).slice(0, 24);
}

/** Which conversation goes on in which chat, and the channels that can be sent to. A chat that is in use here stays. */
export async function chatParts(hermes: Home, query: Query, store: Store | undefined): Promise<Part[]> {
  const known = new Set((await store?.chats.list())?.map(({ sessionKey }) => sessionKey));
  const chats = [...(await routes(hermes, query))]
    .flatMap(([key, entry]) => readChat(key, entry, query))
    .filter(({ sessionKey }) => !known.has(sessionKey));
  const listed = new Set((await store?.directory.list())?.map(({ target }) => target));
  const all = [...chats.map(placeOf), ...(await channels(hermes))];
  const places = new Map(all.filter((place) => !listed.has(targetOf(place))).map((place) => [targetOf(place), place]));
  if (chats.length + places.size === 0) return [];
  const save = async (into: Store): Promise<void> => {
    for (const chat of chats) await into.chats.touch(chat, chat);
    for (const place of places.values()) await into.directory.add(place.platform, [place]);
  };
  return [
    { text: `${counted(chats.length, 'chat')} to carry on in, and ${counted(places.size, 'target')} to send to`, save },
  ];
}

/** Later versions keep these in the database, and the file only as a mirror. */
async function routes(hermes: Home, query: Query): Promise<Map<string, JsonObject>> {
  const mirror = await readJsonFile(join(hermes.root, 'sessions', 'sessions.json')).catch(() => undefined);
  const found = new Map(Object.entries(asObject(mirror)).map(([key, entry]) => [key, asObject(entry)]));
  if (query("SELECT 1 FROM sqlite_master WHERE name = 'gateway_routing'").length === 0) return found;
  for (const row of query<JsonObject>('SELECT session_key, entry_json FROM gateway_routing ORDER BY updated_at')) {
    found.set(idText(row.session_key), asObject(parseJson(idText(row.entry_json))));
  }
  return found;
}

function readChat(key: string, entry: JsonObject, query: Query): PastChat[] {
  const origin = asObject(entry.origin);
  const [platform, chatId] = [idText(origin.platform), idText(origin.chat_id)];
  if (!isPlatformName(platform) || !chatId || !entry.session_id) return [];
  // The entry's own times name no zone, and may have been written in another.
  const [session] = query<JsonObject>('SELECT started_at FROM sessions WHERE id = ?', idText(entry.session_id));
  const startedAt = instantOf(session?.started_at);
  const createdAt = startedAt ?? instantOf(entry.created_at) ?? 0;
  const chat = {
    sessionKey: sessionKeyOf(key, platform === 'slack' ? idText(origin.scope_id) : ''),
    platform,
    chatType: chatTypeOf(origin.chat_type),
    chatId,
    threadId: idText(origin.thread_id),
    chatName: nameOf(origin.chat_name),
    userId: idText(origin.user_id),
    userName: nameOf(origin.user_name),
  };
  const updatedAt = startedAt ?? instantOf(entry.updated_at) ?? createdAt;
  return [{ ...chat, conversationId: conversationIdOf(entry.session_id), createdAt, updatedAt }];
}

/** A profile's name stands where `main` does here, and earlier versions leave out Slack's workspace. */
function sessionKeyOf(key: string, workspace: string): string {
  const [, , platform, type, ...place] = key.split(':');
  return ['agent:main', platform, type, ...(workspace && place[0] !== workspace ? [workspace] : []), ...place].join(
    ':',
  );
}

function placeOf({ platform, chatId, threadId, chatType, chatName, userName }: PastChat): Executor {
  return { platform, chatId, threadId, type: chatType, name: chatName || (chatType === 'dm' ? userName : '') };
}

async function channels(hermes: Home): Promise<Executor[]> {
  const directory = await readJsonFile(join(hermes.root, 'channel_directory.json')).catch(() => undefined);
  return PLATFORM_NAMES.flatMap((platform) =>
    [asObject(asObject(directory).platforms)[platform]].flat().flatMap((entry): Executor[] => {
      const { id, name, type, guild } = asObject(entry);
      const [chatId, threadId] = idText(id).split(':');
      return chatId
        ? [{ platform, chatId, threadId, type: chatTypeOf(type), name: nameOf(name), server: nameOf(guild) }]
        : [];
    }),
  );
}

function chatTypeOf(type: Json | undefined): ChatType {
  return type === 'dm' || type === 'channel' || type === 'thread' ? type : 'group';
}

function nameOf(value: Json | undefined): string {
  return oneLine(idText(value), 100);
}

/** Hermes has moved the folder, and reads both. */
const FOLDERS = ['pairing', 'platforms/pairing'];

/** Approved users only: a pending code would expire within the hour. */
export async function pairingParts(hermes: Home, store: Store | undefined): Promise<Part[]> {
  const found = new Map<string, Pairing>();
  const notes: Part[] = [];
  for (const folder of FOLDERS.map((name) => join(hermes.root, name))) {
    for (const name of (await readdir(folder).catch(() => [])).sort()) {
      const [, platform] = /^(.+)-approved\.json$/.exec(name) ?? [];
      const users = platform ? Object.entries(asObject(await readJsonFile(join(folder, name)))) : [];
      if (!platform || users.length === 0) continue;
      if (!isPlatformName(platform)) {
        notes.push({ text: `pairings on ${platform} are not brought: postern has no such platform` });
        continue;
      }
      for (const [userId, details] of users) {
        if (await store?.pairings.has(platform, userId)) continue;
        const { user_name, approved_at } = asObject(details);
        const approvedAt = instantOf(approved_at) ?? Date.now();
        found.set(`${platform}:${userId}`, { platform, userId, userName: oneLine(idText(user_name), 100), approvedAt });
      }
    }
  }
  if (found.size === 0) return notes;
  const people = [...found].map(([who, { userName }]) => (userName ? `${who} (${userName})` : who));
  const save = async (into: Store): Promise<void> => {
    for (const pairing of found.values()) await into.pairings.add(pairing);
  };
  return [{ text: `${counted(found.size, 'pairing')}, as guests: ${people.join(', ')}`, save }, ...notes];
}
