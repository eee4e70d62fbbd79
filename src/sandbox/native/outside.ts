// How postern itself touches a folder that commands can change: never through a link that one of them swaps in.
import { closeSync, constants, fstatSync, mkdirSync, openSync, readFileSync, readlinkSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { PosternError } from '../../lib/errors.js';
import type { Files } from '../../types/executor.js';
import { ifAbsent, localFiles } from '../files.js';
import { factsOf, realPath } from './view.js';

const O_PATH = 0o10000000;
const MAX_SMALL_BYTES = 1 << 20;

/** Gives `work` a name for the folder that holds even if it is swapped meanwhile. macOS has none, and is only checked. */
export async function inFolder<T>(folder: string, work: (held: string) => T | Promise<T>): Promise<T> {
  const moved = (): PosternError => new PosternError('ELOOP', `${folder} now leads elsewhere, so it was not used.`);
  if (process.platform !== 'linux') {
    if ((realPath(folder) ?? folder) !== folder) throw moved();
    return work(folder);
  }
  const descriptor = openSync(folder, O_PATH | constants.O_DIRECTORY);
  try {
    const held = `/proc/self/fd/${descriptor}`;
    if (readlinkSync(held) !== folder) throw moved();
    return await work(held);
  } finally {
    closeSync(descriptor);
  }
}

/** Undefined for a link, a special or large file, or one that cannot be read. */
export function readSmall(path: string): string | undefined {
  try {
    const file = openSync(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK);
    try {
      const facts = fstatSync(file);
      return facts.isFile() && facts.size <= MAX_SMALL_BYTES ? readFileSync(file, 'utf8') : undefined;
    } finally {
      closeSync(file);
    }
  } catch {
    return undefined;
  }
}

async function makeFolders(folder: string): Promise<void> {
  if (factsOf(folder)) return;
  await makeFolders(dirname(folder));
  await at(folder, (held) => mkdirSync(held));
}

function at<T>(path: string, work: (held: string) => T | Promise<T>): Promise<T> {
  return inFolder(dirname(path), (held) => work(join(held, basename(path))));
}

/** This machine's files, by paths that are already resolved. */
export const outsideFiles: Files = {
  resolve: (path) => localFiles.resolve(path),
  facts: (path) => at(path, localFiles.facts).catch(ifAbsent),
  list: (folder) => inFolder(folder, localFiles.list),
  read: (path, ...range) => at(path, (held) => localFiles.read(held, ...range)),
  remove: (path) => at(path, localFiles.remove),
  async write(path, ...content) {
    await makeFolders(dirname(path));
    await at(path, (held) => localFiles.write(held, ...content));
  },
};
