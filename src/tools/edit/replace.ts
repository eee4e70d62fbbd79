import { PosternError } from '../../lib/errors.js';
import { MAX_EDIT_BYTES } from './draft.js';
import { ambiguous, findLines, fitLines, noMatch } from './matching.js';

export type Replacement = { from: string; to: string; all: boolean };

const ADVICE = 'Add surrounding lines to old_string, or set replace_all.';

/** Replaces the exact text where it is there, and otherwise whole lines that differ from it only in spacing. */
export function replaceText(name: string, text: string, { from, to, all }: Replacement): string {
  const what = `old_string in ${name}`;
  if (!text.includes(from)) return replaceLines(what, text, { from, to, all });
  if (!all && text.includes(from, text.indexOf(from) + 1)) throw ambiguous(what, linesOf(text, from), ADVICE);
  const parts = text.split(from);
  if (parts.length === 2 && to.trim().includes('\n') && isUnderIndented(from, parts)) {
    return replaceLines(what, text, { from, to, all });
  }
  requireRoom(parts.length - 1, to);
  return parts.join(to);
}

/** A line that is quoted with too little indentation is there exactly, but the lines added to it need shifting. */
function isUnderIndented(from: string, [before = '', after = '']: readonly string[]): boolean {
  const isOneLine = /^[ \t]+\S.*\n?$/.test(from) && (from.endsWith('\n') || /^(?:\n|$)/.test(after));
  return isOneLine && /^[ \t]+$/.test(before.slice(before.lastIndexOf('\n') + 1));
}

function requireRoom(count: number, to: string): void {
  if (count * to.length > MAX_EDIT_BYTES) throw new PosternError('too_big', 'The file would pass 10 MB. Use terminal.');
}

/** The line indexes of the first few occurrences. */
function linesOf(text: string, part: string): number[] {
  const starts: number[] = [];
  for (let at = text.indexOf(part); at >= 0 && starts.length <= 10; at = text.indexOf(part, at + 1)) {
    starts.push(text.slice(0, at).split('\n').length - 1);
  }
  return starts;
}

function replaceLines(what: string, text: string, { from, to, all }: Replacement): string {
  const lines = text.split('\n');
  const wanted = from.split(/\r?\n/);
  const fresh = to.split(/\r?\n/);
  // A final line break closes the last line; it does not ask for an empty line after it.
  if (wanted.at(-1) === '') {
    wanted.pop();
    if (fresh.at(-1) === '') fresh.pop();
  }
  const matches = from.trim() === '' ? [] : findLines(lines, wanted);
  if (matches.length === 0) throw noMatch(what, lines, wanted);
  if (matches.length > 1 && !all)
    throw ambiguous(
      what,
      matches.map((match) => match.start),
      ADVICE,
    );
  requireRoom(matches.length, to);

  const pieces: string[][] = [];
  let next = 0;
  for (const match of matches) {
    const { start } = match;
    if (start < next) continue;
    pieces.push(lines.slice(next, start), fitLines(fresh, wanted, lines.slice(start, start + wanted.length), match));
    next = start + wanted.length;
  }
  return [...pieces, lines.slice(next)].flat().join('\n');
}
