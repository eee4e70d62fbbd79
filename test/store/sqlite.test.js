import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openStore } from '../../src/store/index.js';
import { openSqlite } from '../../src/store/sqlite.js';
import { scratch } from '../support/postern.js';

test('the file is private', async () => {
  const file = join(scratch(), 'state.db');
  await (await openStore(file)).close();
  expect(statSync(file).mode & 0o777).toBe(0o600);
});

test('a store from a newer version is refused untouched', async () => {
  const file = join(scratch(), 'state.db');
  await (await openStore(file)).close();
  const database = await openSqlite(file, async () => {});
  await database.run('INSERT INTO migrations (version) VALUES (999)');
  await database.close();
  const before = readFileSync(file);
  await expect(openStore(file)).rejects.toMatchObject({ code: 'store_too_new' });
  expect(readFileSync(file).equals(before)).toBe(true);
});

test('a file that is no database is named and kept', async () => {
  const file = join(scratch(), 'state.db');
  writeFileSync(file, 'notes '.repeat(200));
  await expect(openStore(file)).rejects.toThrow(/state\.db failed: file is not a database/);
  expect(readFileSync(file, 'utf8')).toBe('notes '.repeat(200));
});
