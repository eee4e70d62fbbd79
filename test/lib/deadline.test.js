import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, test } from 'vitest';
import { sleep } from '../../src/lib/clock.js';
import { timeLimit, within, withinTime } from '../../src/lib/deadline.js';

const FOR_EVER_MS = 3_600_000;
const forEver = (signal) => sleep(FOR_EVER_MS, signal);

test('a time limit inside another signal outlives a garbage collection', async () => {
  setFlagsFromString('--expose-gc');
  const collect = runInNewContext('gc');
  const signal = AbortSignal.any([new AbortController().signal, timeLimit(100)]);
  await sleep(1);
  collect();
  await expect(sleep(10_000, signal)).rejects.toThrow('no answer within 0.1 s');
});

test("no source file uses Node's timeout signal, which does not", () => {
  const source = join(import.meta.dirname, '../../src');
  const files = readdirSync(source, { recursive: true }).filter((file) => file.endsWith('.ts'));
  expect(files.length).toBeGreaterThan(0);
  expect(files.filter((file) => readFileSync(join(source, file), 'utf8').includes('AbortSignal.timeout('))).toEqual([]);
});

test('work is stopped at its limit, or by the outer signal with its reason', async () => {
  await expect(withinTime({ ms: 1, error: () => new Error('late') }, forEver)).rejects.toThrow('late');
  const outer = new AbortController();
  const waiting = withinTime({ ms: FOR_EVER_MS, signal: outer.signal }, forEver);
  outer.abort(new Error('called off'));
  await expect(waiting).rejects.toThrow('called off');
});

test('a wait gives the value, or undefined when it is late', async () => {
  expect(await within(Promise.resolve(1), FOR_EVER_MS)).toBe(1);
  expect(await within(new Promise(() => {}), 1)).toBeUndefined();
});
