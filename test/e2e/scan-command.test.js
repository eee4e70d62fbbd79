import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { jsonLines, newUser } from '../support/postern.js';

test('explains a verdict and runs nothing', async () => {
  const user = newUser();
  const { code, stdout } = await user.run(['scan', 'command', 'touch made; git stash drop']);
  expect(code).toBe(0);
  expect(stdout).toMatch(/^ask: it needs a yes\n {2}git-drop: deletes stashes/);
  expect(existsSync(join(user.work, 'made'))).toBe(false);
});

test("a batch gets one answer a line, under the owner's settings", async () => {
  const user = newUser({ approvals: { deny: ['npm publish*'] }, command_allowlist: ['recursive delete'] });
  const lines = ['ls\npwd', 'rm -r old', 'git clean -f', 'npm publish'].map((line) => JSON.stringify(line));
  const { code, stdout } = await user.run(['scan', 'command', '--batch'], { input: `\ufeff${lines.join('\r\n')}\n\n` });
  expect(code).toBe(0);
  expect(jsonLines(stdout)).toEqual([
    { verdict: 'allow', rules: [] },
    { verdict: 'allow', rules: [] },
    { verdict: 'ask', rules: ['git-clean'] },
    { verdict: 'deny', rules: ['owner-deny', 'publish'] },
  ]);
});

test('a bad line in a batch is named, and the rest stay in step', async () => {
  const { code, stdout, stderr } = await newUser().run(['scan', 'command', '--batch'], { input: 'ls\n"ls"\n' });
  expect([code, jsonLines(stdout).map(({ verdict }) => verdict)]).toEqual([1, ['deny', 'allow']]);
  expect(stderr).toContain('Line 1 is not a JSON string');
});

test('with no command it says how to give one', async () => {
  const { code, stderr } = await newUser().run(['scan', 'command']);
  expect(code).toBe(2);
  expect(stderr).toContain('Give one command in quotes');
});
