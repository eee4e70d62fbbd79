import { structuredPatch } from 'diff';
import { isJsonObject, type Json, type JsonObject, stringifyJson } from '../lib/json.js';
import { visible } from '../lib/text.js';
import { needsReview } from '../mcp/tools/pins.js';
import type { Inspection, McpServers, ReviewState, TextFinding } from '../mcp/types.js';

/** Past this many changed lines both versions are shown whole, since finding the least difference takes quadratic time. */
const MAX_EDITS = 2_000;

export interface ReviewItem {
  /** The server's own name for the tool; null for the server's instructions. */
  readonly tool: string | null;
  readonly change: 'changed' | 'new' | null;
  readonly withheld: boolean;
  readonly findings: readonly TextFinding[];
  /** Lines that start with `+`, `-` or a space, with hidden characters spelt out. */
  readonly difference: readonly string[];
}

export interface Review {
  readonly items: readonly ReviewItem[];
  /** Accepts exactly these items. Whatever the server has changed since awaits a review of its own. */
  accept(): Promise<void>;
}

/** Connects to a server and gathers all that differs from its pins or that a scan has flagged. */
export async function openReview(servers: McpServers, name: string, signal: AbortSignal): Promise<Review> {
  return reviewOf(await servers.examine(name, signal));
}

export function reviewOf({ instructions, tools, accept }: Inspection): Review {
  const items = [
    ...itemFor(null, { instructions: instructions.text }, instructions.reviewState),
    ...tools.flatMap(({ tool, definition, reviewState }) => itemFor(tool, definition, reviewState)),
  ];
  return { items, accept };
}

function itemFor(tool: string | null, definition: JsonObject, reviewState: ReviewState): ReviewItem[] {
  if (!needsReview(reviewState)) return [];
  const { change = null, withheld, findings, pinned } = reviewState;
  const before = change === 'changed' && pinned ? outline(pinned) : [];
  return [{ tool, change, withheld, findings, difference: differenceOf(before, outline(definition)) }];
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
