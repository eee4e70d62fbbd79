// What another client allowed of one server, and the same in postern's settings. Where they differ, postern is stricter.

import type { JsonObject } from '../lib/json.js';
import { matchesGlob } from '../lib/text.js';

/** `off` is for the whole server, as is `ask-writes`. `left` is a setting with no counterpart, which is only named. */
export type Effect = 'off' | 'deny' | 'ask' | 'ask-writes' | 'allow' | 'left';

export interface Rule {
  readonly effect: Effect;
  /** A glob on the server's own names for its tools. */
  readonly tool: string;
  /** The setting that says so. */
  readonly key: string;
}

/** Rules of which the last that matches wins. One list never lifts what another forbids. */
export interface RuleList {
  readonly rules: readonly Rule[];
  /** Absent for the file that is being imported. */
  readonly file?: string;
}

interface Filter {
  include?: string[];
  exclude: string[];
  ask: string[];
}

/** The globs on a tool's own name for which `glob` matches `prefix` and that name. */
export function afterPrefix(glob: string, prefix: string): string[] {
  const andPastStar = (rest: string): string[] => (/^\*./.test(rest) ? [rest, rest.slice(1)] : [rest]);
  let rests = [glob.replace(/\*+/g, '*')];
  for (const character of prefix) {
    const next = rests.flatMap(andPastStar).flatMap((rest) => {
      if (rest[0] === '*') return [rest];
      return rest[0] === character || rest[0] === '?' ? [rest.slice(1)] : [];
    });
    rests = unique(next);
  }
  return rests.includes('*') ? ['*'] : rests.filter(Boolean);
}

/** The fields of an entry that keep the rules, and notes that say where each came from and what was left. */
export function applyRules(lists: readonly RuleList[]): { fields: JsonObject; notes: string[]; left: string[] } {
  const keysOf = (...effects: Effect[]): string[] =>
    unique(
      lists.flatMap(({ rules, file }) =>
        rules.filter(({ effect }) => effects.includes(effect)).map(({ key }) => (file ? `${key} in ${file}` : key)),
      ),
    );
  const filters = lists.map(({ rules }) => fold(rules));
  const exclude = unique(filters.flatMap((filter) => filter.exclude));
  const ask = unique(filters.flatMap((filter) => filter.ask));
  const listed = filters.map((filter) => filter.include).reduce(intersect, undefined);
  // The other clients let an exclusion win, and postern lets `include` win, so what might be excluded leaves that.
  const include = listed?.filter((tool) => !exclude.some((other) => mayOverlap(tool, other)));
  const lost =
    listed?.filter((tool) => !include?.includes(tool) && !exclude.some((other) => covers(other, tool))) ?? [];
  const tools = {
    ...(include ? { include } : exclude.length > 0 && { exclude }),
    ...(ask.length > 0 && { ask: ask.includes('*') ? ['*'] : ask }),
  };
  const [off, writes] = [keysOf('off'), keysOf('ask-writes')];
  const notes = [
    off.length > 0 && `switched off by ${off.join(', ')}`,
    ('include' in tools || 'exclude' in tools) && `its tools are limited by ${keysOf('deny').join(', ')}`,
    ask.length > 0 && `tools ask first because of ${keysOf('ask').join(', ')}`,
    writes.length > 0 && `it is untrusted, so that tools which write ask first, because of ${writes.join(', ')}`,
    lost.length > 0 && `${lost.join(', ')} stays off, since tools.include cannot hold an exception`,
  ];
  return {
    fields: {
      ...(off.length > 0 && { enabled: false }),
      ...(writes.length > 0 && { trust: 'untrusted' }),
      ...(Object.keys(tools).length > 0 && { tools }),
    },
    notes: notes.filter((note) => typeof note === 'string'),
    left: keysOf('left'),
  };
}

function fold(rules: readonly Rule[]): Filter {
  const filter: Filter = { exclude: [], ask: [] };
  for (const { effect, tool } of rules) {
    if (effect !== 'deny' && effect !== 'ask' && effect !== 'allow') continue;
    const others = (list: string[]): string[] => list.filter((earlier) => !covers(tool, earlier));
    filter.exclude = others(filter.exclude);
    filter.ask = others(filter.ask);
    if (tool === '*') filter.include = effect === 'deny' ? [] : undefined;
    else if (effect === 'deny') filter.exclude.push(tool);
    else filter.include?.push(tool);
    if (effect === 'ask') filter.ask.push(tool);
  }
  return filter;
}

function intersect(first: string[] | undefined, second: string[] | undefined): string[] | undefined {
  if (!first || !second) return first ?? second;
  const within = (tools: string[], globs: string[]): string[] =>
    tools.filter((tool) => globs.some((glob) => covers(glob, tool)));
  return unique([...within(first, second), ...within(second, first)]);
}

/** Whether every tool that `other` means is one that `glob` means. In doubt, no. */
function covers(glob: string, other: string): boolean {
  return glob === other || (!(isGlob(other) && /[?[]/.test(glob)) && matchesGlob(glob, other));
}

/** In doubt, yes. */
function mayOverlap(first: string, second: string): boolean {
  if (!isGlob(first) || !isGlob(second)) return covers(first, second) || covers(second, first);
  const [one = '', two = ''] = [first, second].map((glob) => glob.replace(/[*?[].*/s, ''));
  return one.startsWith(two) || two.startsWith(one);
}

function isGlob(tool: string): boolean {
  return /[*?[]/.test(tool);
}

function unique(items: readonly string[]): string[] {
  return [...new Set(items)];
}
