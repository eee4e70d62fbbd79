// Splits a server's output into lines and JSON-RPC messages, bearing with noise and small slips.
import type { JSONRPCMessage } from '@modelcontextprotocol/client';
import { isJsonObject, type Json, type JsonObject, parseJson, parseJsonExactly } from '../../../lib/json.js';
import { isExactNumber, rounded, simplest } from '../../../lib/numbers.js';
import type { Listener } from './transport.js';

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
  const value = parseJsonExactly(text.trimStart(), { nonFinite: true });
  return (Array.isArray(value) ? value : [value]).flatMap((item) => (tidy(item) as JSONRPCMessage | undefined) ?? []);
}

/** Servers send `error: null` beside a result, `params: null` and keys of their own. */
function tidy(value: Json | undefined): JsonObject | undefined {
  if (!isJsonObject(value)) return undefined;
  const { method, params, result, error } = value;
  const id = isExactNumber(value.id) ? simplest(value.id) : value.id;
  const hasId = typeof id === 'string' || Number.isSafeInteger(id);
  if (typeof method === 'string') {
    if (value.jsonrpc === undefined) return undefined;
    const read = method === 'notifications/progress' ? rounded(params) : params;
    return {
      jsonrpc: '2.0',
      ...((hasId || isExactNumber(id)) && { id }),
      method,
      ...(isJsonObject(read) && { params: tidyMeta(read) }),
    };
  }
  if (!hasId) return undefined;
  if (error !== undefined && error !== null) {
    const { code, message, data } = isJsonObject(error) ? error : ({ message: error } as JsonObject);
    const text = typeof message === 'string' ? message : 'no message';
    return {
      jsonrpc: '2.0',
      id,
      error: { code: Number.isSafeInteger(rounded(code)) ? rounded(code) : INTERNAL_ERROR, message: text, data },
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

const ID_FIRST = /^[^{]*\{\s*(?:["']jsonrpc["']\s*:\s*["']2\.0["']\s*,\s*)?["']id["']\s*:\s*["']?(\d+)/;
const ID_LAST = /"id"\s*:\s*"?(\d+)"?\s*(?:,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}\s*$/;
const IS_REPLY = /^[^{]*\{[^{]*"(?:result|error)"\s*:/;
const OPENS_MESSAGE = /^\s*\[?\s*\{[^{]*["']jsonrpc["']\s*:/;
const OPENS_REQUEST = /^[^{]*\{[^{]*["'](?:method|params)["']\s*:/;
const EDGE_CHARS = 256;

function idAtEnds(head: string, tail: string): number | undefined {
  const id = ID_FIRST.exec(head)?.[1] ?? ID_LAST.exec(tail)?.[1];
  return id === undefined ? undefined : Number(id);
}

/** Tells the listener which request a message that was too large answers, judging by its two ends. */
export function reportOversize(listener: Listener | undefined, head: string, tail = ''): void {
  if (IS_REPLY.test(head)) listener?.onUnreadable(idAtEnds(head, tail), 'too_large');
}

/** The same for text that held no message, if it is a reply or a piece of one. A server's log lines fail no call. */
export function reportBroken(listener: Listener | undefined, text: string): void {
  const [head, tail] = [text.slice(0, EDGE_CHARS), text.slice(-EDGE_CHARS)];
  if (OPENS_REQUEST.test(head)) return;
  const closesMessage = tail.includes('"jsonrpc"') && ID_LAST.test(tail);
  if (!closesMessage && !OPENS_MESSAGE.test(head) && !/^\s*\{\s*"result"\s*:/.test(head)) return;
  const id = idAtEnds(head, tail);
  // With no id, valid JSON is a log line or a complaint about a notification, unless it says that a request was unreadable.
  const isLost = (): boolean => parseJson(text) === undefined || /"code"\s*:\s*-32700/.test(head);
  if (id !== undefined || (IS_REPLY.test(head) && isLost())) listener?.onUnreadable(id, 'not_json');
}

export const MAX_MESSAGE_BYTES = 64 * 1024 * 1024;

interface LineHandlers {
  onLine(line: Buffer): void;
  /** Called as a line passes the limit, with its start, and again when it ends, with its start and end. */
  onOverflow(head: string, tail?: string): void;
}

const NEWLINE = 0x0a;
const EDGE_BYTES = 256;

/** Splits bytes into lines in linear time. A line over the limit is skipped without being kept. */
export function splitLines(handlers: LineHandlers, maxBytes = MAX_MESSAGE_BYTES): (chunk: Buffer) => void {
  let parts: Buffer[] = [];
  let size = 0;
  let skipped: { head: string; tail: Buffer } | undefined;

  const add = (part: Buffer): void => {
    size += part.length;
    parts.push(part);
    if (size <= maxBytes) return;
    const head = skipped?.head ?? Buffer.concat(parts, Math.min(size, EDGE_BYTES)).toString();
    if (skipped === undefined) handlers.onOverflow(head);
    const last = [...(skipped ? [skipped.tail] : []), ...parts.slice(-EDGE_BYTES)];
    skipped = { head, tail: Buffer.concat(last.map((bytes) => bytes.subarray(-EDGE_BYTES))).subarray(-EDGE_BYTES) };
    parts = [];
  };
  const finish = (): void => {
    const [line, overflow] = [Buffer.concat(parts), skipped];
    [parts, size, skipped] = [[], 0, undefined];
    if (overflow) handlers.onOverflow(overflow.head, overflow.tail.toString());
    else handlers.onLine(line);
  };

  return (chunk) => {
    let from = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, from)) {
      if (size === 0 && end - from <= maxBytes) handlers.onLine(chunk.subarray(from, end));
      else {
        add(chunk.subarray(from, end));
        finish();
      }
      from = end + 1;
    }
    if (from < chunk.length) add(chunk.subarray(from));
  };
}
