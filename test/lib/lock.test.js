import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { withLock } from '../../src/lib/lock.js';
import { newOwnerName } from '../../src/lib/lock-owner.js';
import { scratch } from '../support/postern.js';

function heldBy(pid) {
  const file = join(scratch(), 'file');
  mkdirSync(`${file}.lock`);
  writeFileSync(join(`${file}.lock`, newOwnerName().replace(/^\d+/, pid)), '');
  return file;
}

test('owners take turns, may re-enter, and leave nothing behind', async () => {
  const folder = scratch();
  const file = join(folder, 'file');
  let count = 0;
  const increment = async () => {
    const seen = count;
    await withLock(file, () => new Promise((resolve) => setImmediate(resolve)));
    count = seen + 1;
  };
  await Promise.all(Array.from({ length: 20 }, () => withLock(file, increment)));
  expect(count).toBe(20);
  expect(readdirSync(folder)).toEqual([]);
});

test('a dead owner does not keep the lock', async () => {
  const { pid } = spawnSync(process.execPath, ['-e', '0']);
  expect(await withLock(heldBy(pid), async () => 'ran', { limitMs: 5000 })).toBe('ran');
});

test('a live owner is waited for, up to the limit', async () => {
  await expect(withLock(heldBy(process.pid), async () => {}, { limitMs: 100 })).rejects.toMatchObject({
    code: 'locked',
  });
});
