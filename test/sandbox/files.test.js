import { linkSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { localFiles } from '../../src/sandbox/files.js';
import { scratch, writeTree } from '../support/postern.js';

test.each([
  ['deep/new/file', 'a/b/new/file'],
  ['dangling', 'a/b/absent'],
  ['chain/below', 'a/b/absent/below'],
  ['upward', 'a/absent'],
])('%s resolves to %s although it does not exist', async (path, expected) => {
  const folder = scratch();
  writeTree(folder, { 'a/b/file': '' });
  const links = { deep: 'a/b', dangling: 'deep/absent', chain: join(folder, 'dangling'), upward: 'deep/../absent' };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(folder, name));
  expect(await localFiles.resolve(join(folder, path))).toBe(join(folder, expected));
});

test('a circle of links through a missing folder ends in an error', async () => {
  const folder = scratch();
  symlinkSync('absent/../loop', join(folder, 'loop'));
  await expect(localFiles.resolve(join(folder, 'loop'))).rejects.toMatchObject({ code: 'ELOOP' });
});

test('a link is neither read nor written through, and hard links stay joined', async () => {
  const folder = scratch();
  const [real, soft, hard] = ['real', 'soft', 'hard'].map((name) => join(folder, name));
  writeTree(folder, { real: 'old' });
  symlinkSync(real, soft);
  linkSync(real, hard);
  await expect(localFiles.read(soft, 10)).rejects.toMatchObject({ code: 'ELOOP' });
  await expect(localFiles.write(soft, Buffer.from('new'))).rejects.toMatchObject({ code: 'not_a_file' });
  await localFiles.write(hard, Buffer.from('new'));
  expect([real, hard].map((path) => readFileSync(path, 'utf8'))).toEqual(['new', 'new']);
});
