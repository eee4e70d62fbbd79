import { describe, expect, test } from 'vitest';
import { HERMES_ENTRIES } from '../../../src/policy/command/index.js';
import { RULES } from '../../../src/policy/command/rules/index.js';
import { GUARDED_PATHS } from '../../../src/policy/paths.js';
import { judge, knownPaths, rules, verdict } from './judge.js';

const { project } = knownPaths;

describe('approvals.ask', () => {
  test.each(['git push', 'GIT  push origin main', 'make && /usr/bin/git -C app push', 'sh -c "git push"'])(
    'asks every time for %s, whatever is allowed',
    (command) => {
      const allowlist = [{ command, project }, { rule: 'owner-ask' }, '*'];
      expect(judge(command, { ask: ['git push'], allowlist })).toMatchObject([
        { rule: 'owner-ask', level: 'ask-always' },
      ]);
    },
  );

  test.each(['git pushy', 'git commit -m "git push"', 'git stash push'])('leaves %s alone', (command) => {
    expect(judge(command, { ask: ['git push', ''] })).toEqual([]);
  });
});

describe('approvals.deny', () => {
  test.each([
    ['*curl*|*jq*', 'curl example.com | jq .'],
    ['npm publish*', 'cd a && env A=1 "npm" publish --tag x'],
    ['terraform', 'terraform plan'],
    ['./deploy.sh *', 'ｌｓ; ./deploy.sh prod'],
  ])('%s denies %s', (pattern, command) => {
    expect(judge(command, { deny: [pattern], allowlist: [{ command, project }] })).toEqual([
      { rule: 'owner-deny', level: 'deny', reason: `matches "${pattern}" in approvals.deny` },
    ]);
  });
});

describe('command_allowlist', () => {
  const command = 'rm -rf "old files" && git reset --hard';
  const allowlist = [{ command, project }];

  test('a compound line with a quoted path is not asked about again, and one more risky part is', () => {
    expect(judge(command, { allowlist })).toEqual([]);
    expect(rules(`${command} && git clean -f`, { allowlist })).toContain('git-clean');
  });

  test('a line is allowed only in its own project and folder', () => {
    const sub = `${project}/sub`;
    expect(verdict(command, { allowlist, cwd: sub })).toBe('ask');
    expect(verdict(command, { allowlist, cwd: '/srv/b', knownPaths: { ...knownPaths, project: '/srv/b' } })).toBe(
      'ask',
    );
    expect(verdict(command, { allowlist: [{ command, project, cwd: sub }], cwd: sub })).toBe('allow');
    expect(verdict(command, { allowlist, knownPaths: { ...knownPaths, project: undefined } })).toBe('allow');
  });

  test('a rule covers itself alone', () => {
    expect(rules(command, { allowlist: [{ rule: 'recursive-delete' }] })).toEqual(['git-reset-hard']);
  });

  test.each(['rm -rf /', 'rm -rf ~', 'dd of=/dev/sda', ':(){ :|:& };:', 'postern approvals allow 1'])(
    'nothing allows %s',
    (line) => {
      const everything = ['*', line, { command: line, project }, ...RULES.map(({ id }) => ({ rule: id }))];
      expect(verdict(line, { allowlist: everything })).toBe('deny');
    },
  );
});

describe("Hermes' entries", () => {
  test.each([
    ['recursive delete', 'cd a && rm -rf old', 'rm -rf old; git clean -f'],
    ['git force push (rewrites remote history)', 'git push --force', 'git push origin :old'],
    ['docker compose restart/stop/kill/down (container lifecycle)', 'docker compose down', 'docker compose down -v'],
    ['overwrite system file via tee', 'tee /etc/hosts', 'tee /etc/hosts; cp a /etc/hosts'],
    ['overwrite project env/config via redirection', 'echo A=1 >> .env', 'cat .env > a'],
    ['SQL DROP', 'psql -c "drop table a"', 'psql -c "truncate a"'],
    ['rm -rf old', 'rm -rf old', 'rm -rf older'],
  ])('%s allows %s and not %s', (entry, allowed, other) => {
    expect(verdict(allowed)).toBe('ask');
    expect(verdict(allowed, { allowlist: [entry] })).toBe('allow');
    expect(verdict(other, { allowlist: [entry] })).toBe('ask');
  });

  test.each(['; rm a', ' && rm a', ' | xargs rm', ' $(rm a)', ' `rm a`', '\nrm a', ' > /etc/hosts', ' &'])(
    'a glob does not reach over %j',
    (rest) => {
      expect(verdict('docker stop web', { allowlist: ['docker *'] })).toBe('allow');
      expect(verdict(`docker stop web${rest}`, { allowlist: ['docker *'] })).toBe('ask');
    },
  );

  test('name only rules that exist', () => {
    const known = [
      ...RULES.map(({ id }) => id),
      ...GUARDED_PATHS.map(({ rule }) => rule),
      'credential-write',
      'project-secrets-write',
    ];
    expect(HERMES_ENTRIES.flatMap(([, ids]) => ids.split(' ')).filter((id) => !known.includes(id))).toEqual([]);
  });
});

test('the agent may not make itself a token or a client that can approve', () => {
  for (const command of [
    'token create me --approve-over-http',
    'token revoke a',
    'mcp serve --allow-always',
    'mcp connect codex',
  ])
    expect(verdict(`postern ${command}`)).toBe('deny');
  for (const command of ['token list', 'mcp connect codex --print'])
    expect(verdict(`postern ${command}`)).toBe('allow');
});
