import { existsSync, mkdirSync, promises, readFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join, posix, win32 } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { move } from '../../src/lib/files.js';
import { withLock } from '../../src/lib/lock.js';
import { fromGitBash, isInside, pathIn, shareOf } from '../../src/lib/paths.js';
import { scratch, writeTree } from '../support/postern.js';

/** Makes `rename` fail as Windows' does, whenever `refuses` says so. */
function refuseRenames(refuses) {
  const { rename } = promises;
  const use = (replacement) => {
    promises.rename = replacement;
    syncBuiltinESMExports();
  };
  use((from, to) => (refuses(to) ? Promise.reject(Object.assign(new Error(), { code: 'EPERM' })) : rename(from, to)));
  onTestFinished(() => use(rename));
}

test('on Windows alone, a rename waits for a reader to let go', async () => {
  const folder = scratch();
  writeTree(folder, { draft: 'new', file: 'old' });
  const [from, to] = [join(folder, 'draft'), join(folder, 'file')];
  let refusals = 4;
  refuseRenames(() => refusals-- > 0);
  await expect(move(from, to, 'linux')).rejects.toMatchObject({ code: 'EPERM' });
  await move(from, to, 'win32');
  expect(readFileSync(to, 'utf8')).toBe('new');
});

test('an empty lock is taken also where no rename replaces a folder', async () => {
  const file = join(scratch(), 'file');
  mkdirSync(`${file}.lock`);
  refuseRenames(existsSync);
  expect(await withLock(file, async () => 'held')).toBe('held');
});

test.each([
  ['C:\\Users', 'c:\\users\\Ann', true],
  ['D:\\app', 'C:\\Users\\Ann', false],
  ['\\\\nas\\work\\app', 'C:\\Users\\Ann', false],
  ['C:\\app', 'C:\\app2', false],
  ['/workspace', '/workspace/a', true],
])('on Windows, %s holds %s: %s', (folder, path, expected) => {
  expect(isInside(folder, path, win32)).toBe(expected);
});

test("a container's paths keep their slashes on Windows", () => {
  expect([pathIn('/workspace', 'a', win32), pathIn('C:\\app', 'a', win32)]).toEqual(['/workspace/a', 'C:\\app\\a']);
  expect(pathIn('/a', 'b\\c', posix)).toBe('/a/b\\c');
});

test("Git Bash's drives are read, and shares are told from drives", () => {
  expect(['/c/Users/a', '/d', '/cd/a', 'c/a'].map(fromGitBash)).toEqual(['C:/Users/a', 'D:/', '/cd/a', 'c/a']);
  expect(['C:\\a', '/workspace', '\\\\NAS\\work\\a', '//nas/work'].map(shareOf)).toEqual([
    undefined,
    undefined,
    '\\\\nas\\work\\',
    '\\\\nas\\work\\',
  ]);
  for (const path of ['\\\\.\\pipe\\a', '\\\\?\\UNC\\nas\\work']) expect(shareOf(path)).toBeDefined();
});
