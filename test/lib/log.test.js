import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openLogFile } from '../../src/lib/log.js';
import { scratch } from '../support/postern.js';

test('a log that two processes write is rotated once, by its real size', () => {
  const path = join(scratch(), 'logs/postern.log');
  const [one, other] = [0, 1].map(() => openLogFile(path, { redact: (text) => text }));
  const threeMiB = 'x'.repeat(3 * 1024 * 1024);
  for (const write of [one, other]) write('');
  for (const write of [one, other]) write(threeMiB);
  for (const write of [one, other]) write('new\n');
  expect(readFileSync(path, 'utf8') === 'new\nnew\n').toBe(true);
  expect(statSync(`${path}.1`).size).toBe(2 * threeMiB.length);
});
