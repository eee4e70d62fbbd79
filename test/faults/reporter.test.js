import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { root } from '../support/needs.js';
import { scratch, writeTree } from '../support/postern.js';

const TESTS = `
  test('holds (always)', () => {});
  test.each([1, 2])('holds for %i', () => {});
  test.skip('is skipped', () => {});
  if (false) test('is never reached', () => {});`;

/** Runs a project whose own tests all pass, and gives the exit code and the faults that were reported. */
function runWith(faults, env) {
  const cwd = scratch();
  writeTree(cwd, { 'a.test.js': TESTS, 'test/faults/list.yaml': stringify({ Area: faults }) });
  const reporter = join(import.meta.dirname, 'reporter.js');
  const args = [join(root, 'node_modules/vitest/vitest.mjs'), 'run', '--globals', '--reporter', reporter];
  const { status, stderr } = spawnSync(process.execPath, args, { cwd, env, encoding: 'utf8' });
  return [status, [...stderr.matchAll(/list\.yaml, "(\w+)"/g)].map(([, fault]) => fault)];
}

const sound = {
  plain: [{ 'a.test.js': 'holds (always)' }],
  cases: [{ 'a.test.js': 'holds for %i' }, { untested: 'A reason.' }],
  skipped: [{ 'a.test.js': 'is skipped' }],
};

test('with Node alone, a cited test may pass or be skipped', () => {
  expect(runWith(sound, {})).toEqual([0, []]);
});

test('in CI, a cited test that did not run and pass fails the run', () => {
  const broken = {
    unreached: [{ 'a.test.js': 'is never reached' }],
    part: [{ 'a.test.js': 'holds' }],
    gone: [{ 'b.test.js': 'holds (always)' }],
    empty: [],
  };
  expect(runWith({ ...sound, ...broken }, { POSTERN_TEST_ALL: '1' })).toEqual([1, ['skipped', ...Object.keys(broken)]]);
});
