import { unlinkSync, watch } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { accessAt, type View } from './view.js';

/**
 * `.git/commondir` would send git to another folder's hooks and config. A file that is absent cannot be mounted
 * read-only, and a placeholder would change how git reads the repository. So one that appears is deleted at once, until
 * the returned function is called.
 */
export function guardGitFolders({ rules }: View): () => void {
  const configs = rules.filter(({ path, access }) => access === 'read' && path.endsWith('/.git/config'));
  const files = configs
    .map(({ path }) => join(dirname(path), 'commondir'))
    .filter((file) => accessAt(file, rules) === 'write');
  const remove = (file: string): void => {
    try {
      unlinkSync(file);
    } catch {
      // It is absent, or a folder, which git refuses to read.
    }
  };
  const watchers = files.map((file) =>
    watch(dirname(file), { persistent: false }, (_event, name) => {
      if (!name || name.toLowerCase() === basename(file)) remove(file);
    }).on('error', () => {}),
  );
  return () => {
    for (const watcher of watchers) watcher.close();
    for (const file of files) remove(file);
  };
}
