// Shares a file that lies directly in the user's home with a server's own home, as a hard link.
// A mount would do, but for the many programs that save by renaming a new file over the old one.
import { linkSync, mkdirSync, renameSync, rmSync, watch } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { newId } from '../../lib/ids.js';
import { guardsOn } from '../../policy/paths.js';
import { factsOf, namesIn } from '../../sandbox/native/view.js';
import type { KnownPaths } from '../../types/findings.js';

export interface Twins {
  /** The user's files that are shared in this way. */
  readonly paths: readonly string[];
  close(): void;
}

/** Holds a third link to each file as it was last seen, which tells which side has replaced it since. */
export function recordOf(ownHome: string): string {
  return `${ownHome}.shared files`;
}

export function shareFiles(wanted: readonly string[], ownHome: string, knownPaths: KnownPaths): Twins {
  const { userHome } = knownPaths;
  const record = recordOf(ownHome);
  const inode = (path: string): number | undefined => factsOf(path)?.ino;
  const replace = (from: string, to: string): void => {
    const draft = join(record, newId());
    linkSync(from, draft);
    try {
      if (factsOf(draft)?.isFile()) renameSync(draft, to);
    } finally {
      rmSync(draft, { force: true });
    }
  };
  const update = (path: string): boolean => {
    const [own, last] = [join(ownHome, basename(path)), join(record, basename(path))];
    try {
      mkdirSync(record, { recursive: true, mode: 0o700 });
      const facts = factsOf(own);
      // With no record, a file of its own by that name is older than the entry's mention of the user's.
      const isSaved = facts?.isFile() && facts.ino !== inode(last) && (factsOf(last) || !factsOf(path));
      if (isSaved) {
        replace(own, last);
        replace(last, path);
      } else if (factsOf(path)) {
        if (facts?.size && !factsOf(last) && facts.ino !== inode(path)) renameSync(own, `${own}.${newId()}`);
        if (inode(path) !== inode(last) || !facts) for (const each of [own, last]) replace(path, each);
      } else if (factsOf(last)) for (const each of [own, last]) rmSync(each, { force: true });
      return true;
    } catch {
      return false;
    }
  };
  const isSuited = (path: string): boolean =>
    dirname(path) === userHome &&
    /.\.(?!db|sqlite)\w+$/.test(basename(path)) &&
    (factsOf(path)?.isFile() ?? true) &&
    factsOf(userHome)?.dev === factsOf(ownHome)?.dev &&
    !guardsOn('write', path, knownPaths).some(({ rule }) => rule !== 'credential-file');

  const paths = [...new Set(wanted)].filter(isSuited).filter(update);
  // A link would go on sharing a file that the entry no longer names.
  for (const name of namesIn(record).filter((each) => !paths.includes(join(userHome, each)))) {
    if (inode(join(ownHome, name)) === inode(join(record, name))) rmSync(join(ownHome, name), { force: true });
    rmSync(join(record, name), { force: true });
  }
  const watchers = (paths.length > 0 ? [ownHome, userHome] : []).map((folder) =>
    watch(folder, { persistent: false }, (event, name) => {
      if (event === 'rename' && name && paths.includes(join(userHome, name))) update(join(userHome, name));
    }).on('error', () => {}),
  );
  return {
    paths,
    close() {
      for (const watcher of watchers) watcher.close();
      paths.forEach(update);
    },
  };
}
