// A file as the text that a model is shown, and the way back: an edited text becomes bytes again with all that the
// view left out or replaced still in place, or it is refused.
import { diffArrays } from 'diff';
import { PosternError } from '../../../lib/errors.js';
import { visible } from '../../../lib/text.js';
import { ENCODING_EXAMPLES, type Encoding, formatOf, REPLACEMENT } from '../encoding.js';
import { firstUnseen, unseenRuns, withoutUnseen } from '../view.js';

export interface StoredText {
  /** Without a byte order mark, and with LF for every line end. */
  readonly text: string;
  /** False where the last line has no line end. */
  readonly isTerminated: boolean;
  readonly hasHidden: boolean;
  bytesFor(edited: string): Buffer;
}

export interface Reading {
  /** The file's name, for messages. */
  readonly name: string;
  readonly encoding: Encoding | undefined;
  /** Leaves hidden characters in the text, for an edit whose author knows of them. */
  readonly showsHidden: boolean;
}

/** `bytes` is set where encoding `real` would not give them again, or where it has a U+FFFD. */
type Line = { number: number; real: string; shown: string; ending: string; bytes?: Buffer };
/** Text to encode, or bytes to keep. */
type Piece = string | Buffer;
/** Lines `from` up to `to` of the old text gave way to `start` up to `end` of the new. */
type Block = { from: number; to: number; start: number; end: number };
type File = { name: string; encoding: Encoding; isValid: boolean; lines: Line[] };

const MAX_DIFFERENCES = 2000;
/** Mending takes some hundred bytes of memory for each character. */
const MAX_MENDED_CHARS = 500_000;
const MAX_CHARACTER_BYTES = 4;
/** A shorter stretch that two texts share may be chance, and is no home for a hidden character. */
const SURE_STRETCH = 4;

/** Undefined for binary data. */
export function openText(bytes: Buffer, { name, encoding: named, showsHidden }: Reading): StoredText | undefined {
  const format = formatOf(bytes, named);
  if (!format) return undefined;
  const { encoding, bom } = format;
  const body = bytes.subarray(bom.length);
  const decoder = encoding.pieceDecoder();
  const whole = decoder.next(body, true);
  const isExact = decoder.isValid && encoding.encode(whole).equals(body);
  const lines = linesOf(whole, isExact ? undefined : body, encoding, showsHidden);
  const file: File = { name, encoding, isValid: decoder.isValid, lines };
  return {
    text: lines.map((line) => line.shown).join('\n'),
    isTerminated: whole.endsWith('\n'),
    hasHidden: lines.some((line) => line.shown !== line.real),
    bytesFor(edited) {
      const text = bom.length > 0 && !whole.startsWith('\ufeff') ? edited.replace(/^\ufeff/, '') : edited;
      return Buffer.concat([bom, ...rebuild(file, text, !file.isValid && !named)]);
    },
  };
}

function linesOf(text: string, body: Buffer | undefined, encoding: Encoding, showsHidden: boolean): Line[] {
  const newline = encoding.encode('\n');
  let start = 0;
  return text.split('\n').map((part, index, parts) => {
    const real = part.endsWith('\r') ? part.slice(0, -1) : part;
    const ending = part.slice(real.length) + (index < parts.length - 1 ? '\n' : '');
    const line: Line = { number: index + 1, real, shown: showsHidden ? real : withoutUnseen(real), ending };
    if (!body) return line;
    let end = body.indexOf(newline, start);
    while (end > 0 && end % newline.length !== 0) end = body.indexOf(newline, end + 1);
    if (end < 0) end = body.length;
    const bytes = body.subarray(start, end - (real === part ? 0 : newline.length));
    start = end + newline.length;
    return real.includes(REPLACEMENT) || !encoding.encode(real).equals(bytes) ? { ...line, bytes } : line;
  });
}

/** For each item of `next`, its index in `old`, or -1 for a new one. */
export function origins(old: string[], next: string[]): number[] {
  const most = Math.min(old.length, next.length);
  let [head, tail] = [0, 0];
  while (head < most && old[head] === next[head]) head++;
  while (tail < most - head && old.at(-1 - tail) === next.at(-1 - tail)) tail++;
  const found = next.map((_, at) => (at < head ? at : at >= next.length - tail ? at + old.length - next.length : -1));
  if (head + tail === most) return found;
  const [before, after] = [old.slice(head, old.length - tail), next.slice(head, next.length - tail)];
  const changes = diffArrays(before, after, { maxEditLength: MAX_DIFFERENCES });
  if (!changes) {
    // So many differences in as many items are one change made all over.
    return old.length === next.length ? next.map((item, at) => (item === old[at] ? at : -1)) : found;
  }
  let [from, to] = [head, head];
  for (const { added, removed, count } of changes) {
    if (!added && !removed) for (let step = 0; step < count; step++) found[to + step] = from + step;
    if (!added) from += count;
    if (!removed) to += count;
  }
  return found;
}

function* blocksOf(found: readonly number[], oldLength: number): Generator<Block> {
  let [from, start] = [0, 0];
  for (let end = 0; end <= found.length; end++) {
    const to = found[end] ?? oldLength;
    if (to < 0) continue;
    if (to > from || end > start) yield { from, to, start, end };
    [from, start] = [to + 1, end + 1];
  }
}

function isLossy(line: Line): boolean {
  return line.bytes !== undefined || line.shown !== line.real;
}

function areTwins(one: Line, other: Line): boolean {
  const sameBytes = one.bytes && other.bytes ? one.bytes.equals(other.bytes) : one.bytes === other.bytes;
  return one.shown === other.shown && !(one.real === other.real && sameBytes);
}

/** `isUnknown` is for a file that is not valid and whose encoding nobody has named. Only its ASCII can be edited. */
function rebuild(file: File, text: string, isUnknown: boolean): Buffer[] {
  const { lines } = file;
  const parts = text.split('\n');
  // A CR before a line feed asks for CRLF, unless the file has lines that were shown with one.
  const showsCr = lines.some((line) => line.shown.endsWith('\r'));
  const asksCrlf = parts.map((part, at) => !showsCr && at < parts.length - 1 && part.endsWith('\r'));
  // A line that comes back with its hidden characters is unchanged too.
  const shownAs = new Map(lines.filter(isLossy).map((line) => [line.real, line.shown]));
  const typedLines = parts.map((part, at) => (asksCrlf[at] ? part.slice(0, -1) : part));
  const fresh = typedLines.map((part) => shownAs.get(part) ?? part);
  const found = origins(
    lines.map((line) => line.shown),
    fresh,
  );
  const blocks = [...blocksOf(found, lines.length)];
  const sources = found.map((at) => lines[at]);
  const moved = findMoved(file, blocks, fresh, sources);
  const bodies = sources.map((line, at): Piece[] => [line ? (line.bytes ?? line.real) : (typedLines[at] ?? '')]);
  const endings = sources.map((line) => line?.ending);

  for (const { from, to, start, end } of blocks) {
    const removed = lines.slice(from, to).filter((line) => !moved.has(line));
    const places = Array.from({ length: end - start }, (_, step) => start + step).filter((at) => !sources[at]);
    const added = places.map((at) => typedLines[at] ?? '');
    if (isUnknown && (removed.some((line) => line.bytes) || added.some((line) => /[^\0-\x7f]/.test(line)))) {
      throw unknownEncoding(file);
    }
    if (to - from > end - start) requireNoTwin(file, from, to);
    const mended = added.length > 0 && removed.some(isLossy) ? mend(file, removed, added) : added.map((line) => [line]);
    for (const [step, at] of places.entries()) {
      bodies[at] = mended[step] ?? [];
      endings[at] = removed[Math.min(step, removed.length - 1)]?.ending;
    }
  }

  let usual = lines[0]?.ending.endsWith('\n') ? lines[0].ending : '\n';
  const pieces = bodies.flatMap((body, at) => {
    const own = endings[at];
    if (at === bodies.length - 1) return [...body, own === '\r' ? own : ''];
    if (own?.endsWith('\n')) usual = own;
    return [...body, asksCrlf[at] ? '\r\n' : usual];
  });
  return encodeAll(file, pieces);
}

/** Gives a line that only changed its place its old self as its source. */
function findMoved(file: File, blocks: Block[], fresh: string[], sources: (Line | undefined)[]): Set<Line> {
  const gone = new Map<string, Line[]>();
  for (const line of blocks.flatMap(({ from, to }) => file.lines.slice(from, to))) {
    const alike = gone.get(line.shown);
    if (alike) alike.push(line);
    else gone.set(line.shown, [line]);
  }
  const moved = new Set<Line>();
  for (const [at, text] of fresh.entries()) {
    const alike = sources[at] ? undefined : gone.get(text);
    const line = alike?.pop();
    if (!line) continue;
    const other = alike?.at(-1);
    if (other && areTwins(line, other)) throw twins(file, other, line);
    sources[at] = line;
    moved.add(line);
  }
  return moved;
}

/** Where one of two neighbours that look the same is removed, nothing tells which. */
function requireNoTwin(file: File, from: number, to: number): void {
  for (const [gone, kept] of [
    [file.lines[to - 1], file.lines[from - 1]],
    [file.lines[from], file.lines[to]],
  ]) {
    if (gone && kept && areTwins(gone, kept)) throw twins(file, gone, kept);
  }
}

/** One character of a changed line, with the hidden ones before it. */
type Character = { shown: string; own: Piece; hidden: Piece[]; line: Line };

/** The pieces of each added line, in which what is left of the removed ones keeps its bytes and hidden characters. */
function mend(file: File, removed: Line[], added: string[]): Piece[][] {
  if (removed.reduce((sum, line) => sum + line.real.length, 0) > MAX_MENDED_CHARS) {
    const cause = `The lines that change in ${file.name} have hidden characters or odd bytes, and are too long to keep those`;
    throw refusal(cause, 'Change fewer lines at once, or use terminal.');
  }
  const old = removed.flatMap((line) => charactersOf(file, line));
  const next = [...`${added.join('\n')}\n`];
  const found = origins(
    old.map((character) => character.shown),
    next,
  );
  const [survivors, typed] = [new Set(found), new Set(next.filter((_, at) => found[at] === -1))];
  // Whoever typed a hidden character has put it where they want it.
  for (const one of old) one.hidden = one.hidden.filter((piece) => typeof piece !== 'string' || !typed.has(piece));
  const ahead = new Map<number, Piece[]>();
  const isKept = (at: number, step: number): boolean => found[at + step] === (found[at] ?? 0) + step;
  const homeless = new Set(old.keys());
  const settle = (from: number, at: number): void => {
    const hidden = old[from]?.hidden ?? [];
    if (homeless.delete(from) && hidden.length > 0) ahead.set(at, [...(ahead.get(at) ?? []), ...hidden]);
  };
  settle(0, 0);
  for (let at = 0, length = 1; at < next.length; at += length) {
    const from = found[at] ?? -1;
    for (length = 1; from >= 0 && isKept(at, length); ) length++;
    const isAtEdge = (at === 0 && from === 0) || at + length === next.length;
    if (from < 0 || (length < SURE_STRETCH && !isAtEdge)) continue;
    for (let step = 0; step <= length && at + step < next.length; step++) settle(from + step, at + step);
  }

  for (const [at, { shown, own, hidden, line }] of old.entries()) {
    if (homeless.has(at) && hidden.length > 0) throw wouldLoseHidden(file, line);
    if (own !== shown && !survivors.has(at) && typed.has(shown)) throw wouldAlterBytes(file, line);
  }
  const result: Piece[][] = [[]];
  for (const [at, character] of next.entries()) {
    for (const piece of ahead.get(at) ?? []) result.at(-1)?.push(piece);
    if (character === '\n') result.push([]);
    else result.at(-1)?.push(old[found[at] ?? -1]?.own ?? character);
  }
  return result;
}

function charactersOf(file: File, line: Line): Character[] {
  const { encoding } = file;
  const runs = line.shown === line.real ? [] : unseenRuns(line.real);
  const runEnds = new Map(runs.map(({ index, run }) => [index, index + run.length]));
  const characters: Character[] = [];
  let hidden: Piece[] = [];
  let [index, hiddenUntil, offset] = [0, 0, 0];
  for (const shown of line.real) {
    let own: Piece = shown;
    if (line.bytes) {
      const usual = encoding.encode(shown);
      const isUsual = shown !== REPLACEMENT && usual.equals(line.bytes.subarray(offset, offset + usual.length));
      if (!isUsual) own = bytesOf(shown, line.bytes.subarray(offset), encoding);
      if (own.length === 0) throw wouldAlterBytes(file, line);
      offset += isUsual ? usual.length : own.length;
    }
    hiddenUntil = runEnds.get(index) ?? hiddenUntil;
    if (index < hiddenUntil) hidden.push(own);
    else {
      characters.push({ shown, own, hidden, line });
      hidden = [];
    }
    index += shown.length;
  }
  if (line.bytes && offset !== line.bytes.length) throw wouldAlterBytes(file, line);
  return [...characters, { shown: '\n', own: '\n', hidden, line }];
}

/** The leading bytes that were decoded as this character. Empty where none were by themselves. */
function bytesOf(character: string, bytes: Buffer, encoding: Encoding): Buffer {
  const step = encoding.encode('\n').length;
  let length = MAX_CHARACTER_BYTES;
  while (length > 0 && encoding.decode(bytes.subarray(0, length)) !== character) length -= step;
  return bytes.subarray(0, length);
}

function encodeAll(file: File, pieces: readonly Piece[]): Buffer[] {
  const { encoding } = file;
  const buffers: Buffer[] = [];
  let [text, meant] = ['', ''];
  const flush = (): void => {
    buffers.push(encodeExactly(file, text));
    meant += text;
    text = '';
  };
  for (const piece of pieces) {
    if (typeof piece === 'string') text += piece;
    else {
      flush();
      buffers.push(piece);
      meant += encoding.decode(piece);
    }
  }
  flush();
  // A stray byte can join up with a new neighbour into another character.
  if (buffers.length > 1 && encoding.decode(Buffer.concat(buffers)) !== meant) throw wouldAlterBytes(file);
  return buffers;
}

function encodeExactly(file: File, text: string): Buffer {
  const { encoding, name, isValid } = file;
  if (text.includes(REPLACEMENT) && !(isValid && encoding.name.startsWith('utf'))) throw wouldAlterBytes(file);
  const bytes = encoding.encode(text);
  if (encoding.decode(bytes) === text) return bytes;
  const lacking = [...new Set(text)].find((character) => encoding.decode(encoding.encode(character)) !== character);
  throw refusal(
    `${name} is in ${encoding.name}, which has no ${lacking ? `"${visible(lacking)}"` : 'bytes for the new text'}`,
    'Do without that character, or convert the file to UTF-8 with terminal first.',
  );
}

function refusal(cause: string, wayOn: string): PosternError {
  return new PosternError('would_lose', `${cause}, so nothing was written. ${wayOn}`);
}

function unknownEncoding({ name, encoding, lines }: File): PosternError {
  return refusal(
    `${name} is not valid ${encoding.name} (line ${lines.find((line) => line.bytes)?.number ?? 1})`,
    `Read and edit it with its encoding, ${ENCODING_EXAMPLES}. ` +
      `If it only has stray bytes, give encoding=${encoding.name}, which keeps them.`,
  );
}

function wouldLoseHidden({ name }: File, line: Line): PosternError {
  return refusal(
    `Line ${line.number} of ${name} has a hidden character (${firstUnseen(line.real)}) that this edit would drop`,
    'Use patch on the text to either side of it. To drop it, first delete that line with patch, or quote the character in old_string.',
  );
}

function wouldAlterBytes({ name, encoding }: File, line?: Line): PosternError {
  return refusal(
    `${line ? `Line ${line.number} of ${name}` : name} would not keep bytes that ${encoding.name} cannot write back as they were`,
    `Use patch on the text around them and add no ${REPLACEMENT}, or give the file's true encoding.`,
  );
}

function twins({ name }: File, one: Line, other: Line): PosternError {
  return refusal(
    `Lines ${one.number} and ${other.number} of ${name} look the same but are not, and it is unclear which is meant`,
    'First change that line with patch so that they differ, or use terminal.',
  );
}
