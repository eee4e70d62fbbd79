// How a definition differs from its pin, as lines for a person to read.
import { structuredPatch } from 'diff';
import { isJsonObject, type Json, type JsonObject, stringifyJson } from '../../lib/json.js';
import { visible } from '../../lib/text.js';
import type { ReviewState } from '../types.js';

/** Past this many changed lines both versions are shown whole, since finding the least difference takes quadratic time. */
const MAX_EDITS = 2_000;

/** Lines that start with `+`, `-` or a space, with hidden characters spelt out. */
export function differenceFromPin(definition: JsonObject, { change, pinned }: ReviewState): string[] {
  return differenceOf(change === 'changed' && pinned ? outline(pinned) : [], outline(definition));
}

function differenceOf(before: readonly string[], after: readonly string[]): string[] {
  const text = (lines: readonly string[]): string => lines.map((line) => `${line}\n`).join('');
  const patch = structuredPatch('', '', text(before), text(after), '', '', { context: 3, maxEditLength: MAX_EDITS });
  if (!patch) return [...before.map((line) => `-${line}`), ...after.map((line) => `+${line}`)];
  return patch.hunks.flatMap((hunk, index) => (index === 0 ? hunk.lines : [' ...', ...hunk.lines]));
}

/** Each value on a line with its whole path, so that a changed line can be understood without its neighbours. */
function outline(value: Json | undefined, path = ''): string[] {
  const entries = isJsonObject(value) ? Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)) : [];
  if (entries.length > 0) return entries.flatMap(([key, inner]) => outline(inner, childPath(path, key)));
  if (Array.isArray(value) && value.some(isJsonObject)) {
    return value.flatMap((inner, index) => outline(inner, `${path}[${index}]`));
  }
  if (typeof value !== 'string' || !value.includes('\n')) return [visible(`${path}: ${stringifyJson(value)}`)];
  return [`${path}:`, ...value.split('\n').map((line) => `  | ${line}`)].map(visible);
}

function childPath(path: string, key: string): string {
  if (!/^[\w$-]+$/.test(key)) return `${path}[${stringifyJson(key)}]`;
  return path ? `${path}.${key}` : key;
}
