import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { command, done, scriptedUser } from '../support/chat.js';
import { writeTree } from '../support/postern.js';

test('after a long pause, undo goes back to what the user saved in it', async () => {
  const user = await scriptedUser(async (_request, index) => {
    if (index === 1) {
      await setTimeout(10_500);
      writeTree(user.work, { a: 'saved\n' });
      await setTimeout(100);
    }
    return index < 2 ? command('echo more >> a') : done;
  });
  writeTree(user.work, { a: 'old\n' });
  await user.ask('--yolo');
  expect(await user.json('undo', '--yes')).toMatchObject({ partly: ['a'] });
  expect(readFileSync(join(user.work, 'a'), 'utf8')).toBe('saved\n');
});
