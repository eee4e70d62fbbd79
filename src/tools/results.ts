// Builds the tools' JSON results, within their room.
import { type JsonObject, mapStrings } from '../lib/json.js';
import type { Redactor } from '../lib/runtime.js';
import { clip } from '../lib/text.js';
import { errorResult, type ToolResult, textResult } from '../types/content.js';
import type { ExecutorContext } from './context.js';

const MAX_RESULT_CHARS = 100_000;
const MAX_LINE_CHARS = 2000;
export const LINE_CUT = ' [... line cut]';

/** Fields must be redacted already: escapes in JSON text can hide a secret from the toolbox. */
export function jsonResult(fields: JsonObject): ToolResult {
  // The toolbox strips both controls, but takes U+009B for the start of an escape sequence, and the JSON after it too.
  return (fields.error ? errorResult : textResult)(JSON.stringify(fields).replaceAll('\x9b', '\x9c'));
}

export function redactedResult(fields: JsonObject, redactor: Redactor): ToolResult {
  return jsonResult(mapStrings(fields, (text) => redactor.redact(text)) as JsonObject);
}

/** How many characters of JSON a result's main field may take, so that the toolbox need not cut it. */
export function resultRoom(context: ExecutorContext): number {
  const limit = Math.min(context.config().settings.tools.maxResultChars || MAX_RESULT_CHARS, MAX_RESULT_CHARS);
  return Math.max(limit - 1000, Math.floor(limit / 2));
}

/** The leading items that fit in `room` characters of JSON, and at least one. */
export function fitting<T>(items: readonly T[], room: number): T[] {
  let used = 0;
  const overflow = items.findIndex((item) => {
    used += JSON.stringify(item).length + 1;
    return used > room;
  });
  return items.slice(0, overflow < 0 ? items.length : Math.max(overflow, 1));
}

/** The start and the end of a text, in `room` characters of JSON, where one character can take six. */
export function excerpt(text: string, room: number): string {
  for (let keep = room; ; ) {
    const result = clip(text, keep);
    const size = JSON.stringify(result).length;
    if (size <= room || keep === 0) return result;
    keep = Math.floor((keep * room) / size);
  }
}

/** A line of bounded length, from `start`. */
export function clipped(line: string, length = MAX_LINE_CHARS, start = 0): string {
  if (line.length <= length) return line;
  const part = line.slice(start, start + length).replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, '');
  return `${start > 0 ? '[...] ' : ''}${part}${start + length < line.length ? LINE_CUT : ''}`;
}
