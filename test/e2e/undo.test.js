import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { noteStored } from '../../src/policy/flows/record.js';
import { newOrigins } from '../../src/types/origins.js';
import { call, parrot } from '../apps/gateway/stage.js';
import { calling, command, done, scriptedUser } from '../support/chat.js';
import { hostOf } from '../support/host.js';
import { root } from '../support/needs.js';
import { until, writeTree } from '../support/postern.js';

const security = { tirith_enabled: false };
const TOKEN = `ghp_${'a1B2c3D4e5F6'.repeat(3)}`;

async function stage(script, files, config) {
  const user = await scriptedUser(script, { security, ...config });
  writeTree(user.work, files);
  return { ...user, read: (name) => readFileSync(join(user.work, name), 'utf8') };
}

test('a later process undoes and redoes what a script did, and the model is told', async () => {
  const files = { 'tidy.sh': 'rm dev.db; echo new > a; echo x > b', 'dev.db': 'rows', a: 'old' };
  const user = await stage([command('sh tidy.sh'), done, done], files);
  expect((await user.events()).slice(-2)).toMatchObject([
    { text: 'Changed 3 files: a, b, dev.db' },
    { type: 'turn_end' },
  ]);
  expect(await user.run(['undo'])).toMatchObject({ code: 2, stdout: expect.stringContaining('recreate dev.db') });
  expect(await user.run(['undo', '--yes'], { env: { POSTERN_CHILD: '1' } })).toMatchObject({ code: 1 });
  expect(await user.json('undo', '--dry-run', '--yes')).toMatchObject({ applied: false });
  expect(user.read('a')).toBe('new\n');

  expect(await user.json('undo', '--yes')).toMatchObject({ applied: true, kept: [] });
  expect([readdirSync(user.work), user.read('a')]).toEqual([['a', 'dev.db', 'tidy.sh'], 'old']);
  await user.ask('--continue');
  expect(JSON.stringify(user.model.requests.at(-1).body.messages)).toMatch(/The user undid.*dev\.db/);
  expect((await user.run(['redo', '--yes'])).stdout).toContain('Restored 1 file. Recreated 1 file. Removed 1 file.');

  const kept = join(user.home, 'checkpoints');
  for (const name of readdirSync(kept, { recursive: true })) expect(statSync(join(kept, name)).mode & 0o077).toBe(0);
  await user.run(['sessions', 'delete', 'latest']);
  expect([await user.json('checkpoints', 'list'), readdirSync(kept)]).toEqual([[], ['tally.json']]);
});

test('a turn whose process was killed can be undone', async () => {
  const user = await stage([command('sh slow.sh')], { a: 'old', 'slow.sh': 'echo new > a; touch began; sleep 60' });
  const { child, done: ended } = user.start(['chat', '-q', 'go']);
  await until(() => existsSync(join(user.work, 'began')));
  child.kill('SIGKILL');
  await ended;
  await user.run(['undo', '--yes']);
  expect([readdirSync(user.work), user.read('a')]).toEqual([['a', 'slow.sh'], 'old']);
});

test("a sub-agent's call to a local server is covered", async () => {
  const user = await stage([], { a: 'old' });
  const script = [
    calling('delegate_task', { goal: 'write' }),
    calling('mcp__fs__write_file', { path: join(user.work, 'a'), content: 'new' }),
    done,
    done,
  ];
  const server = join(root, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');
  const fs = { command: process.execPath, args: [server, user.work], trust: 'full' };
  const other = await scriptedUser(script, { security, mcp_servers: { fs } });
  await other.run(['chat', '-q', 'go', '--yolo'], { cwd: user.work });
  expect(user.read('a')).toBe('new');
  await other.run(['undo', '--yes'], { cwd: user.work });
  expect(user.read('a')).toBe('old');
});

test('/diff masks secrets, and /rewind takes back files and messages and keeps the old branch', async () => {
  const user = await stage(parrot, { a: `${TOKEN}\n`, 'set.sh': 'echo WORD=plain > .env' });
  const host = await hostOf(user);
  const session = await host.session({ principal: host.owner() });
  const say = (to, ...what) => to.send([{ type: 'text', text: call(...what) }]);
  await say(session, 'read_file', { path: 'a' });
  expect(existsSync(join(user.home, 'checkpoints'))).toBe(false);
  await say(session, 'terminal', { command: 'echo one >> a' });
  await say(session, 'terminal', { command: 'echo two >> a; sh set.sh' });
  const shown = async (line, to = session) => (await to.command(line)).output.join('\n');
  expect(await shown('/diff')).toMatch(/\.env: added; not shown.* \[REDACTED-\w+\]\n one\n\+two/s);
  expect(await shown('/diff all')).toContain('+one\n+two');
  expect(await shown('/rewind 2 files')).toContain('To go ahead: /rewind 2 files yes');

  const { resume, draft } = await session.command('/rewind 3 both yes');
  expect([user.read('a'), resume.messages, draft]).toEqual([`${TOKEN}\none\n`, 8, expect.stringContaining('echo two')]);
  expect((await host.store.conversations.messages(session.id)).length).toBeGreaterThanOrEqual(12);
  const branch = await host.session({ principal: host.owner(), resume });
  await say(branch, 'write_file', { path: 'd/b', content: 'b' });
  await shown('/rewind 2 files yes', branch);
  expect([readdirSync(user.work), user.read('a')]).toEqual([['a', 'set.sh'], `${TOKEN}\n`]);
  // A command chose the names in the note, so they must not count as the user's words.
  const origins = newOrigins();
  const note = (await host.store.conversations.messages(branch.id)).at(-1);
  noteStored(origins, [note]);
  expect([note.content[0].text, origins.words]).toEqual([expect.stringContaining('d/b'), []]);
  await shown('/redo yes', branch);
  expect(user.read('a')).toBe(`${TOKEN}\none\n`);
  expect((await say(branch, 'read_file', { path: join(user.home, 'checkpoints/tally.json') })).text).not.toContain(
    'prunedAt',
  );
});
