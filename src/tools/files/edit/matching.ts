import { PosternError } from '../../../lib/errors.js';
import { plainForm } from '../view.js';
import { origins } from './stored-text.js';

/** Where some lines were found, and how to indent new lines so that they suit that place. */
export type Match = { start: number; reindent(line: string): string };

/** From strict to lenient: models lose trailing space, indentation and typographic marks when they quote. */
const READINGS: readonly ((line: string) => string)[] = [
  (line) => (line.endsWith('\r') ? line.slice(0, -1) : line),
  (line) => line.trimEnd(),
  (line) => line.trim(),
  (line) => plainForm(line).trim(),
];

const MAX_MATCHED_LINES = 200_000;

/** Every place from line `from` on where `wanted` stands, by the strictest reading that finds any. */
export function findLines(lines: readonly string[], wanted: readonly string[], from = 0): Match[] {
  for (const reading of READINGS) {
    const lengths = agreements(lines.slice(from).map(reading), wanted.map(reading));
    const starts = lengths.flatMap((length, end) => (length === wanted.length ? [from + end + 1 - length] : []));
    if (starts.length > 1 && starts.length * wanted.length > MAX_MATCHED_LINES) {
      throw ambiguous('The text', starts, 'Quote it exactly, with more around it.');
    }
    const matches = starts.flatMap((start) => {
      const reindent = reindenter(wanted, lines.slice(start, start + wanted.length));
      return reindent ? [{ start, reindent }] : [];
    });
    if (matches.length > 0) return matches;
  }
  return [];
}

/** For each line, how many leading lines of `want` end there. Knuth-Morris-Pratt, so repetitive files cost no more. */
function agreements(have: readonly string[], want: readonly string[]): number[] {
  const fallback = [0];
  let length = 0;
  const advance = (line: string): number => {
    while (length > 0 && line !== want[length]) length = fallback[length - 1] ?? 0;
    return line === want[length] ? ++length : length;
  };
  for (const line of want.slice(1)) fallback.push(advance(line));
  length = 0;
  return have.map(advance);
}

function indentOf(line: string): string {
  return /^[ \t]*/.exec(line)?.[0] ?? '';
}

/** Undefined where the two are nested differently, since they are then not the same code. */
function reindenter(quoted: readonly string[], actual: readonly string[]): Match['reindent'] | undefined {
  const indents = new Map<string, string>();
  for (const [index, line] of quoted.entries()) {
    if (line.trim() === '') continue;
    const real = indentOf(actual[index] ?? '');
    if ((indents.get(indentOf(line)) ?? real) !== real) return undefined;
    indents.set(indentOf(line), real);
  }
  if (new Set(indents.values()).size < indents.size) return undefined;
  if ([...indents].every(([from, to]) => from === to)) return (line) => line;
  const pairs = [...indents].sort(([a], [b]) => a.length - b.length);
  return (line) => {
    const indent = indentOf(line);
    return line.trim() === '' ? line : (indents.get(indent) ?? shifted(indent, pairs)) + line.slice(indent.length);
  };
}

/** An indentation that no quoted line has, moved as theirs are. `pairs` are theirs and the file's, shallowest first. */
function shifted(indent: string, pairs: readonly [string, string][]): string {
  const [[from, to] = ['', ''], second] = pairs;
  const spacesToTabs = /^ +$/.test(from) && /^\t+$/.test(to);
  // One level as it was quoted, and as the file has it.
  const [level, real] = second
    ? [second[0].slice(from.length), second[1].slice(to.length)]
    : spacesToTabs || (/^\t+$/.test(from) && /^ +$/.test(to))
      ? [from, to]
      : ['', ''];
  const scaled = (part: string): string => {
    const length = (part.length * real.length) / level.length;
    const isUniform = level !== real && new Set(level + part).size === 1 && new Set(real).size === 1;
    if (!isUniform) return part;
    const whole = Math.floor(length);
    return real.charAt(0).repeat(whole) + part.slice(Math.ceil((whole * level.length) / real.length));
  };
  const above = pairs.findLast(([quoted]) => indent.startsWith(quoted));
  if (above) return above[1] + scaled(indent.slice(above[0].length));
  const outdent = from.startsWith(indent) ? scaled(from.slice(indent.length)) : undefined;
  if (outdent !== undefined && to.endsWith(outdent)) return to.slice(0, to.length - outdent.length);
  throw new PosternError(
    'no_match',
    'The quoted lines are indented otherwise in the file, and a new line cannot be shifted with them, so nothing was ' +
      'changed. Read that part, and give both texts with the indentation that it has.',
  );
}

/** The new lines as they go into the file. One that repeats a quoted line is the file's own, byte for byte. */
export function fitLines(fresh: string[], quoted: string[], actual: readonly string[], { reindent }: Match): string[] {
  return origins(quoted, fresh).map((from, at) => actual[from] ?? reindent(fresh[at] ?? ''));
}

export function noMatch(what: string, lines: readonly string[], wanted: readonly string[]): PosternError {
  const advice = clue(lines, wanted) ?? 'Read the file and try again.';
  return new PosternError('no_match', `${what} was not found, so nothing was changed. ${advice}`);
}

/** Says where the quoted lines part from the file. It quotes nothing, so it needs no redaction. */
function clue(lines: readonly string[], wanted: readonly string[]): string | undefined {
  if (wanted.every((line) => /^(?:\d+\||$)/.test(line))) return 'Leave out the line numbers that read_file adds.';
  const trimmed = (line: string): string => line.trim();
  const lengths = agreements(lines.map(trimmed), wanted.map(trimmed));
  const longest = lengths.reduce((most, length) => Math.max(most, length), 0);
  const first = lengths.indexOf(longest) + 2 - longest;
  if (longest === 0) return undefined;
  return longest === wanted.length
    ? `It is at line ${first}, but with other indentation, or above the hunk before it.`
    : `It agrees from line ${first}, and differs at line ${first + longest}. Read that part and try again.`;
}

export function ambiguous(what: string, starts: readonly number[], advice: string): PosternError {
  const lines = starts.slice(0, 10).map((start) => start + 1);
  const list = `${lines.join(', ')}${starts.length > lines.length ? ', ...' : ''}`;
  return new PosternError(
    'ambiguous',
    `${what} fits several places (lines ${list}), so nothing was changed. ${advice}`,
  );
}
