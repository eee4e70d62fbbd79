// The files of this machine's executor.
import { type BigIntStats, constants, type Dirent, mkdirSync, type Stats } from 'node:fs';
import { access, lstat, open, readdir, readlink, realpath, rm, rmdir, unlink } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, sep } from 'node:path';
import { errorCode, PosternError } from '../lib/errors.js';
import { move, newDraft } from '../lib/files.js';
import type { FileFacts, FileKind, Files, FolderEntry } from '../types/executor.js';

const MAX_LINKS = 40;
/** Opening a FIFO would wait for its other end, and a link may have been swapped in since the path was resolved. */
const CAREFULLY = (constants.O_NONBLOCK ?? 0) | (constants.O_NOFOLLOW ?? 0);

export const localFiles: Files = { resolve: (path) => follow(path, MAX_LINKS), facts, list, read, write, remove };

export function ifAbsent(error: unknown): undefined {
  if (errorCode(error) === 'ENOENT' || errorCode(error) === 'ENOTDIR') return undefined;
  throw error;
}

function kindOf(entry: BigIntStats | Dirent): FileKind {
  if (entry.isFile()) return 'file';
  if (entry.isDirectory()) return 'folder';
  return entry.isSymbolicLink() ? 'link' : 'special';
}

async function follow(path: string, linksLeft: number): Promise<string> {
  const real = await realpath(path).catch(ifAbsent);
  if (real !== undefined || dirname(path) === path) return real ?? path;
  const folder = await follow(dirname(path), linksLeft);
  const last = join(folder, basename(path));
  if ((await facts(last))?.kind !== 'link') return last;
  if (linksLeft === 0) throw new PosternError('ELOOP', `${path} leads through too many links.`);
  const target = await readlink(last);
  // Not `join`, which would apply a `..` before the link in front of it is followed.
  return follow(isAbsolute(target) ? target : folder + sep + target, linksLeft - 1);
}

async function facts(path: string): Promise<FileFacts | undefined> {
  const stats = await lstat(path, { bigint: true }).catch(ifAbsent);
  if (!stats) return undefined;
  return {
    kind: kindOf(stats),
    size: Number(stats.size),
    mode: Number(stats.mode) & 0o7777,
    modifiedMs: Number(stats.mtimeNs) / 1e6,
    ...(stats.isFile() && stats.nlink > 1n && { links: Number(stats.nlink), inode: `${stats.dev}:${stats.ino}` }),
  };
}

async function list(folder: string): Promise<FolderEntry[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  return entries.map((entry) => ({ name: entry.name, kind: kindOf(entry) }));
}

async function read(path: string, maxBytes: number, start = 0): Promise<Buffer> {
  const file = await open(path, constants.O_RDONLY | CAREFULLY);
  try {
    const stats = await file.stat();
    if (!stats.isFile()) throw new PosternError('not_a_file', `${path} is not a regular file.`);
    // Files under /proc have content and a size of 0.
    const buffer = Buffer.allocUnsafe(stats.size === 0 ? Math.min(maxBytes, 1 << 20) : Math.min(maxBytes, stats.size));
    let filled = 0;
    while (filled < buffer.length) {
      const { bytesRead } = await file.read(buffer, filled, buffer.length - filled, start + filled);
      if (bytesRead === 0) break;
      filled += bytesRead;
    }
    return buffer.subarray(0, filled);
  } finally {
    await file.close();
  }
}

async function write(path: string, bytes: Uint8Array, mode?: number): Promise<void> {
  const old = await lstat(path).catch(ifAbsent);
  if (old && !old.isFile()) throw new PosternError('not_a_file', `${path} is not a regular file.`);
  // A rename would get round a read-only file.
  if (old) await access(path, constants.W_OK);
  // The asynchronous mkdir reports a full disk as a missing file.
  else mkdirSync(dirname(path), { recursive: true });
  // A rename would leave the file's other names with the old content.
  if (old && old.nlink > 1) return overwrite(path, bytes);
  try {
    await replace(path, bytes, old, mode);
  } catch (error) {
    // A writable file can sit in a read-only folder, have another owner or be a mount point.
    if (!old || !['EACCES', 'EPERM', 'EBUSY', 'EROFS'].includes(errorCode(error) ?? '')) throw error;
    await overwrite(path, bytes);
  }
}

/** Whole or not at all. */
async function replace(path: string, bytes: Uint8Array, old: Stats | undefined, mode?: number): Promise<void> {
  const temporary = await newDraft(join(dirname(path), '.postern'));
  const rights = old ? old.mode & 0o7777 : mode;
  const file = await open(temporary, 'wx', rights === undefined ? 0o666 : 0o600);
  try {
    try {
      await file.writeFile(bytes);
      const made = await file.stat();
      if (old && (made.uid !== old.uid || made.gid !== old.gid)) await file.chown(old.uid, old.gid);
      if (rights !== undefined) await file.chmod(rights);
    } finally {
      await file.close();
    }
    await move(temporary, path);
  } catch (error) {
    await rm(temporary, { force: true });
    throw error;
  }
}

async function overwrite(path: string, bytes: Uint8Array): Promise<void> {
  const file = await open(path, constants.O_WRONLY | CAREFULLY);
  try {
    // The room is taken first, so that a full disk leaves the old content as it was.
    const { size } = await file.stat();
    try {
      for (let at = size; at < bytes.length; ) at += (await file.write(bytes, at, bytes.length - at, at)).bytesWritten;
    } catch (error) {
      await file.truncate(size);
      throw error;
    }
    await file.writeFile(bytes);
    await file.truncate(bytes.length);
  } finally {
    await file.close();
  }
}

async function remove(path: string): Promise<void> {
  await ((await lstat(path)).isDirectory() ? rmdir(path) : unlink(path));
}
