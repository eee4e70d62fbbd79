import { existsSync } from 'node:fs';
import type { Home } from '../../../lib/home.js';
import { newId } from '../../../lib/ids.js';
import {
  asNumber,
  asObject,
  asText,
  type Json,
  type JsonObject,
  mapStrings,
  parseJsonExactly,
  stringifyJson,
} from '../../../lib/json.js';
import type { Redactor } from '../../../lib/runtime.js';
import { counted, oneLine, printable } from '../../../lib/text.js';
import type { PastConversation } from '../../../store/conversations.js';
import { type Query, readForeignDatabase } from '../../../store/foreign.js';
import type { Store } from '../../../store/index.js';
import { type Content, contentText, errorResult } from '../../../types/content.js';
import type { CallPart, Message, ReplyPart } from '../../../types/model.js';
import { chatParts, conversationIdOf } from './chats.js';
import { idText, instantOf, type Part } from './part.js';

/** Hermes puts its own summary among the messages that it keeps. */
const SUMMARY = 'The earlier messages are summarised in those that follow.';

/** Columns are read by `*`, since each version of Hermes has others. */
export async function conversationParts(hermes: Home, store: Store | undefined, redactor: Redactor): Promise<Part[]> {
  if (!existsSync(hermes.storeFile)) return [];
  return readForeignDatabase(hermes.storeFile, async (query) => {
    const sessions = query<JsonObject>(
      'SELECT * FROM sessions WHERE id IN (SELECT session_id FROM messages) ORDER BY started_at',
    );
    const lacking: JsonObject[] = [];
    for (const session of sessions)
      if (!(await store?.imports.has(conversationIdOf(session.id)))) lacking.push(session);
    const save = (into: Store): Promise<void> =>
      readForeignDatabase(hermes.storeFile, async (again) => {
        for (const session of lacking) await into.imports.add(readConversation(again, session, redactor));
      });
    const parts = lacking.length > 0 ? [{ text: counted(lacking.length, 'conversation'), save }] : [];
    return [...parts, ...(await chatParts(hermes, query, store))];
  });
}

function readConversation(query: Query, session: JsonObject, redactor: Redactor): PastConversation {
  const createdAt = instantOf(session.started_at) ?? 0;
  // As bytes, since content with parts begins with a NUL, at which a driver may end the text.
  const rows = query<MessageRow>(
    'SELECT *, CAST(content AS BLOB) AS bytes FROM messages WHERE session_id = ? ORDER BY id',
    idText(session.id),
  );
  // A row that is neither active nor compacted was taken back with /undo.
  const summarised = readMessages(
    rows.filter((row) => row.active === 0 && row.compacted === 1),
    redactor,
  );
  const messages = [
    ...summarised,
    ...readMessages(
      rows.filter((row) => row.active !== 0),
      redactor,
    ),
  ];
  const [opening = ''] = messages.flatMap(({ message }) =>
    message.role === 'user' ? contentText(message.content) : [],
  );
  const tokens = (column: string): number => Math.floor(asNumber(session[column]) ?? 0);
  return {
    id: conversationIdOf(session.id),
    principal: principalOf(session),
    workspace: asText(session.cwd) ?? '',
    title: oneLine(printable(redactor.redact(asText(session.title) ?? opening)), 60),
    createdAt,
    updatedAt: Math.max(createdAt, messages.at(-1)?.createdAt ?? 0),
    inputTokens: tokens('input_tokens') + tokens('cache_read_tokens') + tokens('cache_write_tokens'),
    outputTokens: tokens('output_tokens'),
    cachedTokens: tokens('cache_read_tokens'),
    summary: summarised.length > 0 ? SUMMARY : null,
    summarised: summarised.length,
    messages,
  };
}

function principalOf({ source, user_id }: JsonObject): string {
  if (source === 'cron') return 'job:hermes';
  return source === 'cli' || source === 'tui' ? 'owner' : `${idText(source)}:${idText(user_id)}`;
}

export interface MessageRow {
  readonly role: string;
  readonly bytes: Uint8Array | null;
  readonly timestamp: Json;
  readonly tool_calls?: Json;
  readonly tool_call_id?: Json;
  readonly active?: number;
  readonly compacted?: number;
}

/** `theirId` is what Hermes' result refers to. Ours is new, since providers reuse ids and refuse each other's. */
type OpenCall = { theirId: string; part: CallPart };

const PARTS_PREFIX = '\0json:';
const NO_RESULT = errorResult('No result was recorded for this call. Its outcome is unknown.');

/** A history that any provider takes: each call is followed by exactly one result, and no message is empty. */
export function readMessages(rows: readonly MessageRow[], redactor: Redactor): PastConversation['messages'] {
  const read: { message: Message; createdAt: number }[] = [];
  let open: OpenCall[] = [];
  let createdAt = 0;
  const add = (message: Message): void => void read.push({ message, createdAt });
  const closeCalls = (): void => {
    for (const { part } of open.splice(0)) add({ role: 'tool', callId: part.id, name: part.name, result: NO_RESULT });
  };
  for (const row of rows) {
    const content = contentOf(row, redactor);
    if (row.role === 'user' || row.role === 'assistant') closeCalls();
    createdAt = instantOf(row.timestamp) ?? createdAt;
    if (row.role === 'user' && content.length > 0) add({ role: 'user', content });
    if (row.role === 'assistant') {
      open = callsOf(row, redactor);
      const texts: ReplyPart[] = content.filter((block) => block.type === 'text');
      const parts = [...texts, ...open.map(({ part }) => part)];
      if (parts.length > 0) add({ role: 'assistant', parts });
    }
    const call = row.role === 'tool' && open.find(({ theirId }) => theirId === idText(row.tool_call_id));
    if (!call) continue;
    open = open.filter((other) => other !== call);
    // With a `server`, the result is marked to the model as data.
    add({ role: 'tool', callId: call.part.id, name: call.part.name, result: { content }, server: 'hermes' });
  }
  closeCalls();
  return read;
}

function contentOf({ bytes }: MessageRow, redactor: Redactor): Content[] {
  const text = Buffer.from(bytes ?? []).toString();
  const parts = text.startsWith(PARTS_PREFIX) ? parseJsonExactly(text.slice(PARTS_PREFIX.length)) : text;
  return [parts].flat().flatMap((part): Content[] => {
    const { text: inner, image_url, type } = asObject(part);
    const url = asText(asObject(image_url).url ?? image_url);
    const [head, mimeType] = /^data:(image\/[\w.+-]+);base64,/.exec(url ?? '') ?? [];
    if (url && head && mimeType) return [{ type: 'image', mimeType, data: url.slice(head.length) }];
    if (url) return [{ type: 'resource_link', uri: redactor.redact(url) }];
    const words = typeof part === 'string' ? part : (inner ?? (type ? `[${idText(type)}]` : stringifyJson(part)));
    return typeof words === 'string' && words.trim() ? [{ type: 'text', text: redactor.redact(words) }] : [];
  });
}

function callsOf(row: MessageRow, redactor: Redactor): OpenCall[] {
  const calls = parseJsonExactly(idText(row.tool_calls));
  return (Array.isArray(calls) ? calls : []).map(asObject).map((call) => {
    const { name, arguments: given } = asObject(call.function ?? call);
    const args = mapStrings(asObject(typeof given === 'string' ? parseJsonExactly(given) : given), redactor.redact);
    const id = `call_${newId()}`;
    return {
      theirId: idText(call.id ?? call.call_id),
      part: { type: 'call', id, name: asText(name) ?? 'unknown', arguments: stringifyJson(args) },
    };
  });
}
