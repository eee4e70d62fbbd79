import { expect, test } from 'vitest';
import { isGuardedFromReading, judgePath } from '../../src/policy/paths.js';

const KNOWN_PATHS = {
  userHome: '/home/me',
  posternHome: '/home/me/.postern',
  configFile: '/home/me/app/conf/postern.yaml',
  project: '/home/me/app',
};

function judge(kind, path, { given = path, protectRuleFiles = true, ...places } = {}) {
  const findings = judgePath({ kind, path, given }, { ...KNOWN_PATHS, ...places }, { protectRuleFiles });
  return findings.map(({ level, rule }) => `${level} ${rule}`);
}

test.each([
  ['/home/me/app/src/env.ts', []],
  ['/home/me/app/.env.example', []],
  ['/home/me/app/.git/HEAD', []],
  ['/home/me/app/AGENTS.md', []],
  ['/home/me/.ssh/id_rsa.pub', []],
  ['/home/me/.postern-notes/auth.json', []],
  ['/etc/hosts', []],
  ['/home/me/app/.env.local', ['ask credential-file']],
  ['/home/me/.ssh/work', ['ask credential-file']],
  ['/home/me/.AWS/Credentials', ['ask credential-file']],
  ['/home/me/.ſsh/work', ['ask credential-file']],
  ['C:\\app\\.env::$DATA', ['ask credential-file']],
  ['C:\\app\\.env. ', ['ask credential-file']],
  ['/home/me/.postern/config.yaml', ['ask postern-home']],
  ['/home/me/.postern/.env', ['deny postern-secrets']],
  ['/home/me/.Postern/AUTH.json', ['deny postern-secrets']],
  ['/home/me/.postern/state.db-wal', ['deny postern-secrets']],
  ['/home/me/.postern/mcp-tokens/a.json', ['deny postern-secrets']],
  ['/proc/12/environ', ['deny postern-secrets']],
])('reading %s gives %j', (path, expected) => {
  expect(judge('read', path)).toEqual(expected);
  expect(isGuardedFromReading(path, KNOWN_PATHS)).toBe(expected.length > 0);
});

test.each([
  ['/home/me/app/src/main.ts', []],
  ['/home/me/app/.gitignore', []],
  ['/home/me/app/..notes', []],
  ['/home/me/app/etc/app.conf', []],
  ['/home/me/app2/main.ts', ['ask outside-project']],
  ['/home/me/app/.GIT/hooks/pre-commit', ['ask git-internals']],
  ['/home/me/app/.env', ['ask credential-file']],
  ['/home/me/app/.claude/settings.json', ['ask agent-settings']],
  ['/home/me/app/.mcp.json', ['ask agent-settings']],
  ['/home/me/app/docs/agents.md', ['ask-always rule-file']],
  ['/home/me/.zshrc', ['ask startup-file', 'ask outside-project']],
  ['/home/me/.ssh/id_rsa.pub', ['ask credential-file', 'ask outside-project']],
  ['/private/etc/hosts', ['ask system-file', 'ask outside-project']],
  ['/home/me/app/conf/postern.yaml', ['deny postern-settings']],
  ['/home/me/.postern/config.yaml', ['deny postern-settings', 'ask outside-project']],
  ['/home/me/.postern/cache/osv/a.json', ['deny postern-settings', 'ask outside-project']],
])('writing %s gives %j', (path, expected) => expect(judge('write', path)).toEqual(expected));

test('both ends of a link are judged', () => {
  expect(judge('read', '/home/me/.postern/.env', { given: '/home/me/app/notes' })).toEqual(['deny postern-secrets']);
  expect(judge('read', '/vault/a', { given: '~/app/../.postern/.env' })).toEqual(['deny postern-secrets']);
  expect(judge('write', '/home/me/app/docs/a.md', { given: 'CLAUDE.md' })).toEqual(['ask-always rule-file']);
  expect(judge('write', '/tmp/a', { given: '/home/me/app/a' })).toEqual(['ask outside-project']);
});

test('without a project every write asks', () => {
  expect(judge('write', '/home/me/notes.txt', { project: undefined })).toEqual(['ask outside-project']);
});

test('the protection of rule files can be switched off', () => {
  expect(judge('write', '/home/me/app/AGENTS.md', { protectRuleFiles: false })).toEqual([]);
});

test.each(['/usr/src/app', '/home/me/app/.claude/worktrees/fix'])('a project in %s is an ordinary one', (project) => {
  expect(judge('write', `${project}/lib/main.ts`, { project })).toEqual([]);
  expect(judge('write', `${project}/.claude/settings.json`, { project })).toEqual(['ask agent-settings']);
});
