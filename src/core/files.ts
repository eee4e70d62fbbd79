import { mkdirSync } from 'node:fs';
import { open, readdir, readFile, realpath, rename, rm, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { sleep } from './clock.js';
import { errorCode, errorMessage, PosternError } from './errors.js';
import { hasDied, newHolder } from './holder.js';

export async function makePrivateFolder(path: string): Promise<void> {
  // The asynchronous one reports a full disk as a missing file.
  mkdirSync(path, { recursive: true, mode: 0o700 });
}

/** A rename that waits up to two seconds on Windows, which refuses one while a reader or a virus scanner has either end open. */
export async function move(from: string, to: string, platform: string = process.platform): Promise<void> {
  for (let pauseMs = 2; ; pauseMs *= 2) {
    try {
      return await rename(from, to);
    } catch (error) {
      const mayPass = platform === 'win32' && ['EPERM', 'EACCES', 'EBUSY'].includes(errorCode(error) ?? '');
      if (!mayPass || pauseMs > 1024) throw error;
    }
    await sleep(pauseMs);
  }
}

/** Decodes text as editors save it: UTF-8 or UTF-16, with or without a byte order mark. */
export function decodeText(bytes: Uint8Array): string {
  const [first, second] = bytes;
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return new TextDecoder('utf-16le').decode(bytes);
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return new TextDecoder('utf-16be').decode(bytes);
  return new TextDecoder().decode(bytes);
}

export async function readBytesIfPresent(path: string): Promise<Buffer | undefined> {
  try {
    return await readFile(path);
  } catch (cause) {
    if (errorCode(cause) === 'ENOENT') return undefined;
    throw new PosternError('file_unreadable', `Cannot read ${path}: ${errorMessage(cause)}`, { cause });
  }
}

export async function readTextIfPresent(path: string): Promise<string | undefined> {
  const bytes = await readBytesIfPresent(path);
  return bytes && decodeText(bytes);
}

/** A name beside `path` under which to prepare what replaces it. */
export async function newDraft(path: string): Promise<string> {
  await removeDeadDrafts(path);
  return `${path}.${newHolder()}.tmp`;
}

/** A process that was killed leaves its draft behind, which may hold secrets. */
export async function removeDeadDrafts(path: string): Promise<void> {
  const [folder, prefix] = [dirname(path), `${basename(path)}.`];
  for (const name of await readdir(folder).catch(() => [])) {
    const holder = name.startsWith(prefix) && /^(\d+-\w+-\w+)\.tmp$/.exec(name.slice(prefix.length))?.[1];
    if (holder && hasDied(holder)) await rm(join(folder, name), { recursive: true, force: true }).catch(() => {});
  }
}

/**
 * Replaces a file whole or not at all, writing through a link so that it stays one.
 * Without `mode`, an existing file keeps its rights and a new one is private.
 * A `disposable` file, which a power cut may damage, does not wait for the disk.
 */
export async function writeAtomic(
  path: string,
  content: string | Uint8Array,
  mode?: number,
  options: { disposable?: boolean } = {},
): Promise<void> {
  const target = await realpath(path).catch(() => path);
  const temporary = await newDraft(target);
  try {
    await makePrivateFolder(dirname(target));
    const rights = mode ?? (await stat(target).catch(() => undefined))?.mode ?? 0o600;
    const file = await open(temporary, 'wx', 0o600);
    try {
      await file.writeFile(content);
      await file.chmod(rights & 0o777);
      if (!options.disposable) await file.sync();
    } finally {
      await file.close();
    }
    await move(temporary, target);
  } catch (cause) {
    await rm(temporary, { force: true }).catch(() => {});
    throw new PosternError('file_unwritable', `Cannot save ${path}, which is unchanged: ${errorMessage(cause)}`, {
      cause,
    });
  }
}
