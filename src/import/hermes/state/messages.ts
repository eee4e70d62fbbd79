import { newId } from '../../../lib/ids.js';
import { asObject, asText, type Json, mapStrings, parseJsonExactly, stringifyJson } from '../../../lib/json.js';
import type { Redactor } from '../../../lib/runtime.js';
import type { PastConversation } from '../../../store/adoption.js';
import { type Content, errorResult } from '../../../types/content.js';
import type { CallPart, Message, ReplyPart } from '../../../types/model.js';
import { idText, instantOf } from './part.js';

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
