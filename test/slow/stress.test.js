// Short runs of the scripts in test/stress, each beside a sabotaged run that has to fail.
import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { root } from '../support/needs.js';
import { jsonLines } from '../support/postern.js';

const run = (script, ...args) =>
  new Promise((resolve) =>
    execFile(process.execPath, [join(root, 'test/stress', script), ...args], (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );

test('the soak passes, and notices planted leaks, losses and repeats', async () => {
  const [sound, sabotaged] = await Promise.all([
    run('soak.mjs', '--seconds=10'),
    run('soak.mjs', '--seconds=10', '--sabotage'),
  ]);
  expect(sound.code, sound.stdout + sound.stderr).toBe(0);
  const { answers, hubCalls } = JSON.parse(sound.stdout);
  expect(Math.min(answers.sent, hubCalls.answered)).toBeGreaterThan(3);
  expect(sabotaged.code).toBe(1);
  const problems = JSON.parse(sabotaged.stdout).problems.join('\n');
  for (const problem of ['lost:', 'twice:', 'grew: heapMiB', 'grew: files', 'grew: handles', 'grew: processes'])
    expect(problems).toContain(problem);
}, 400_000);

test('the fuzzer finds nothing, but does find a planted fault of each kind', async () => {
  const [sound, sabotaged] = await Promise.all([
    run('fuzz.mjs', '--seconds=5'),
    run('fuzz.mjs', '--seconds=1', '--sabotage'),
  ]);
  expect(sound.code, sound.stdout + sound.stderr).toBe(0);
  expect(sabotaged.code).toBe(1);
  expect(Object.fromEntries(jsonLines(sabotaged.stdout).map(({ target, fault }) => [target, fault]))).toEqual({
    throws: expect.stringContaining('URIError'),
    invariant: expect.stringContaining('AssertionError'),
    recursion: expect.stringContaining('call stack'),
    quadratic: 'too slow',
    memory: 'out of memory, or crashed',
  });
}, 400_000);
