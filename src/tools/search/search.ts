import { basename, join, relative, sep } from 'node:path';
import type { JsonObject } from '../../lib/json.js';
import { isGuardedFromReading } from '../../policy/paths.js';
import type { CallContext, Plan } from '../../types/tools.js';
import { optionalCount, optionalText, requiredText } from '../arguments.js';
import { type Encoding, namedEncoding } from '../files/encoding.js';
import { locateFile, notFound } from '../files/missing.js';
import type { Kit } from '../kit.js';
import { requireFile, revisit, type Target } from '../paths.js';
import { fitting, jsonResult, resultRoom } from '../results.js';
import { type FileHits, hitsIn, matchesOf } from './content.js';
import { compileGlob, compileRegex, createTimed } from './patterns.js';
import type { Search } from './state.js';
import { walk } from './walk.js';

type Page = { offset: number; limit: number; room: number };
/** `total` counts what was found before the search stopped; `more` says that there is a further page. */
type Found = { fields: JsonObject; shown: number; total: number; more: boolean };

const DEFAULT_LIMIT = 50;
const MAX_LIMIT = 2000;
const MAX_OFFSET = 100_000;
const MAX_CONTEXT = 20;
const SEARCH_MS = 30_000;
const BATCH_FILES = 16;

export async function planSearch(args: JsonObject, context: CallContext, kit: Kit): Promise<Plan> {
  const pattern = requiredText(args, 'pattern');
  const regex = args.target === 'files' ? undefined : compileRegex(pattern);
  // A bare word is a part of a name.
  const nameGlob = regex ? undefined : /[*?[{/]/.test(pattern) ? pattern : `*${pattern}*`;
  const globs = [nameGlob, optionalText(args, 'file_glob')].flatMap((glob) => (glob ? [compileGlob(glob)] : []));
  const encoding = await namedEncoding(args);
  const root = await locateFile(optionalText(args, 'path') ?? '.', context, kit);
  const page = {
    offset: optionalCount(args, 'offset', 0, MAX_OFFSET) ?? 0,
    limit: optionalCount(args, 'limit', 1, MAX_LIMIT) ?? DEFAULT_LIMIT,
    room: resultRoom(kit),
  };
  return {
    actions: [{ kind: 'read', path: root.path, given: root.spelt }],
    async run() {
      const search = begin(root, encoding, context.signal, kit);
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

function begin(root: Target, encoding: Encoding | undefined, signal: AbortSignal, kit: Kit): Search {
  const deadline = performance.now() + SEARCH_MS;
  const search: Search = {
    kit,
    encoding,
    timed: createTimed(),
    skipped: { guarded: 0, too_big: 0, unreadable: 0 },
    late: false,
    nameOf: (path) => join(root.given, relative(root.path, path)).replaceAll(sep, '/'),
    goesOn() {
      signal.throwIfAborted();
      search.late = performance.now() > deadline;
      return !search.late;
    },
  };
  return search;
}

/** The door judged only the root, so whatever under it would need a yes of its own is left out. */
async function* candidates(
  root: Target,
  globs: ((path: string) => boolean)[],
  search: Search,
): AsyncGenerator<string[]> {
  const { kit, timed, goesOn, skipped } = search;
  const facts = await revisit(root, kit);
  if (!facts) throw await notFound(root, kit);
  const fits = (inside: string): boolean => globs.every((glob) => glob(inside.replaceAll(sep, '/')));
  if (facts.kind !== 'folder') {
    requireFile(root.given, facts);
    if (timed(() => fits(basename(root.path)))) yield [root.path];
    return;
  }
  const admits = (path: string): boolean => {
    const guarded = isGuardedFromReading(path, kit.knownPaths);
    if (guarded) skipped.guarded++;
    return !guarded;
  };
  const onUnreadable = (): void => void skipped.unreadable++;
  let batch: string[] = [];
  for await (const paths of walk(root.path, { files: kit.executor.files, timed, admits, goesOn, onUnreadable })) {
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
    const facts = await search.kit.executor.files.facts(path).catch(() => undefined);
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
  args: JsonObject,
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
  const context = optionalCount(args, 'context', 0, MAX_CONTEXT) ?? 0;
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
