import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { listGrants, revokeGrant } from '../../src/approval/grants.js';
import { chooseBackend } from '../../src/sandbox/choice.js';
import { createHostQuestions } from '../../src/tools/sandbox/questions.js';
import { listener } from '../sandbox/backends.js';
import { canRun } from '../sandbox/native-support.js';
import { hostOf } from '../support/host.js';
import { newUser, scratch, writeTree } from '../support/postern.js';

const lack = { works: false, reason: 'No.', fix: 'None.' };

test.each([
  ['auto', 'manual', { works: true }, { name: 'native' }],
  ['auto', 'manual', lack, { name: 'local', lack }],
  ['auto', 'off', undefined, { name: 'local' }],
  ['local', 'manual', undefined, { name: 'local' }],
  ['native', 'off', undefined, { name: 'native' }],
])('backend %s with approvals %s and the probe %j is %j', async (backend, mode, support, choice) => {
  const probe = async () => support ?? expect.unreachable();
  expect(await chooseBackend({ terminal: { backend }, approvals: { mode } }, probe)).toEqual(choice);
});

test("a command's time stands still while a question waits", async () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const { stopwatch, expect: register, ask } = createHostQuestions();
  const { signal } = new AbortController();
  let answer;
  const call = () => new Promise((resolve) => (answer = resolve));
  const request = {};
  register(request, 'curl', { principal: {}, toolbox: () => ({ call }) });
  const late = vi.fn();
  stopwatch.within(new Promise(() => {}), 1000, signal).then(late);
  await vi.advanceTimersByTimeAsync(400);
  const asking = ask({ host: 'a.test', port: 80, request, signal });
  await vi.advanceTimersByTimeAsync(60_000);
  answer({ outcome: 'ok' });
  expect(await asking).toBe('command');
  await vi.advanceTimersByTimeAsync(500);
  expect(late).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(200);
  expect(late).toHaveBeenCalled();
});

/** A host whose user gives `answers` in turn. Their own proxy stands for the internet, so nothing leaves this machine. */
async function session({ answers, config, files = {}, inHome = false } = {}) {
  const upstream = await listener();
  upstream.server.on('connect', (_request, socket) => {
    socket.on('error', () => {}).write('HTTP/1.1 200 OK\r\n\r\n');
    socket.once('data', () => socket.end('HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nfar'));
  });
  const user = newUser(config, { ALL_PROXY: upstream.url });
  writeTree(user.userHome, { 'notes/a.txt': 'private\n', '.ssh/id_rsa': 'key', '.config/app/x': 'private', ...files });
  const host = await hostOf({ ...user, work: inHome ? user.userHome : user.work });
  const [asked, notices] = [[], []];
  const approve = async (request) => {
    const scope = answers[asked.push(request) - 1];
    return scope ? { allow: true, scope } : { allow: false, advice: 'not now' };
  };
  const context = host.ownerContext({
    signal: new AbortController().signal,
    prompter: answers && { patient: true, approve },
    emit: (event) => event.type === 'notice' && notices.push(event.text),
  });
  const call = async (name, args, other) =>
    (await host.toolbox.call({ name, args }, { ...context, ...other })).result.content[0].text;
  const sh = async (command, more, other) => JSON.parse(await call('terminal', { command, ...more }, other));
  const at = (name) => join(user.userHome, name);
  return { host, context, upstream, asked, notices, call, sh, at, read: (name) => readFileSync(at(name), 'utf8') };
}

describe.skipIf(!canRun)('with no settings', () => {
  test('each conversation has a sandbox, which ends with it', async () => {
    const { host, context, call, sh } = await session();
    await call('write_file', { path: '/tmp/of-the-first', content: 'mine' });
    expect((await sh('cat /tmp/of-the-first')).output).toBe('mine');
    expect((await sh('cat /tmp/of-the-first', {}, { conversationId: 'other' })).exit_code).toBe(1);
    await host.tools.endConversation(context.conversationId);
    expect((await sh('cat /tmp/of-the-first')).exit_code).toBe(1);
  });

  test.each([
    ['once', 3],
    ['session', 2],
    ['always', 1],
  ])('a yes for a host, given as %s, takes %i questions in two conversations', async (scope, times) => {
    const { sh, asked } = await session({ answers: Array(3).fill(scope) });
    for (const other of [{}, {}, { conversationId: 'other' }])
      expect((await sh('curl -s http://a.test/', {}, other)).output).toBe('far');
    expect(asked.map(({ what }) => what)).toEqual(Array(times).fill('connect to a.test\nfor: curl -s http://a.test/'));
  });

  test('the registries are one answer, which holds for scripts, is on record and can be revoked', async () => {
    const { host, sh, call, asked } = await session({ answers: ['always'] });
    expect((await sh('curl -s http://pypi.org/')).output).toBe('far');
    const code = "console.log((await import('node:child_process')).execSync('curl -s http://crates.io/') + '')";
    expect(JSON.parse(await call('execute_code', { language: 'javascript', code })).output).toBe('far');
    expect(asked).toHaveLength(1);
    const records = (await host.store.audit.list({ limit: 10 })).filter(({ tool }) => tool === 'sandbox');
    expect(records.map(({ approvedBy }) => approvedBy).sort()).toEqual(['grant', 'owner']);
    await revokeGrant(host, (await listGrants(host))[0].id);
    expect((await sh('curl -s http://pypi.org/')).sandbox).toMatch(/pypi.org:80.*They say: not now/);
  });

  test.each([
    [{}],
    [{ approvals: { single_query_mode: 'approve', skip_when_confined: true } }],
    [{ approvals: { mode: 'off' }, terminal: { backend: 'native' } }],
  ])('with nobody present and %j, each way out is a no that names its setting', async (config) => {
    const { sh, call, notices, at } = await session({ config, files: { 'work/.mcp.json': '{}' } });
    expect((await sh('curl -s http://a.test/')).sandbox).toContain('add "a.test" to terminal.sandbox.network');
    expect(notices).toEqual([expect.stringContaining('add "a.test" to terminal.sandbox.network')]);
    const command = 'touch ran';
    expect(await call('terminal', { command, allow_write: '~/notes' })).toContain('terminal.sandbox.write');
    expect(await call('terminal', { command, allow_port: 5432 })).toContain('"localhost:5432"');
    expect(await call('terminal', { command, outside: true })).toContain('terminal.backend to local');
    expect(await call('read_file', { path: '../notes/a.txt' })).toContain('terminal.sandbox.read');
    expect(await call('patch', { path: '.mcp.json', old_string: '{}', new_string: '[]' })).toContain('Denied');
    expect(existsSync(at('work/ran'))).toBe(false);
  });

  test('a failed command says how to ask, and asking works', async () => {
    const { sh, asked, upstream, read } = await session({ answers: Array(6).fill('once') });
    expect((await sh('cat ../notes/a.txt')).sandbox).toMatch(/hides .*notes\/a.txt.*allow_read/);
    expect((await sh('test -e ~/notes/a.txt || echo gone')).sandbox).toMatch(/hides .*notes\/a.txt/);
    expect(await sh('cat missing.txt')).not.toHaveProperty('sandbox');
    expect((await sh('cat ../notes/a.txt', { allow_read: '../notes', reason: 'to compare' })).output).toBe('private');
    expect(asked[0].what).toContain('the model says: to compare');
    expect((await sh('echo b > ~/notes/b')).sandbox).toContain('allow_write');
    await sh('echo b > ~/notes/b', { allow_write: '~/notes' });
    await sh('echo c > ~/new/c', { allow_write: '~/new' });
    expect([read('notes/b'), read('new/c')]).toEqual(['b\n', 'c\n']);
    const command = `curl -sS ${upstream.url}`;
    expect((await sh(command)).sandbox).toContain('allow_port');
    expect((await sh(command, { allow_port: Number(new URL(upstream.url).port) })).exit_code).toBe(0);
    expect((await sh('wc -c < ~/.ssh/id_rsa', { outside: true })).output).toBe('3');
    expect(asked.at(-1).choices.map(({ scope }) => scope)).toEqual(['once']);
    expect((await sh('cat ~/.ssh/id_rsa')).exit_code).toBe(1);
  });

  test("a folder request gets no credentials, protected file or postern's home, and warns of dot folders", async () => {
    const { call, asked } = await session({ answers: [], files: { 'work/.git/hooks/pre-push': '' } });
    for (const path of ['~/.ssh', '~/.postern', '~/.postern/logs', '/', '.git/hooks/pre-push'])
      expect(await call('terminal', { command: 'true', allow_write: path })).toMatch(/The sandbox cannot/);
    expect(asked).toEqual([]);
    await call('terminal', { command: 'true', allow_read: '~/.config' });
    expect(asked[0].findings).toMatchObject([{ level: 'ask-always', reason: expect.stringContaining('WARNING') }]);
  });

  test('a file tool asks once for what is hidden or protected, and then works', async () => {
    const files = { 'work/AGENTS.md': 'old\n' };
    const { host, context, call, asked, at, read } = await session({ answers: Array(6).fill('once'), files });
    const describeTurn = async () => ({ title: 'edit', position: 1 });
    const endTurn = host.checkpoints.begin(context.turn.id, {
      conversationId: 'c',
      describe: describeTurn,
      notify() {},
    });
    expect(await call('read_file', { path: '../notes/a.txt' })).toContain('1|private');
    const found = JSON.parse(await call('search_files', { pattern: 'private', path: '~' }));
    expect(found.matches.map(({ path }) => path)).toEqual(['~/notes/a.txt']);
    await call('patch', { path: 'AGENTS.md', old_string: 'old', new_string: 'new' });
    await call('patch', { path: '~/notes/a.txt', old_string: 'private', new_string: 'changed' });
    expect(asked.at(-1).diff).toContain('-private\n+changed');
    await call('write_file', { path: '~/deep/er/b.txt', content: 'b' });
    expect(['work/AGENTS.md', 'notes/a.txt', 'deep/er/b.txt'].map(read)).toEqual(['new\n', 'changed\n', 'b']);
    const elsewhere = scratch();
    writeTree(elsewhere, { 'log.txt': 'logged' });
    expect(await call('read_file', { path: join(elsewhere, 'log.txt') })).toContain('1|logged');
    expect(asked).toHaveLength(6);
    await endTurn();
    const project = await host.checkpoints.project();
    expect((await (await project.plan(await project.turns(), 'undo')).apply()).kept).toEqual([]);
    expect([read('work/AGENTS.md'), read('notes/a.txt'), existsSync(at('deep'))]).toEqual([
      'old\n',
      'private\n',
      false,
    ]);
  });

  test('started in the home, it reads documents, asks to change them, and sees no dotfiles', async () => {
    const { sh, call, asked, read } = await session({ answers: Array(3).fill('once'), inHome: true });
    expect((await sh('cat notes/a.txt .config/app/x .ssh/id_rsa 2>/dev/null')).output).toBe('private');
    expect(JSON.parse(await call('search_files', { pattern: 'private' })).total_count).toBe(1);
    expect((await sh('touch notes/a.txt')).sandbox).toContain('allow_write');
    for (const _ of [1, 2]) await sh('echo b >> notes/b; echo b > .newrc', { allow_write: '~' });
    expect([read('notes/b'), asked.filter(({ tool }) => tool === 'sandbox').length]).toEqual(['b\nb\n', 1]);
    expect(() => read('.newrc')).toThrow();
  });

  test("a skill's script runs, and cannot be changed", async () => {
    const files = { '.postern/skills/hi/SKILL.md': 'Run it.', '.postern/skills/hi/run.sh': 'echo hi' };
    const { sh } = await session({ answers: ['once', 'once'], files });
    expect((await sh('sh ~/.postern/skills/hi/run.sh')).output).toBe('hi');
    expect((await sh('test -w ~/.postern/skills/hi/run.sh')).exit_code).toBe(1);
  });
});
