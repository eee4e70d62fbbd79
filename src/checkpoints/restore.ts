// Takes a turn's changes back, or makes them again. Whatever it writes over has a copy first, and it can be run twice.
import {
  chmodSync,
  closeSync,
  constants,
  fchmodSync,
  fchownSync,
  fstatSync,
  ftruncateSync,
  linkSync,
  lstatSync,
  mkdirSync,
  openSync,
  readdirSync,
  renameSync,
  rmdirSync,
  rmSync,
  statSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { errorCode, errorMessage, PosternError } from '../lib/errors.js';
import { sha256 } from '../lib/ids.js';
import {
  beside,
  type Entry,
  hasHandles,
  type Key,
  type LeftOut,
  look,
  O_PATH,
  onDisk,
  pacer,
  parentOf,
  same,
} from './entries.js';
import type { Change, Hold, ProjectStore, TurnRecord } from './store.js';

export type Direction = 'undo' | 'redo';

/** `now` is what was there when the step was planned. */
export type Step = { readonly change: Change; readonly now: Entry | undefined; readonly to: Entry | undefined };

export type Kept = { readonly key: Key; readonly reason: string; readonly isUncovered?: boolean };

export interface TurnPlan {
  readonly record: TurnRecord;
  /** A folder comes before what it holds. */
  readonly steps: readonly Step[];
  readonly kept: readonly Kept[];
}

/** A file that the turn made too large for a checkpoint is copied at undo, up to this size, so that redo can have it. */
const MAX_RESCUED_BYTES = 256 << 20;
const CHANGED = 'it was changed afterwards';
const HOLDS_MORE = 'it holds other files';
const HOLDS: Readonly<Record<Hold, string>> = {
  'between-calls': "it was changed between the turn's calls, perhaps by you",
  'other-conversation': 'another conversation changed it during the turn',
  'moved-in': 'it was moved here from a place that has no checkpoint',
};
const LEFT_OUT: Readonly<Record<LeftOut, string>> = {
  large: 'it is too large for a checkpoint',
  unreadable: 'it could not be read',
  generated: 'it is a dependency or build folder',
  cache: 'it is a cache',
  repository: "it is a repository's own",
};
const DATABASE_PART = /-(?:wal|shm|journal)$/;

/** Changes nothing. Each turn is planned on the project as the turns before it in the list would leave it. */
export async function planTurns(
  store: ProjectStore,
  records: readonly TurnRecord[],
  direction: Direction,
  all: boolean,
): Promise<TurnPlan[]> {
  const pause = pacer();
  const planned = new Map<Key, Entry | undefined>();
  const view = (key: Key, like?: Entry): Entry | undefined =>
    planned.has(key) ? planned.get(key) : look(key, like?.hash ? MAX_RESCUED_BYTES : -1, sha256, like);
  const isEmptied = (key: Key): boolean =>
    listing(key)?.every((name) => planned.has(`${key}/${name}`) && !planned.get(`${key}/${name}`)) ?? planned.has(key);

  const plans: TurnPlan[] = [];
  for (const record of records) {
    const takesAll = direction === 'undo' ? all : record.all;
    const kept: Kept[] = [];
    let steps: Step[] = [];
    for (const change of record.changes.toReversed()) {
      const { key, hold } = change;
      const [from, to] = direction === 'undo' ? [change.after, change.before] : [change.before, change.after];
      const now = view(key, from?.hash ? from : to);
      const lacking = lacks(from, to);
      if (same(now, to) && !(lacking && to?.kind === 'folder')) continue;
      if (hold && !takesAll) kept.push({ key, reason: HOLDS[hold] });
      else if (lacking) kept.push({ key, reason: LEFT_OUT[lacking], isUncovered: true });
      else if (!same(now, from) && !(record.state === 'partial' && isHalfway(store, key, now, from, to)))
        kept.push({ key, reason: CHANGED });
      else if (now?.kind === 'folder' && to?.kind !== 'folder' && !isEmptied(key))
        kept.push({ key, reason: from?.leftOut ? LEFT_OUT[from.leftOut] : HOLDS_MORE, isUncovered: !!from?.leftOut });
      else {
        steps.push({ change, now, to });
        planned.set(key, to);
      }
      await pause();
    }
    // A database with another time's log is a damaged one.
    const keptNames = new Set(kept.map(({ key }) => key.replace(DATABASE_PART, '')));
    steps = steps.reverse().filter(({ change: { key }, now, to }) => {
      const isHomeless = to && view(parentOf(key))?.kind !== 'folder';
      if (!isHomeless && !keptNames.has(key.replace(DATABASE_PART, ''))) return true;
      kept.push({
        key,
        reason: isHomeless ? 'its folder is gone, or is now a link' : 'the rest of its database stays',
      });
      planned.set(key, now);
      return false;
    });
    plans.push({ record, steps, kept: kept.reverse() });
  }
  return plans;
}

/** Why the way from one to the other, or back again, is not known. */
function lacks(from: Entry | undefined, to: Entry | undefined): LeftOut | undefined {
  if (to?.leftOut || from?.leftOut === 'repository') return to?.leftOut ?? 'repository';
  if (!from?.leftOut || from.kind === 'folder') return undefined;
  return from.leftOut === 'large' && to?.hash && from.size <= MAX_RESCUED_BYTES ? undefined : from.leftOut;
}

/** The states that a step passes through, in which a kill can leave it. */
function isHalfway(store: ProjectStore, key: Key, now?: Entry, from?: Entry, to?: Entry): boolean {
  if (!now) return (from?.kind === 'folder') !== (to?.kind === 'folder');
  const ends = [from, to].filter((end) => end?.kind === now.kind);
  if (now.kind === 'folder') return ends.some((end) => now.mode === 0o700 || now.mode === ((end?.mode ?? 0) | 0o700));
  if (!isOneFile(now, to)) return false;
  return ends.some((end) => end?.hash && sha256(store.copy(end.hash)?.subarray(0, now.size) ?? key) === now.hash);
}

/** It had several names before the turn too, so writing into it reaches nothing new, and keeps them one file. */
function isOneFile(now: Entry | undefined, to: Entry | undefined): boolean {
  return !!now?.linked && !!to?.linked && now.inode === to.inode;
}

function listing(folder: Key): string[] | undefined {
  try {
    return readdirSync(onDisk(folder), 'latin1').filter((name) => name !== DRAFT);
  } catch {
    return undefined;
  }
}

/** One name will do under the project's lock, and the next try finds what a kill has left. */
const DRAFT = '.postern-undo.tmp';

/** Gives the plan as it turned out: each path is looked at again just before it is touched. */
export async function applyTurn(
  store: ProjectStore,
  { record, steps, kept: planned }: TurnPlan,
  direction: Direction,
  all: boolean,
): Promise<TurnPlan> {
  const pause = pacer();
  const kept = [...planned];
  const failed = new Set<Step>();
  const rescued = new Map<Key, Entry>();
  const save = (state: TurnRecord['state']): void => {
    const changes = record.changes.map((change) => ({ ...change, after: rescued.get(change.key) ?? change.after }));
    store.save({ ...record, changes, state, ...(direction === 'undo' && { undoneAt: Date.now(), all }) });
  };
  const attempt = async (step: Step, work: () => void): Promise<void> => {
    try {
      if (!failed.has(step)) work();
    } catch (error) {
      if (['ENOSPC', 'EDQUOT', 'EFBIG', 'EIO'].includes(errorCode(error) ?? '')) throw error;
      failed.add(step);
      kept.push({ key: step.change.key, reason: reasonFor(error) });
    }
    await pause();
  };
  const check = ({ change: { key }, now, to }: Step): Entry | undefined => {
    const found = look(key, now?.hash ? MAX_RESCUED_BYTES : -1, store.keepSurely, now);
    if (!same(found, now) && !same(found, to)) throw new Error(CHANGED);
    return found;
  };
  const goesFirst = ({ now, to }: Step): boolean =>
    !!now && (!to || (now.kind === 'folder') !== (to.kind === 'folder'));

  try {
    for (const step of steps) {
      await attempt(step, () => {
        const { change, to } = step;
        if (to?.hash && !store.copy(to.hash)) throw new Error('its copy is lost or damaged');
        const found = direction === 'undo' && change.after?.leftOut === 'large' ? check(step) : undefined;
        if (found?.hash) rescued.set(change.key, found);
      });
    }
    save('partial');
    for (const step of steps.filter(goesFirst).reverse())
      await attempt(step, () => remove(step.change.key, check(step)));
    for (const step of steps)
      await attempt(step, () => void (step.to && put(store, step, step.to, goesFirst(step) ? undefined : check(step))));
    for (const step of steps.filter(({ to }) => to?.kind === 'folder').reverse())
      await attempt(step, () => beside(step.change.key, (path) => setMode(path, step.to?.mode ?? 0o700)));
    save(direction === 'undo' ? 'undone' : 'done');
  } catch (cause) {
    const message = `The ${direction} stopped: ${errorMessage(cause).replace(/\.$/, '')}.`;
    throw new PosternError('undo_stopped', `${message} Nothing is lost, and the next ${direction} finishes it.`, {
      cause,
    });
  }
  return { record, steps: steps.filter((step) => !failed.has(step)), kept };
}

function reasonFor(error: unknown): string {
  const code = errorCode(error);
  if (code === 'ENOTEMPTY') return HOLDS_MORE;
  if (code === 'ENOTDIR' || code === 'ENOENT') return 'its folder is gone, or is now a link';
  return code ? `it could not be written (${code})` : errorMessage(error);
}

/** Works in the folder of `key`, which is made writable meanwhile if need be. */
function inFolder(key: Key, work: (path: string | Buffer, draft: string | Buffer, folder: Key) => void): void {
  beside(key, (path, folder) => {
    const mode = statSync(onDisk(folder)).mode & 0o7777;
    const isShut = (mode & 0o300) !== 0o300 && process.platform !== 'win32';
    const draft = onDisk(`${folder}/${DRAFT}`);
    if (isShut) chmodSync(onDisk(folder), mode | 0o700);
    try {
      rmSync(draft, { force: true });
      work(path, draft, folder);
    } finally {
      rmSync(draft, { force: true });
      if (isShut) chmodSync(onDisk(folder), mode);
    }
  });
}

function remove(key: Key, found: Entry | undefined): void {
  if (found?.kind === 'folder') inFolder(`${key}/${DRAFT}`, () => {});
  if (found) inFolder(key, (path) => (found.kind === 'folder' ? rmdirSync(path) : unlinkSync(path)));
}

function put(store: ProjectStore, { change }: Step, to: Entry, found: Entry | undefined): void {
  if (same(found, to) || (found?.kind === 'folder' && to.kind === 'folder')) return;
  const bytes = to.hash ? store.copy(to.hash) : undefined;
  const twin = change.twins?.find((key) => key !== change.key && to.linked && same(look(key, to.size, sha256), to));
  inFolder(change.key, (path, draft, folder) => {
    const old = lstatSync(path, { throwIfNoEntry: false });
    if (old && !found) throw new Error(CHANGED);
    if (to.kind === 'folder') return void mkdirSync(path, 0o700);
    if (to.kind === 'link') symlinkSync(onDisk(to.target ?? ''), draft);
    else if (!bytes) throw new Error('its copy is lost or damaged');
    else if (isOneFile(found, to)) return writeInto(path, to, bytes);
    else if (twin) beside(twin, (source) => linkSync(source, draft));
    else {
      withFile(draft, 'wx', (file) => {
        const { uid, gid } = old ?? statSync(onDisk(folder));
        writeFileSync(file, bytes);
        if (process.getuid?.() === 0) fchownSync(file, uid, gid);
        fchmodSync(file, to.mode);
      });
    }
    renameSync(draft, path);
  });
}

function writeInto(path: string | Buffer, to: Entry, bytes: Buffer): void {
  setMode(path, to.mode | 0o600);
  withFile(path, constants.O_WRONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK, (file) => {
    if (fstatSync(file).ino !== to.inode) throw new Error(CHANGED);
    ftruncateSync(file);
    writeFileSync(file, bytes);
    fchmodSync(file, to.mode);
  });
}

/** `chmod` follows a link, so on Linux it is given a handle to what was checked. */
function setMode(path: string | Buffer, mode: number): void {
  if (lstatSync(path).isSymbolicLink()) throw new Error(CHANGED);
  if (!hasHandles()) chmodSync(path, mode);
  else withFile(path, O_PATH | constants.O_NOFOLLOW, (file) => chmodSync(`/proc/self/fd/${file}`, mode));
}

function withFile(path: string | Buffer, flags: string | number, work: (file: number) => void): void {
  const file = openSync(path, flags, 0o600);
  try {
    work(file);
  } finally {
    closeSync(file);
  }
}
