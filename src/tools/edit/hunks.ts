import { ambiguous, findLines, fitLines, type Match, noMatch } from './matching.js';
import type { Hunk } from './v4a.js';

/** Applies hunks in the order of the file. Context lines stay as the file has them. */
export function applyHunks(name: string, text: string, hunks: readonly Hunk[]): string {
  const lines = text === '' ? [] : text.replace(/\n$/, '').split('\n');
  const pieces: string[][] = [];
  let next = 0;
  for (const [index, hunk] of hunks.entries()) {
    const match = place(`Hunk ${index + 1} of ${name}`, lines, hunk, next);
    const side = (without: string): string[] =>
      hunk.lines.filter(({ sign }) => sign !== without).map((line) => line.text);
    const [quoted, end] = [side('+'), match.start + side('+').length];
    const fitted = fitLines(side('-'), quoted, lines.slice(match.start, end), match);
    pieces.push(lines.slice(next, match.start));
    next = match.start;
    let at = 0;
    for (const { sign } of hunk.lines) {
      if (sign === '+') pieces.push(fitted.slice(at, ++at));
      else if (sign === '-') next++;
      else {
        pieces.push(lines.slice(next, ++next));
        at++;
      }
    }
  }
  const result = [...pieces, lines.slice(next)].flat();
  return result.join('\n') + (result.length > 0 && (text === '' || text.endsWith('\n')) ? '\n' : '');
}

function place(what: string, lines: readonly string[], hunk: Hunk, earliest: number): Match {
  const wanted = hunk.lines.filter((line) => line.sign !== '+').map((line) => line.text);
  const anchor = findAnchor(lines, hunk.anchors, earliest);
  if (wanted.length === 0) {
    if (anchor === undefined && hunk.anchors.length > 0) throw noMatch(`The @@ line of ${what}`, lines, hunk.anchors);
    return { start: anchor === undefined || hunk.atEnd ? lines.length : anchor + 1, reindent: (line) => line };
  }
  if (hunk.atEnd) {
    const [last] = findLines(lines, wanted, Math.max(earliest, lines.length - wanted.length));
    if (last) return last;
  }
  const [anchored] = anchor === undefined ? [] : findLines(lines, wanted, anchor);
  if (anchored) return anchored;
  const matches = findLines(lines, wanted, earliest);
  if (!matches[0]) throw noMatch(what, lines, wanted);
  if (matches.length === 1) return matches[0];
  const starts = matches.map((match) => match.start);
  throw ambiguous(what, starts, 'Add context lines, or name an earlier line after @@.');
}

/** The line of the last anchor. Each is looked for as a whole line, then as a part of one. */
function findAnchor(lines: readonly string[], anchors: readonly string[], earliest: number): number | undefined {
  let found: number | undefined;
  for (const anchor of anchors) {
    const from = found === undefined ? earliest : found + 1;
    const whole = lines.findIndex((line, index) => index >= from && line.trim() === anchor);
    found = whole >= 0 ? whole : lines.findIndex((line, index) => index >= from && line.includes(anchor));
    if (found < 0) return undefined;
  }
  return found;
}
