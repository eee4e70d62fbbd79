import { PosternError } from '../../../lib/errors.js';
import { ambiguous, findLines, fitLines, type Match, noMatch } from './matching.js';

export type HunkLine = { sign: ' ' | '-' | '+'; text: string };

/** `anchors` are the texts after `@@`: lines that come before the hunk, such as its class and its function. */
export type Hunk = { anchors: string[]; lines: HunkLine[]; atEnd: boolean };

export type Operation = { kind: 'add' | 'update' | 'delete'; path: string; moveTo?: string; hunks: Hunk[] };

const MAX_OPERATIONS = 200;
const MAX_HUNKS = 500;
const HEADING =
  /^\*\*\* ?(add file|update file|delete file|move file|move to|begin patch|end patch|end of file)\b:?(.*)$/i;

/** Parses the V4A format, with Codex's `*** Move to:` and Hermes' `*** Move File: A -> B`. */
export function parsePatch(patch: string): Operation[] {
  const operations: Operation[] = [];
  let open: Operation | undefined;
  const lines = patch.replace(/^\ufeff/, '').split(/\r?\n/);
  for (const [index, line] of lines.entries()) {
    const fail = (why: string): never => {
      throw new PosternError('bad_patch', `Line ${index + 1} of the patch: ${why}. Nothing was changed.`);
    };
    const [, heading, rest = ''] = HEADING.exec(line) ?? [];
    if (heading !== undefined) {
      open = readHeading(heading.toLowerCase(), rest.trim(), open, fail);
      if (open && open !== operations.at(-1)) operations.push(open);
    } else if (open) readLine(line, open, fail);
    // Outside a file's section, prose and code fences do no harm, but a change would be lost.
    else if (/^[-+@]/.test(line)) fail('a change must follow "*** Update File: PATH" or "*** Add File: PATH"');
    if (operations.length > MAX_OPERATIONS) fail(`a patch can touch at most ${MAX_OPERATIONS} files`);
  }
  if (operations.length === 0) {
    throw new PosternError(
      'bad_patch',
      'The patch names no file. Start each with a line like "*** Update File: PATH".',
    );
  }
  return operations.map(finished);
}

function readHeading(
  heading: string,
  path: string,
  open: Operation | undefined,
  fail: (why: string) => never,
): Operation | undefined {
  if (heading.endsWith(' patch')) return undefined;
  if (heading === 'end of file') {
    const hunk = open?.hunks.at(-1);
    if (hunk) hunk.atEnd = true;
    return open;
  }
  if (path === '') fail('the path is missing');
  if (heading === 'move to') {
    if (open?.kind !== 'update') return fail('"*** Move to:" must follow "*** Update File:"');
    open.moveTo = path;
    return open;
  }
  if (heading === 'move file') {
    const [from, to, extra] = path.split('->').map((part) => part.trim());
    if (!from || !to || extra !== undefined) return fail('write "*** Move File: OLD -> NEW"');
    return { kind: 'update', path: from, moveTo: to, hunks: [] };
  }
  const kind = heading === 'add file' ? 'add' : heading === 'delete file' ? 'delete' : 'update';
  return { kind, path, hunks: [] };
}

function readLine(line: string, { kind, hunks }: Operation, fail: (why: string) => never): void {
  if (kind === 'delete' || line.startsWith('\\ No newline')) return;
  let hunk = hunks.at(-1);
  if (!hunk || (line.startsWith('@@') && hunk.lines.length > 0)) {
    hunk = { anchors: [], lines: [], atEnd: false };
    if (hunks.push(hunk) > MAX_HUNKS) fail(`a file can have at most ${MAX_HUNKS} hunks`);
  }
  const sign = line[0];
  if (line.startsWith('@@')) {
    const anchor = line.replace(/^@@(?: -\d+(?:,\d+)? \+\d+(?:,\d+)? @@)?|@@$/g, '').trim();
    if (anchor) hunk.anchors.push(anchor);
  } else if (sign === undefined) hunk.lines.push({ sign: ' ', text: '' });
  else if (sign === '+' || (kind === 'update' && (sign === '-' || sign === ' '))) {
    hunk.lines.push({ sign, text: line.slice(1) });
  } else if (kind === 'add') fail('each line of a new file must start with +');
  else fail('each line of a hunk must start with a space, - or +');
}

function finished(operation: Operation): Operation {
  for (const { lines } of operation.hunks) {
    // Blank lines before the next heading are only spacing.
    while (lines.at(-1)?.sign === ' ' && lines.at(-1)?.text === '') lines.pop();
  }
  const hunks = operation.hunks.filter(({ lines }) => lines.length > 0);
  const changes = hunks.some(({ lines }) => lines.some((line) => line.sign !== ' '));
  if (operation.kind === 'update' && operation.moveTo === undefined && !changes) {
    throw new PosternError('bad_patch', `The patch has no - or + line for ${operation.path}. Nothing was changed.`);
  }
  return { ...operation, hunks };
}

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
