// One client of the bridge, and the chats in its scope.

import type { Host } from '../../../host.js';
import { PosternError } from '../../../lib/errors.js';
import { type JsonObject, mapStrings } from '../../../lib/json.js';
import { oneLine } from '../../../lib/text.js';
import { stripHidden } from '../../../policy/text/hidden.js';
import type { ChatAddress } from '../../../store/events.js';
import type { Chat } from '../../../store/messaging/chats.js';
import { newTurn } from '../../../types/origins.js';
import { type Destination, targetOf } from '../../../types/sending.js';
import type { CallContext } from '../../../types/tools.js';
import type { Client } from '../service.js';

export type BridgeHost = Pick<
  Host,
  | 'clock'
  | 'config'
  | 'engine'
  | 'exactRedactor'
  | 'home'
  | 'knownPaths'
  | 'log'
  | 'redactor'
  | 'sender'
  | 'store'
  | 'toolbox'
  | 'workspace'
>;

export interface BridgeClient extends Client {
  readonly host: BridgeHost;
  /** The folders that files may be sent from. */
  readonly attachFrom: readonly string[];
}

/** A bridge client reads what other people wrote, so no standing grant counts for it. */
export function callContext({ host, principal, conversationId }: BridgeClient, signal: AbortSignal): CallContext {
  const turn = newTurn();
  turn.origins.suspicious = true;
  return { principal, conversationId, turn, callId: turn.id, workspace: host.workspace, signal, emit: () => {} };
}

/** Scope goes by session key or target, and never by a name, which anyone in a chat can choose. */
export function isInScope({ may }: BridgeClient, chat: ChatAddress): boolean {
  return may.conversation(chat.sessionKey, targetOf(chat));
}

export async function chatsInScope(client: BridgeClient): Promise<Chat[]> {
  return (await client.host.store.chats.list()).filter((chat) => isInScope(client, chat));
}

export async function findChat(client: BridgeClient, sessionKey: string): Promise<Chat | undefined> {
  const chat = await client.host.store.chats.get(sessionKey);
  return chat && isInScope(client, chat) ? chat : undefined;
}

/** A chat that is out of scope gives the same error as one that does not exist. */
export async function requireChat(client: BridgeClient, sessionKey: string): Promise<Chat> {
  const chat = await findChat(client, sessionKey);
  if (chat) return chat;
  throw new PosternError('not_found', `Conversation not found: ${oneLine(sessionKey, 200)}`);
}

export function isOnPlatform({ platform }: Pick<Destination, 'platform'>, wanted = ''): boolean {
  return wanted === '' || platform === wanted.toLowerCase();
}

export function cleanText({ host }: BridgeClient, text: string): string {
  return host.redactor.redact(stripHidden(text));
}

/** The first `length` characters. It is redacted before it is cut, since half a secret would not be recognised. */
export function excerpt(client: BridgeClient, text: string, length: number): string {
  const clean = cleanText(client, text);
  return clean.length <= length ? clean : [...clean.slice(0, length * 2)].slice(0, length).join('');
}

/** For resource lists and notifications, which are no tool's result. */
export function cleanJson(client: BridgeClient, value: JsonObject): JsonObject {
  return mapStrings(value, (text, field) => (field ? cleanText(client, text) : text)) as JsonObject;
}
