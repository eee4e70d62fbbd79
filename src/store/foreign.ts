// Reading the SQLite files of other programs, for imports.
import { copyFile, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { errorCode, PosternError } from '../lib/errors.js';
import { makeScratchFolder } from '../lib/leftovers.js';
import type { SqlValue } from './sql.js';
import { openDriver } from './sqlite-driver.js';

export type Query = <Row>(statement: string, ...values: SqlValue[]) => Row[];

/** The newest rows can be in the log alone, and a journal undoes half a write. `-shm` is rebuilt from the log. */
const PARTS = ['', '-wal', '-journal'];
const MAX_TRIES = 5;

/** Reads another program's SQLite file through a private copy. Even opened read-only, SQLite writes beside a file. */
export async function readForeignDatabase<T>(file: string, read: (query: Query) => Promise<T>): Promise<T> {
  const folder = await makeScratchFolder();
  try {
    const copy = join(folder, 'copy.db');
    await copyAtRest(file, copy);
    const driver = openDriver(copy);
    const query: Query = <Row>(statement: string, ...values: SqlValue[]) =>
      driver.prepare(statement).all(...values) as Row[];
    return await read(query).finally(() => driver.close());
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function copyAtRest(file: string, copy: string): Promise<void> {
  const stamp = async (): Promise<string> => {
    const parts = await Promise.all(PARTS.map((part) => stat(file + part).catch(() => undefined)));
    return parts.map((part) => `${part?.size} ${part?.mtimeMs}`).join();
  };
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const before = await stamp();
    for (const part of PARTS) {
      await rm(copy + part, { force: true });
      await copyFile(file + part, copy + part).catch((error: unknown) => {
        if (part === '' || errorCode(error) !== 'ENOENT') throw error;
      });
    }
    if ((await stamp()) === before) return;
  }
  throw new PosternError('database_busy', `${file} keeps changing. Stop the program that is using it, and try again.`);
}
