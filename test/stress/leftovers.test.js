import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, truncateSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { expect, test } from 'vitest';
import { newDraft, writeAtomic } from '../../src/lib/files.js';
import { openMediaCache } from '../../src/model/prompt/media.js';
import { scratch } from '../support/postern.js';

test("the next write removes a dead process's draft, and leaves a live one's", async () => {
  const folder = scratch();
  const file = join(folder, 'auth.json');
  const live = await newDraft(file);
  const dead = live.replace(`.${process.pid}-`, `.${spawnSync(process.execPath, ['--version']).pid}-`);
  for (const draft of [live, dead]) writeFileSync(draft, 'secret');
  await writeAtomic(file, '{}');
  expect(readdirSync(folder).sort()).toEqual(['auth.json', basename(live)]);
});

test('an attachment whose saving was cut off is saved again', () => {
  const mediaCache = openMediaCache(scratch());
  const bytes = Buffer.from('all of it');
  truncateSync(mediaCache(bytes, 'audio/wav'), 3);
  expect(readFileSync(mediaCache(bytes, 'audio/wav'))).toEqual(bytes);
});
