import type { JSONRPCMessage } from '@modelcontextprotocol/client';
import { isJsonObject, type Json, type JsonObject, parseJson } from '../../../core/json.js';
import { withExactDigits } from './digits.js';
import type { Listener } from './link.js';

const MESSAGE_START = /\{\s*"(?:jsonrpc|id|result|error)"/g;
const MAX_STARTS_TRIED = 4;
const INTERNAL_ERROR = -32603;

/** The messages on one line of a server's output, and the text that was not one. */
export function readLine(line: string): { messages: JSONRPCMessage[]; noise: string } {
  const messages = readMessages(line);
  if (messages.length > 0) return { messages, noise: '' };
  if (!line.includes('{')) return { messages, noise: line };
  // Text printed without a newline ends up in front of the next reply. A request found there is more likely
  // a server's debug print of ours, so only replies are taken.
  let tried = 0;
  for (const { index } of line.matchAll(MESSAGE_START)) {
    const [reply] = readMessages(line.slice(index));
    if (reply && !('method' in reply)) return { messages: [reply], noise: line.slice(0, index) };
    if (++tried === MAX_STARTS_TRIED) break;
  }
  return { messages: [], noise: line };
}

/** One message or a batch, in the strict form that the SDK insists on. */
export function readMessages(text: string): JSONRPCMessage[] {
  if (!/^\s*[{[]/.test(text)) return [];
  const value = withExactDigits(parseJson(text.trimStart()), text);
  return (Array.isArray(value) ? value : [value]).flatMap((item) => (tidy(item) as JSONRPCMessage | undefined) ?? []);
}

/** Servers send `error: null` beside a result, `params: null` and keys of their own. */
function tidy(value: Json | undefined): JsonObject | undefined {
  if (!isJsonObject(value)) return undefined;
  const { id, method, params, result, error } = value;
  const hasId = typeof id === 'string' || Number.isSafeInteger(id);
  if (typeof method === 'string') {
    if (value.jsonrpc === undefined) return undefined;
    return { jsonrpc: '2.0', ...(hasId && { id }), method, ...(isJsonObject(params) && { params: tidyMeta(params) }) };
  }
  if (!hasId) return undefined;
  if (error !== undefined && error !== null) {
    const { code, message, data } = isJsonObject(error) ? error : ({ message: error } as JsonObject);
    const text = typeof message === 'string' ? message : 'no message';
    return {
      jsonrpc: '2.0',
      id,
      error: { code: Number.isSafeInteger(code) ? code : INTERNAL_ERROR, message: text, data },
    };
  }
  if (result === undefined) return undefined;
  if (result === null || isJsonObject(result)) return { jsonrpc: '2.0', id, result: tidyMeta(result ?? {}) };
  return { jsonrpc: '2.0', id, error: { code: INTERNAL_ERROR, message: 'the result is not a JSON object' } };
}

function tidyMeta(object: JsonObject): JsonObject {
  const { _meta, ...rest } = object;
  return _meta === undefined || isJsonObject(_meta) ? object : rest;
}

const ID_FIRST = /^[^{]*\{\s*(?:"jsonrpc"\s*:\s*"2\.0"\s*,\s*)?"id"\s*:\s*"?(\d+)/;
const ID_LAST = /"id"\s*:\s*"?(\d+)"?\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$/;
const IS_REPLY = /^[^{]*\{[^{]*"(?:result|error)"\s*:/;

/** Tells the listener which request a message that was too large answers, judging by its two ends. */
export function reportOversize(listener: Listener | undefined, head: string, tail = ''): void {
  if (!IS_REPLY.test(head)) return;
  const id = ID_FIRST.exec(head)?.[1] ?? ID_LAST.exec(tail)?.[1];
  listener?.onOversize(id === undefined ? undefined : Number(id));
}
