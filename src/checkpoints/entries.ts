// What is at a path, and how to look at it or work beside it without following a link.
import {
  closeSync,
  constants,
  existsSync,
  fstatSync,
  lstatSync,
  openSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  type Stats,
} from 'node:fs';
import { sep } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { errorCode } from '../lib/errors.js';
import { once } from '../lib/once.js';

/** An absolute path with `/` between its parts and one character for each byte, since a name need not be UTF-8. */
export type Key = string;

/** Why there is no copy of a file, or of what a folder holds. */
export type LeftOut = 'large' | 'unreadable' | 'generated' | 'cache' | 'repository';

export interface Entry {
  readonly kind: 'file' | 'folder' | 'link' | 'special';
  readonly mode: number;
  readonly size: number;
  readonly mtime: number;
  readonly ctime: number;
  readonly inode: number;
  /** Of a file's bytes, and the name of their copy. */
  readonly hash?: string;
  readonly target?: Key;
  readonly leftOut?: LeftOut;
  /** It has more than one name. */
  readonly linked?: boolean;
  /** It was read so soon after a change that another could leave its times as they are. */
  readonly racy?: boolean;
}

export type Tree = Map<Key, Entry>;

/** Gives the hash of a file's bytes, and may keep them. */
export type Keep = (bytes: Buffer) => string;

const { O_RDONLY, O_DIRECTORY, O_NOFOLLOW = 0, O_NONBLOCK = 0 } = constants;
/** Linux's flag for a handle that needs no right to read. */
export const O_PATH = 0o10000000;
const BREATH_MS = 15;

export const hasHandles = once(() => process.platform === 'linux' && existsSync('/proc/self/fd'));

export function keyOf(path: string | Buffer): Key {
  return Buffer.from(path).toString('latin1').replaceAll(sep, '/');
}

export function onDisk(key: Key): string | Buffer {
  return /[^\0-\x7f]/.test(key) ? Buffer.from(key, 'latin1') : key;
}

export function parentOf(key: Key): Key {
  const parent = key.slice(0, key.lastIndexOf('/'));
  return parent.includes('/') ? parent : `${parent}/`;
}

/** The folders above a path, nearest first. */
export function* above(key: Key): Generator<Key> {
  for (let at = key; parentOf(at) !== at; at = parentOf(at)) yield parentOf(at);
}

/** For people: from the project's root where it is inside, with any byte that is not UTF-8 spelt out. */
export function nameOf(key: Key, root: Key): string {
  const short = key === root ? '.' : key.startsWith(`${root}/`) ? key.slice(root.length + 1) : key;
  const text = Buffer.from(short, 'latin1').toString();
  return text.includes('\ufffd')
    ? short.replace(/[^\0-\x7f]/g, (byte) => `\\x${byte.charCodeAt(0).toString(16)}`)
    : text;
}

/** How far a file's time can lag behind the clock. Some disks count in whole seconds, or in twos. */
export function tickOf(time: number): number {
  return time % 1000 === 0 ? 2000 : 20;
}

export function entryOf(stats: Stats): Entry {
  const kind = stats.isFile() ? 'file' : stats.isDirectory() ? 'folder' : stats.isSymbolicLink() ? 'link' : 'special';
  const { size, mtimeMs: mtime, ctimeMs: ctime, ino: inode } = stats;
  return {
    kind,
    mode: stats.mode & 0o7777,
    size,
    mtime,
    ctime,
    inode,
    ...(kind === 'file' && stats.nlink > 1 && { linked: true }),
    ...(Date.now() - ctime < tickOf(ctime) && { racy: true }),
  };
}

/** Whether the two are alike for undoing. A file with no copy is known by its times alone. */
export function same(one: Entry | undefined, other: Entry | undefined): boolean {
  if (!one || !other || one === other) return one === other;
  if (one.kind !== other.kind) return false;
  if (one.kind === 'link') return one.target === other.target;
  if (one.mode !== other.mode) return false;
  if (one.kind === 'folder')
    return one.leftOut !== 'generated' || other.leftOut !== 'generated' || one.mtime === other.mtime;
  return one.hash && other.hash ? one.hash === other.hash : isUnwritten(one, other);
}

function isUnwritten(one: Entry, other: Entry): boolean {
  return one.inode === other.inode && one.size === other.size && one.mtime === other.mtime;
}

/** Whether an open file is the one at this very path, and was not reached through a link. */
function isAt(handle: number, key: Key): boolean {
  return hasHandles() ? readlinkSync(`/proc/self/fd/${handle}`, 'latin1') === key : realKey(key) === key;
}

function realKey(key: Key): Key {
  return keyOf(realpathSync.native(onDisk(key), 'buffer'));
}

/** Adds a file's hash to its entry. `last` is what it was before, which still holds if only its rights have changed. */
export function withContent(key: Key, entry: Entry, keep: Keep, last?: Entry): Entry {
  let bytes: Buffer | undefined;
  let handle: number | undefined;
  try {
    handle = openSync(onDisk(key), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
    const now = fstatSync(handle);
    if (now.isFile() && now.size <= entry.size + 2 ** 20 && isAt(handle, key)) bytes = readFileSync(handle);
  } catch {
    if (last?.hash && isUnwritten(last, entry)) return { ...entry, hash: last.hash };
  } finally {
    if (handle !== undefined) closeSync(handle);
  }
  return bytes ? { ...entry, hash: keep(bytes) } : { ...entry, leftOut: 'unreadable' };
}

/**
 * Runs `work` with a path to the folder that holds `key`, or throws ENOTDIR where a link leads there. On Linux that
 * path is a handle, so not even a link that is planted meanwhile can lead the work elsewhere.
 */
export function beside<T>(key: Key, work: (path: string | Buffer, folder: Key) => T): T {
  const parent = parentOf(key);
  const handle = hasHandles() ? openSync(onDisk(parent), O_PATH | O_DIRECTORY) : undefined;
  try {
    if (handle === undefined ? realKey(parent) !== parent : !isAt(handle, parent))
      throw Object.assign(new Error('its folder is now a link'), { code: 'ENOTDIR' });
    const folder = handle === undefined ? parent : `/proc/self/fd/${handle}`;
    return work(onDisk(`${folder}/${key.slice(key.lastIndexOf('/') + 1)}`), folder);
  } finally {
    if (handle !== undefined) closeSync(handle);
  }
}

/** What is at a path now. Nothing is, where the way to it leads through a link. */
export function look(key: Key, maxBytes: number, keep: Keep, last?: Entry): Entry | undefined {
  let entry: Entry;
  try {
    entry = beside(key, (path) => {
      const found = entryOf(lstatSync(path));
      return found.kind === 'link' ? { ...found, target: readlinkSync(path, 'latin1') } : found;
    });
    // A disk that ignores letter case answers to a name that is not there.
    if (entry.kind !== 'link' && !hasHandles() && realKey(key) !== key) return undefined;
  } catch (error) {
    if (['ENOENT', 'ENOTDIR', 'ELOOP'].includes(errorCode(error) ?? '')) return undefined;
    return { kind: 'special', mode: 0, size: 0, mtime: 0, ctime: 0, inode: 0, leftOut: 'unreadable' };
  }
  if (entry.kind !== 'file') return entry;
  return entry.size > maxBytes ? { ...entry, leftOut: 'large' } : withContent(key, entry, keep, last);
}

/** Synchronous calls are several times faster here. This gives a pause to await whenever others have waited long. */
export function pacer(signal?: AbortSignal): () => Promise<void> | undefined {
  let since = performance.now();
  const pause = async (): Promise<void> => {
    await setImmediate();
    signal?.throwIfAborted();
    since = performance.now();
  };
  return () => (performance.now() - since > BREATH_MS ? pause() : undefined);
}
