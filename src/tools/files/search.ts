// search_files: by content or by name.
import { basename, join, relative, sep } from 'node:path';
import type { JsonObject } from '../../lib/json.js';
import { isGuardedFromReading } from '../../policy/paths.js';
import { MASK } from '../../policy/redact.js';
import type { Plan } from '../../types/tools.js';
import type { ExecutorContext } from '../context.js';
import type { ArgsOf } from '../define.js';
import { locateFile, notFound, requireFile, revisit, type Target } from '../paths.js';
import { clipped, fitting, jsonResult, resultRoom } from '../results.js';
import { decode, type Encoding, formatOf, namedEncoding } from './encoding.js';
import type { searchFiles } from './index.js';
import { shownLines } from './masks.js';
import { compileGlob, compileRegex, createTimed, type Timed, walk } from './walk.js';

type Args = ArgsOf<typeof searchFiles>;

type Page = { offset: number; limit: number; room: number };
/** `total` counts what was found before the search stopped; `more` says that there is a further page. */
type Found = { fields: JsonObject; shown: number; total: number; more: boolean };

const DEFAULT_LIMIT = 50;

const SEARCH_MS = 30_000;
const BATCH_FILES = 16;

export async function planSearch(args: Args, context: ExecutorContext): Promise<Plan> {
  const { pattern } = args;
  const regex = args.target === 'files' ? undefined : compileRegex(pattern);
  // A bare word is a part of a name.
  const nameGlob = regex ? undefined : /[*?[{/]/.test(pattern) ? pattern : `*${pattern}*`;
  const globs = [nameGlob, args.file_glob].flatMap((glob) => (glob ? [compileGlob(glob)] : []));
  const encoding = await namedEncoding(args.encoding);
  const root = await locateFile(args.path ?? '.', context);
  const page = {
    offset: args.offset ?? 0,
    limit: args.limit ?? DEFAULT_LIMIT,
    room: resultRoom(context),
  };
  return {
    actions: [{ kind: 'read', path: root.path, given: root.spelt }],
    async run() {
      const search = begin(root, encoding, context);
      const batches = candidates(root, globs, search);
      const { fields, shown, total, more } = regex
        ? await byContent(hitsIn(batches, regex, search), regex, args, page, search)
        : await byName(batches, page, search);
      const skipped = Object.entries(search.skipped).filter(([, count]) => count > 0);
      const next = more ? `There is more: use offset=${page.offset + shown}, or narrow the search.` : undefined;
      return jsonResult({
        total_count: total,
        ...fields,
        truncated: more || search.late,
        skipped: skipped.length > 0 ? Object.fromEntries(skipped) : undefined,
        hint: search.late ? `Stopped after ${SEARCH_MS / 1000} s. Search a smaller folder.` : next,
      });
    },
  };
}

function begin(root: Target, encoding: Encoding | undefined, context: ExecutorContext): Search {
  const deadline = performance.now() + SEARCH_MS;
  const search: Search = {
    context,
    encoding,
    timed: createTimed(),
    skipped: { guarded: 0, too_big: 0, unreadable: 0 },
    late: false,
    nameOf: (path) => join(root.given, relative(root.path, path)).replaceAll(sep, '/'),
    goesOn() {
      context.signal.throwIfAborted();
      search.late = performance.now() > deadline;
      return !search.late;
    },
  };
  return search;
}

/** The toolbox judged only the root, so whatever under it would need a yes of its own is left out. */
async function* candidates(
  root: Target,
  globs: ((path: string) => boolean)[],
  search: Search,
): AsyncGenerator<string[]> {
  const { context, timed, goesOn, skipped } = search;
  const facts = await revisit(root, context);
  if (!facts) throw await notFound(root, context);
  const fits = (inside: string): boolean => globs.every((glob) => glob(inside.replaceAll(sep, '/')));
  if (facts.kind !== 'folder') {
    requireFile(root.given, facts);
    if (timed(() => fits(basename(root.path)))) yield [root.path];
    return;
  }
  const admits = (path: string): boolean => {
    const guarded = isGuardedFromReading(path, context.knownPaths);
    if (guarded) skipped.guarded++;
    return !guarded;
  };
  const onUnreadable = (): void => void skipped.unreadable++;
  let batch: string[] = [];
  for await (const paths of walk(root.path, { files: context.executor.files, timed, admits, goesOn, onUnreadable })) {
    for (const path of globs.length > 0
      ? timed(() => paths.filter((each) => fits(relative(root.path, each))))
      : paths) {
      if (batch.push(path) < BATCH_FILES) continue;
      if (!goesOn()) return;
      yield batch;
      batch = [];
    }
  }
  yield batch;
}

function pageOf<T>(items: readonly T[], { offset, limit, room }: Page): { items: T[]; shown: number; more: boolean } {
  const shown = fitting(items.slice(offset, offset + limit), room);
  return { items: shown, shown: shown.length, more: offset + shown.length < items.length };
}

async function byName(batches: AsyncIterable<string[]>, page: Page, search: Search): Promise<Found> {
  const found: { path: string; modifiedMs: number }[] = [];
  const dated = async (path: string): Promise<(typeof found)[number]> => {
    const facts = await search.context.executor.files.facts(path).catch(() => undefined);
    return { path, modifiedMs: facts?.modifiedMs ?? 0 };
  };
  for await (const batch of batches) found.push(...(await Promise.all(batch.map(dated))));
  const newestFirst = found.sort((a, b) => b.modifiedMs - a.modifiedMs).map(({ path }) => search.nameOf(path));
  const { items, ...rest } = pageOf(newestFirst, page);
  return { fields: { files: items }, total: found.length, ...rest };
}

async function byContent(
  hits: AsyncIterable<FileHits>,
  regex: RegExp,
  args: Args,
  page: Page,
  search: Search,
): Promise<Found> {
  if (args.output_mode === 'files_only' || args.output_mode === 'count') {
    const counts: [string, number][] = [];
    for await (const { path, indexes } of hits) counts.push([search.nameOf(path), indexes.length]);
    const { items, ...rest } = pageOf(counts, page);
    return args.output_mode === 'count'
      ? { fields: { counts: Object.fromEntries(items) }, total: counts.reduce((sum, [, n]) => sum + n, 0), ...rest }
      : { fields: { files: items.map(([name]) => name) }, total: counts.length, ...rest };
  }
  const context = args.context ?? 0;
  const matches: JsonObject[] = [];
  let total = 0;
  for await (const file of hits) {
    const from = Math.max(0, page.offset - total);
    const indexes = file.indexes.slice(from, from + page.limit - matches.length);
    matches.push(...matchesOf({ ...file, indexes }, regex, context, search));
    total += file.indexes.length;
    if (total > page.offset + page.limit) break;
  }
  const shown = fitting(matches, page.room);
  return { fields: { matches: shown }, shown: shown.length, total, more: page.offset + shown.length < total };
}

/** A file's lines, and the indexes of those that match. */
export type FileHits = { path: string; lines: string[]; indexes: number[] };

const FIRST_BYTES = 256 << 10;
const MAX_FILE_BYTES = 10 << 20;
const LINE_CHARS = 500;

async function* hitsIn(batches: AsyncIterable<string[]>, regex: RegExp, search: Search): AsyncGenerator<FileHits> {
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
async function readText(path: string, { context, encoding, skipped }: Search): Promise<string | undefined> {
  const { files } = context.executor;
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

function matchesOf({ path, lines, indexes }: FileHits, regex: RegExp, context: number, search: Search): JsonObject[] {
  if (indexes.length === 0) return [];
  const shown = shownLines(lines, search.context.redactor).map((line) => line ?? MASK);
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

/** One search while it runs. */
export interface Search {
  readonly context: ExecutorContext;
  readonly encoding: Encoding | undefined;
  readonly timed: Timed;
  readonly skipped: { guarded: number; too_big: number; unreadable: number };
  /** Whether time ran out. */
  late: boolean;
  /** Throws when the call is cancelled. */
  goesOn(): boolean;
  /** A path as the model can give it back. */
  nameOf(path: string): string;
}
