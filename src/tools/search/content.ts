import type { JsonObject } from '../../lib/json.js';
import { MASK } from '../../policy/redact.js';
import { decode, formatOf } from '../files/encoding.js';
import { shownLines } from '../files/masks.js';
import { clipped } from '../results.js';
import type { Search } from './state.js';

/** A file's lines, and the indexes of those that match. */
export type FileHits = { path: string; lines: string[]; indexes: number[] };

const FIRST_BYTES = 256 << 10;
const MAX_FILE_BYTES = 10 << 20;
const LINE_CHARS = 500;

export async function* hitsIn(
  batches: AsyncIterable<string[]>,
  regex: RegExp,
  search: Search,
): AsyncGenerator<FileHits> {
  for await (const batch of batches) {
    const texts = await Promise.all(batch.map((path) => readText(path, search)));
    const files = batch.map((path, index) => ({
      path,
      lines: texts[index]?.replace(/\r?\n$/, '').split(/\r?\n/) ?? [],
    }));
    const searched = search.timed(() => files.map((file) => ({ ...file, indexes: matching(file.lines, regex) })));
    yield* searched.filter(({ indexes }) => indexes.length > 0);
  }
}

function matching(lines: readonly string[], regex: RegExp): number[] {
  const indexes: number[] = [];
  lines.forEach((line, index) => {
    if (regex.test(line)) indexes.push(index);
  });
  return indexes;
}

/** Undefined for a file that is empty, binary, too big or unreadable. */
async function readText(path: string, { kit, encoding, skipped }: Search): Promise<string | undefined> {
  const { files } = kit.executor;
  try {
    let bytes = await files.read(path, FIRST_BYTES);
    if (bytes.length === FIRST_BYTES && formatOf(bytes, encoding)) bytes = await files.read(path, MAX_FILE_BYTES + 1);
    if (bytes.length <= MAX_FILE_BYTES) return decode(bytes, encoding) || undefined;
    skipped.too_big++;
  } catch {
    skipped.unreadable++;
  }
  return undefined;
}

export function matchesOf(
  { path, lines, indexes }: FileHits,
  regex: RegExp,
  context: number,
  search: Search,
): JsonObject[] {
  if (indexes.length === 0) return [];
  const shown = shownLines(lines, search.kit.redactor).map((line) => line ?? MASK);
  const around = (from: number, to: number): string[] | undefined =>
    context > 0 ? shown.slice(Math.max(0, from), to).map((line) => clipped(line, LINE_CHARS)) : undefined;
  return indexes.map((index) => {
    const line = shown[index] ?? '';
    const column = line.length > LINE_CHARS ? search.timed(() => line.search(regex)) : 0;
    return {
      path: search.nameOf(path),
      line: index + 1,
      content: clipped(line, LINE_CHARS, Math.max(0, column - LINE_CHARS / 5)),
      before: around(index - context, index),
      after: around(index + 1, index + 1 + context),
    };
  });
}
