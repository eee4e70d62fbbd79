// The file tools' way into a conversation's sandbox, and past it for a file that the user has approved.
import { join } from 'node:path';
import { errorCode, PosternError } from '../../lib/errors.js';
import type { Files, FolderEntry, PathAccess } from '../../types/executor.js';
import { outsideFiles } from './outside.js';
import { covers } from './view.js';

export interface FileAccess {
  /** Works inside the running sandbox. */
  inside<T>(work: (files: Files) => Promise<T>): Promise<T>;
  /** The same, with a look at what it has changed. `approved` is then taken as the user's work. */
  changing(work: (files: Files) => Promise<void>, approved?: string): Promise<void>;
  accessTo(path: string): PathAccess;
  /** Whether a yes for a folder stops short of this path in it, as one for the home does of its dotfiles. */
  isKeptOut(folder: string, path: string): boolean;
}

const REFUSALS = {
  hidden: [
    'sandbox_hidden',
    'The sandbox hides',
    'which may or may not exist. The user can allow its folder, or list it under terminal.sandbox.read',
  ],
  read: [
    'sandbox_read_only',
    'The sandbox does not let tools change',
    'which is read-only there. The user can allow its folder, or list it under terminal.sandbox.write',
  ],
  protected: [
    'sandbox_protected',
    'The sandbox protects',
    "which can run programs or instruct an agent. Changing it needs the user's approval",
  ],
} as const;

export function sandboxFiles(
  { inside, changing, accessTo, isKeptOut }: FileAccess,
  approved: readonly string[],
): Files {
  const refusal = (access: keyof typeof REFUSALS, path: string): PosternError => {
    const [code, start, end] = REFUSALS[access];
    return new PosternError(code, `${start} ${path}, ${end}.`);
  };
  const isOutside = (path: string): boolean => approved.includes(path) && accessTo(path) !== 'write';
  const isBelow = (path: string): boolean =>
    approved.some((folder) => covers(folder, path) && !isKeptOut(folder, path)) && accessTo(path) === 'hidden';
  /** The folders that an approved write makes, and that undoing it removes. */
  const isAbove = (path: string): boolean =>
    approved.some((file) => file !== path && covers(path, file)) && accessTo(path) !== 'write';
  /** Out of view is not the same as absent. */
  const explain = async (files: Files, path: string): Promise<void> => {
    if (accessTo(path) === 'hidden' || accessTo(await files.resolve(path)) === 'hidden') throw refusal('hidden', path);
  };
  const look = <T>(path: string, work: (files: Files) => Promise<T>, isAlso = isBelow): Promise<T> =>
    inside((files) =>
      isOutside(path) || isAlso(path)
        ? work(outsideFiles)
        : work(files).catch(async (error: unknown) => {
            if (['ENOENT', 'EACCES', 'EPERM'].includes(errorCode(error) ?? '')) await explain(files, path);
            throw error;
          }),
    );
  const change = (path: string, work: (files: Files) => Promise<void>, isAlso?: typeof isAbove): Promise<void> =>
    changing(
      async (files) => {
        if (isOutside(path) || isAlso?.(path)) return work(outsideFiles);
        const access = accessTo(path);
        if (access !== 'write') throw refusal(access, path);
        return work(files);
      },
      approved.includes(path) ? path : undefined,
    );
  return {
    resolve: (path) =>
      inside(async (files) => {
        const seen = await files.resolve(path);
        // A question about a hidden path has to name the file that a yes would change.
        return accessTo(seen) === 'hidden' ? outsideFiles.resolve(seen).catch(() => seen) : seen;
      }),
    facts: (path) =>
      look(
        path,
        async (files) => {
          const facts = await files.facts(path);
          if (files !== outsideFiles && !facts && accessTo(path) === 'hidden') throw refusal('hidden', path);
          return facts;
        },
        (each) => isBelow(each) || isAbove(each),
      ),
    list: (folder) =>
      look(folder, async (files) => {
        if (files !== outsideFiles && accessTo(folder) === 'hidden') throw refusal('hidden', folder);
        const isShown = ({ name }: FolderEntry): boolean =>
          isBelow(join(folder, name)) || accessTo(join(folder, name)) !== 'hidden';
        const entries = await files.list(folder);
        return files === outsideFiles ? entries.filter(isShown) : entries;
      }),
    read: (path, ...range) => look(path, (files) => files.read(path, ...range)),
    write: (path, ...content) => change(path, (files) => files.write(path, ...content)),
    remove: (path) => change(path, (files) => files.remove(path), isAbove),
  };
}
