// Copies of a whole store: into PostgreSQL, or into a backup file.
import { existsSync } from 'node:fs';
import { open, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { errorMessage, PosternError } from '../lib/errors.js';
import { makePrivateFolder, newDraft } from '../lib/files.js';
import { sha256 } from '../lib/ids.js';
import type { StoreKey } from './key.js';
import { type OpenDatabase, openStoreFile } from './open.js';
import { signaturesFor } from './signatures.js';
import { type Sql, type SqlValue, storable } from './sql.js';
import { openDriver } from './sqlite-driver.js';

type Row = Record<string, SqlValue>;

/** What describes one database or its running processes, and the logins, which a home keeps in files. */
const LEFT_BEHIND = ['migrations', 'store_key', 'leases', 'heartbeats', 'logins'];
/** Small, since one message can hold megabytes of pictures. */
const BATCH_ROWS = 100;

/**
 * Copies every table of an SQLite store into an empty PostgreSQL one, signing its rows, then reads it back and compares.
 * All of it is committed or none. One that is not empty is only compared, so that a move can be run again. Gives the
 * number of rows in each table.
 */
export function copyStore(from: OpenDatabase, to: OpenDatabase): Promise<Record<string, number>> {
  // The outer transaction writes nothing: it holds the source still.
  return from.database.transaction('copy', (source) =>
    to.database.transaction('copy', async (target) => {
      const tables = await tablesOf(source);
      await target.run(`LOCK TABLE ${tables.join(', ')} IN EXCLUSIVE MODE`);
      const anyRow = `${tables.map((table) => `SELECT 1 FROM ${table}`).join(' UNION ALL ')} LIMIT 1`;
      const isEmpty = (await target.all(anyRow)).length === 0;
      const counts: Record<string, number> = {};
      for (const table of tables) {
        const sent = await summarise(copyTable(source, isEmpty ? target : undefined, table, to.key));
        const found = await summarise(readBack(target, table));
        if (sent.digest !== found.digest || sent.rows !== found.rows) {
          if (!isEmpty) throw inUse(to.name, table);
          throw new PosternError(
            'copy_differs',
            `The table ${table} read back differently from ${to.name}, so nothing was copied. Try a new database.`,
          );
        }
        counts[table] = sent.rows;
      }
      if (isEmpty) await continueSerials(source, target);
      return counts;
    }),
  );
}

/** In the order that they were made, so each comes after those that it refers to. */
async function tablesOf(source: Sql): Promise<string[]> {
  const rows = await source.all<{ name: string }>(
    "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%' ORDER BY rowid",
  );
  return rows.map(({ name }) => name).filter((name) => /^[a-z_]+$/.test(name) && !LEFT_BEHIND.includes(name));
}

function inUse(name: string, table: string): PosternError {
  return new PosternError(
    'store_not_empty',
    `${name} is in use already (its table ${table} differs), and two stores cannot be merged. Name an empty database or, ` +
      'to discard what this one holds, run in psql: DROP SCHEMA postern CASCADE',
  );
}

async function* copyTable(source: Sql, target: Sql | undefined, table: string, key?: StoreKey): AsyncGenerator<Row> {
  const select = `SELECT rowid AS "#", * FROM ${table} WHERE rowid > ? ORDER BY rowid LIMIT ${BATCH_ROWS}`;
  for (let batch = await source.all<Row>(select, 0); batch.length > 0; ) {
    const rows = batch.map(({ '#': _, ...row }) => ({ ...row, ...(key && signaturesFor(key, table, row)) }));
    const columns = Object.keys(rows[0] ?? {}).map((column) => `"${column}"`);
    const tuples = rows.map(() => `(${columns.map(() => '?').join(', ')})`);
    const insert = `INSERT INTO ${table} (${columns.join(', ')}) VALUES ${tuples.join(', ')}`;
    await target?.run(insert, ...rows.flatMap((row) => Object.values(row)));
    yield* rows;
    batch = await source.all<Row>(select, batch.at(-1)?.['#'] ?? null);
  }
}

async function* readBack(target: Sql, table: string): AsyncGenerator<Row> {
  await target.run(`DECLARE copied CURSOR FOR SELECT * FROM ${table}`);
  for (;;) {
    const rows = await target.all<Row>(`FETCH ${BATCH_ROWS} FROM copied`);
    if (rows.length === 0) break;
    yield* rows;
  }
  await target.run('CLOSE copied');
}

/** The same for the same rows in any order. */
async function summarise(rows: AsyncIterable<Row>): Promise<{ rows: number; digest: bigint }> {
  const summary = { rows: 0, digest: 0n };
  for await (const row of rows) {
    summary.rows++;
    summary.digest += BigInt(`0x${sha256(JSON.stringify(Object.values(row).map(storable)))}`);
  }
  return summary;
}

/** A client may hold a cursor past every row that is left, and no cursor is used twice. */
async function continueSerials(source: Sql, target: Sql): Promise<void> {
  const serials = await source.all<{ name: string; seq: number }>(
    'SELECT name, seq FROM sqlite_sequence WHERE seq > 0',
  );
  for (const { name, seq } of serials)
    await target.all("SELECT setval(pg_get_serial_sequence(?, 'seq'), ?)", name, seq);
}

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
