import { mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { sha256 } from '../../lib/ids.js';

const MAX_FILES = 100;

/** Saves data that a model cannot take, and gives the path by which the user or a tool can get at it. */
export type Shelf = (bytes: Buffer, mimeType: string | undefined) => string | undefined;

/** `mimeType` must be one that was found in the bytes: a server's own label never becomes a file's ending. */
export function shelfIn(cache: string): Shelf {
  const folder = join(cache, 'attachments');
  return (bytes, mimeType) => {
    const ending = mimeType === 'audio/mpeg' ? 'mp3' : (mimeType?.split('/')[1] ?? 'bin');
    const path = join(folder, `${sha256(bytes).slice(0, 16)}.${ending}`);
    try {
      // A shorter one was cut off by a kill or a full disk.
      if (statSync(path, { throwIfNoEntry: false })?.size === bytes.length) return path;
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      makeRoom(folder);
      writeFileSync(path, bytes, { mode: 0o600 });
      return path;
    } catch {
      // The note about the attachment is still of use without a copy.
      return undefined;
    }
  };
}

function makeRoom(folder: string): void {
  const newestFirst = readdirSync(folder)
    .map((name) => ({ path: join(folder, name), saved: statSync(join(folder, name)).mtimeMs }))
    .sort((a, b) => b.saved - a.saved);
  for (const { path } of newestFirst.slice(MAX_FILES - 1)) rmSync(path, { force: true });
}
