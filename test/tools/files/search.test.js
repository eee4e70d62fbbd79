import { execFileSync } from 'node:child_process';
import { symlinkSync, utimesSync } from 'node:fs';
import { expect, test } from 'vitest';
import { needsProgram } from '../../support/needs.js';
import { KEY_BODY, PRIVATE_KEY, project, utf16 } from '../harness.js';

const holding = (names) => Object.fromEntries(names.map((name) => [name, 'needle\n']));
const found = async ({ call }, args) =>
  (await call('search_files', { pattern: 'needle', output_mode: 'files_only', ...args })).files.sort();

test('finds lines, with context, counts and pages', async () => {
  const { call } = project({ 'a.py': 'x\r\nhit 1\r\ny\r\nhit 2\r\n', 'src/b.ts': utf16('hit 3'), bin: 'hit 4\0\0' });
  expect(await call('search_files', { pattern: 'hit 1$', context: 1 })).toEqual({
    total_count: 1,
    matches: [{ path: 'a.py', line: 2, content: 'hit 1', before: ['x'], after: ['y'] }],
    truncated: false,
  });
  const pages = await Promise.all(
    [0, 1, 2].map((offset) => call('search_files', { pattern: 'hit', limit: 1, offset })),
  );
  expect(pages.map(({ matches, truncated }) => [...matches.map((match) => match.content), truncated])).toEqual([
    ['hit 1', true],
    ['hit 2', true],
    ['hit 3', false],
  ]);
  expect((await call('search_files', { pattern: 'hit', output_mode: 'count' })).counts).toEqual({
    'a.py': 2,
    'src/b.ts': 1,
  });
  expect((await call('search_files', { pattern: 'hit', path: 'src/b.ts' })).matches[0].path).toBe('src/b.ts');
});

test('finds names, newest first, and filters by glob', async () => {
  const tools = project(holding(['old.ts', 'src/new.ts', 'src/config.json']));
  utimesSync(tools.at('old.ts'), 1, 1);
  const named = async (pattern) => (await tools.call('search_files', { pattern, target: 'files' })).files;
  expect(await named('*.ts')).toEqual(['src/new.ts', 'old.ts']);
  expect(await named('conf')).toEqual(['src/config.json']);
  expect(await found(tools, { file_glob: 'src/*.{ts,js}' })).toEqual(['src/new.ts']);
  expect(await found(tools, { file_glob: '!*.ts' })).toEqual(['src/config.json']);
});

const IGNORING = {
  ...holding(['a', 'a.log', 'top', 'private', 'build/b', 'sub/top', 'sub/x.log', 'sub/keep.log', 'sub/own', '.ci/c']),
  '.gitignore': '\ufeff*.log\r\n/top\r\nbuild/\r\n',
  'sub/.gitignore': '!keep.log\nown\n',
  '.git/info/exclude': 'private\n# needle',
};

test('respects .gitignore from any folder, unless an ignored one is named', async () => {
  const tools = project(IGNORING);
  expect(await found(tools)).toEqual(['.ci/c', 'a', 'sub/keep.log', 'sub/top']);
  expect(await found(tools, { path: 'sub' })).toEqual(['sub/keep.log', 'sub/top']);
  expect(await found(tools, { path: 'build' })).toEqual(['build/b']);
});

test.skipIf(!needsProgram('search against git', 'git'))('lists the files that git lists', async () => {
  const files = {
    ...IGNORING,
    ...holding(['sub/build/in', 'sub/build/in.log', 'A.LOG', '...']),
    'sub/.gitignore': '!build/\n',
  };
  const { work, userHome, call } = project(files);
  const git = (...args) =>
    execFileSync('git', args, { cwd: work, env: { PATH: process.env.PATH, HOME: userHome }, stdio: 'pipe' });
  git('init');
  const listed = git('ls-files', '--others', '--exclude-standard').toString().trim().split('\n');
  expect((await call('search_files', { pattern: '*', target: 'files' })).files.sort()).toEqual(listed.sort());
});

test('leaves out guarded files, says so, and follows no link', async () => {
  const tools = project(holding(['a', '.env', '../.ssh/id_ed25519', '../.postern/auth.json', '../.aws/credentials']));
  symlinkSync('../.ssh', tools.at('keys'));
  symlinkSync('.env', tools.at('settings'));
  expect(await found(tools, { path: '~' })).toEqual(['~/work/a']);
  expect((await tools.call('search_files', { pattern: 'needle' })).skipped).toEqual({ guarded: 1 });
  const direct = await tools.plan('search_files', { pattern: 'needle', path: 'settings' });
  expect(direct.actions).toMatchObject([{ kind: 'read', path: tools.at('.env') }]);
});

test('masks lines of a private key, and shows the matching part of a long line', async () => {
  const { call } = project({ notes: PRIVATE_KEY, wide: `${'x '.repeat(9000)}needle${' y'.repeat(9000)}` });
  const everything = JSON.stringify(await call('search_files', { pattern: '.', context: 2 }));
  for (const line of KEY_BODY) expect(everything).not.toContain(line);
  expect((await call('search_files', { pattern: 'needle' })).matches[0].content).toMatch(/^.{1,200}needle.{1,500}$/);
});

test.each(['(?i)NEEDLE', '^[[:alpha:]]+$', '(?P<n>e){2}', '\\p{Ll}{6}', 'needle\\-?'])(
  'understands %s',
  async (pattern) => {
    expect(await found(project(holding(['a'])), { pattern })).toEqual(['a']);
  },
);

test('a broken or explosive pattern is an error, not a hang', async () => {
  const { run } = project({ a: `${'a'.repeat(80)}!` });
  await expect(run('search_files', { pattern: '*.ts' })).rejects.toThrow(/not a regular expression.*target=files/);
  await expect(run('search_files', { pattern: '(a+)+$' })).rejects.toMatchObject({ code: 'slow_pattern' });
});

test('stops when cancelled', async () => {
  const signal = AbortSignal.abort(new Error('cancelled'));
  await expect(project(holding(['a'])).run('search_files', { pattern: 'x' }, { signal })).rejects.toThrow('cancelled');
});
