// Keeps track of the folders that commands can write, so that a look for new protected files reads only what changed.
import { chmodSync, type Dirent, type FSWatcher, readdirSync, watch } from 'node:fs';
import { basename } from 'node:path';
import { inFolder } from './outside.js';
import { factsOf, realPath, stampOf } from './view.js';

export interface Folders {
  /** Reads the roots that are new and the folders that have changed, and gives the entries that `isWanted` picks. */
  scan(roots: Iterable<string>, mayUnlock: boolean): Promise<string[]>;
  /** Whether git would take it for a repository's own folder, or once would have. */
  isGit(folder: string): boolean;
  gitFolders(): Iterable<string>;
  /** Also looks into the folders of packages from now on. */
  skipNothing(): void;
  close(): void;
}

type Tracked = { stamp?: string; changedMs?: number; watcher?: FSWatcher; children?: string[] };

/** Packages ship rule files of their own, and these folders can be huge. */
export const PACKAGE_FOLDERS: readonly string[] =
  'node_modules .venv venv site-packages __pycache__ vendor target .next .gradle'.split(' ');
const GIT_DATA = ['objects', 'refs', 'logs', 'lfs', 'rr-cache'];
/** The system's supply is shared with the user's editor. Folders past this are compared by their time of change. */
const MAX_WATCHERS = 4000;
/** Well under the 16,384 at which Linux drops events, of which Node says nothing. */
const TRUSTED_EVENTS = 2000;
/** A second change within one tick of a file system's clock leaves the time as it was. */
const CLOCK_TICK_MS = 2000;

export function trackFolders(isWanted: (path: string, entry: Dirent) => boolean, onChange: () => void): Folders {
  const tracked = new Map<string, Tracked>();
  const [dirty, unwatched, git] = [new Set<string>(), new Set<string>(), new Set<string>()];
  let [events, skipped] = [0, PACKAGE_FOLDERS];

  function forget(folder: string): void {
    tracked.get(folder)?.watcher?.close();
    for (const each of [tracked, unwatched, git]) each.delete(folder);
  }

  function startWatching(folder: string): FSWatcher | undefined {
    // macOS tells of changes too late for a look at the end of a command.
    if (process.platform !== 'linux' || tracked.size - unwatched.size >= MAX_WATCHERS) return undefined;
    try {
      return watch(folder, { persistent: false }, (event, name) => {
        if (event === 'rename') dirty.add(folder);
        if (++events > TRUSTED_EVENTS || event === 'rename' || git.has(folder) || name === '.git') onChange();
      }).on('error', () => unwatched.add(folder));
    } catch {
      return undefined;
    }
  }

  function enter(folder: string): void {
    const stamp = stampOf(folder);
    if (stamp === undefined || tracked.get(folder)?.stamp === stamp) return;
    forget(folder);
    const watcher = startWatching(folder);
    tracked.set(folder, { stamp, watcher });
    if (!watcher) unwatched.add(folder);
    dirty.add(folder);
  }

  async function read(folder: string, record: Tracked, mayUnlock: boolean): Promise<string[]> {
    const facts = factsOf(folder);
    if (!facts?.isDirectory() || stampOf(folder) !== record.stamp) {
      for (const each of record.children ?? []) dirty.add(each);
      forget(folder);
      if (facts?.isDirectory()) enter(folder);
      return [];
    }
    record.changedMs = Date.now() - facts.ctimeMs > CLOCK_TICK_MS ? facts.ctimeMs : undefined;
    // Git can use a folder that nobody may list.
    if (mayUnlock && (facts.mode & 0o500) !== 0o500) {
      await inFolder(folder, (held) => chmodSync(held, facts.mode | 0o500)).catch(() => {});
    }
    const entries = entriesOf(folder);
    const has = (name: string): boolean => entries.some((entry) => entry.name.toLowerCase() === name);
    if (basename(folder).toLowerCase() === '.git' || (has('head') && (has('objects') || has('commondir'))))
      git.add(folder);
    const [found, children]: [string[], string[]] = [[], []];
    for (const entry of entries) {
      const path = `${folder}/${entry.name}`;
      if (isWanted(path, entry)) found.push(path);
      else if (entry.isDirectory() && !(git.has(folder) ? GIT_DATA : skipped).includes(entry.name)) children.push(path);
    }
    const present = new Set(children);
    for (const each of record.children ?? []) if (!present.has(each)) dirty.add(each);
    record.children = children;
    children.forEach(enter);
    return found;
  }

  return {
    async scan(roots, mayUnlock) {
      for (const root of roots)
        if (!tracked.has(root) && realPath(root) === root && factsOf(root)?.isDirectory()) enter(root);
      if (events > TRUSTED_EVENTS) for (const folder of tracked.keys()) dirty.add(folder);
      events = 0;
      for (const folder of unwatched)
        if (factsOf(folder)?.ctimeMs !== tracked.get(folder)?.changedMs) dirty.add(folder);
      const found: string[] = [];
      for (const folder of dirty) {
        dirty.delete(folder);
        const record = tracked.get(folder);
        for (const path of record ? await read(folder, record, mayUnlock) : []) found.push(path);
      }
      return found;
    },
    isGit: (folder) => git.has(folder),
    gitFolders: () => git,
    skipNothing() {
      if (skipped.length > 0) events = Number.POSITIVE_INFINITY;
      skipped = [];
    },
    close() {
      for (const folder of tracked.keys()) forget(folder);
    },
  };
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}
