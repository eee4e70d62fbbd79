import { existsSync } from 'node:fs';
import { open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { errorMessage, PosternError } from '../lib/errors.js';
import { makePrivateFolder, newDraft } from '../lib/files.js';
import { openStoreFile } from './open.js';
import { openDriver } from './sqlite-driver.js';

/** Copies an SQLite store as of one moment, in its present format, while other processes go on using it. */
export async function backUp(file: string, copy: string): Promise<void> {
  if (existsSync(copy)) throw new PosternError('file_exists', `${copy} exists. Name a new file, or remove that one.`);
  const database = await openStoreFile(file);
  const draft = await newDraft(copy);
  try {
    await makePrivateFolder(dirname(copy));
    await writeFile(draft, '', { mode: 0o600, flag: 'wx' });
    await database.run('VACUUM INTO ?', draft);
    requireSound(draft);
    // SQLite does not flush what VACUUM INTO writes.
    const handle = await open(draft, 'r+');
    await handle.sync().finally(() => handle.close());
    await rename(draft, copy);
  } catch (cause) {
    await rm(draft, { force: true }).catch(() => {});
    const why = errorMessage(cause instanceof PosternError ? cause.cause : cause);
    const next = "Check that folder's rights and free space.";
    throw new PosternError('backup_failed', `No backup was made at ${copy}: ${why}. ${next}`, { cause });
  } finally {
    await database.close();
  }
}

function requireSound(file: string): void {
  const driver = openDriver(file);
  const [row] = driver.prepare('PRAGMA integrity_check(1)').all() as { integrity_check: string }[];
  driver.close();
  if (row?.integrity_check !== 'ok') throw new Error(`the copy is damaged (${row?.integrity_check})`);
}
