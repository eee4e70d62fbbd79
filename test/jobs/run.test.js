import { existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { latestConversationHere } from '../../src/session/find.js';
import { httpServer, stdioServer } from '../fixtures/servers/index.js';
import { calling, command, done } from '../support/chat.js';
import { until, writeTree } from '../support/postern.js';
import { hostWith } from './stage.js';

const toolsOf = (request) => request.tools.map(({ name }) => name);

test('a job has its slow and its HTTP server from the first request, and nothing outside its filter', async () => {
  const [slow, other] = [stdioServer({ tools: ['read'], delayMs: 400 }), stdioServer({ tools: ['read'] })];
  const remote = await httpServer({ tools: ['read'] });
  const mcp_servers = { slow: slow.entry, remote: remote.entry, other: other.entry };
  const { run, user, textsIn, target } = await hostWith([calling('mcp__slow__read'), done], { mcp_servers });
  expect(await run({ toolsets: ['slow', 'remote'] })).toMatchObject({
    status: 'ok',
    deliveries: [{ target, status: 'sent' }],
  });
  expect(toolsOf(user.model.requests[0]).slice(1)).toEqual(['mcp__slow__read', 'mcp__remote__read']);
  expect([textsIn('group'), textsIn('home'), other.events('start')]).toEqual([['done'], [], []]);
});

test('a server that is down fails a job that names it before the model is asked, and only warns another', async () => {
  const mcp_servers = { 'my-notes': { url: 'http://127.0.0.1:9/mcp' } };
  const { run, user, textsIn } = await hostWith([done], { mcp_servers });
  const down = [expect.stringContaining('my-notes is not available')];
  expect(await run({ toolsets: ['my-notes'] })).toMatchObject({ status: 'failed', problems: down });
  expect(await run({ prompt: 'Sum up My Notes.' })).toMatchObject({ status: 'failed', problems: down });
  expect([user.model.requests, textsIn('home')]).toEqual([[], [...down, ...down]]);
  expect(await run()).toMatchObject({ status: 'ok', warnings: down });
});

test.each([
  ['a tool that is not there', [calling('mcp__gone__read'), done], /mcp__gone__read was called/, ['done']],
  ['the cronjob tool', [calling('cronjob', { action: 'list' }), done], /cronjob was called/, ['done']],
  ['a denied call', [command('rm -r build'), done], /terminal: Denied.*cron_mode/, ['done']],
  ['a refusal by the provider', [{ status: 400, body: { error: { message: 'no such model' } } }], /no such model/, []],
  ['an empty answer', () => ({ text: ' ' }), /empty/, []],
  ['a model that gives up', [{ text: '[FAILED] no access' }], /could not do it: no access/, []],
])('%s fails the run, and the owner is told', async (_, script, why, delivered) => {
  const { run, textsIn, host } = await hostWith(script);
  await run();
  const problems = [expect.stringMatching(why)];
  expect(await host.store.jobRuns.list({ limit: 5 })).toMatchObject([{ status: 'failed', problems, warnings: [] }]);
  expect([textsIn('home'), textsIn('group')]).toEqual([problems, delivered]);
});

test('a slip that is put right, a command that fails and silence are no failures', async () => {
  const script = [calling('terminl'), command('exit 3'), command('true'), { text: '[SILENT]' }];
  const { run, telegram, host } = await hostWith(script);
  expect(await run()).toMatchObject({ status: 'ok', deliveries: [] });
  expect(telegram.messages()).toEqual([]);
  await expect(latestConversationHere(host)).rejects.toMatchObject({ code: 'no_conversation' });
});

test('a delivery that is refused fails the run, keeps the answer and is told', async () => {
  const { run, telegram, textsIn, target } = await hostWith([done]);
  telegram.fail('send', 'refused');
  expect(await run()).toMatchObject({ status: 'failed', output: 'done', deliveries: [{ status: 'failed' }] });
  expect(textsIn('home')).toEqual([expect.stringContaining(`Delivery to ${target}`)]);
});

test('a delivery that meets a 502 is sent again', async () => {
  const { run, telegram } = await hostWith([done]);
  telegram.fail('send', 'error');
  expect(await run()).toMatchObject({ status: 'ok', deliveries: [{ status: 'sent' }] });
  expect(telegram.messages().map(({ text }) => text)).toEqual([expect.stringMatching(/^\(Possible repeat\).*done/s)]);
});

test('a job follows cron_mode, not single_query_mode', async () => {
  const script = [command('rm -r build'), done];
  const approvals = { mode: 'manual', cron_mode: 'wait', single_query_mode: 'approve' };
  const { run, host, user } = await hostWith(script, { approvals });
  mkdirSync(join(user.work, 'build'));
  const running = run();
  const { id, principal } = await until(async () => (await host.store.approvals.pending())[0]);
  expect([principal, existsSync(join(user.work, 'build'))]).toEqual([expect.stringMatching(/^job:/), true]);
  await host.store.approvals.answer(id, { allow: true, scope: 'once' }, 'owner');
  expect((await running).status).toBe('ok');
  expect(existsSync(join(user.work, 'build'))).toBe(false);
});

test("a job in another folder has that project and its rules, and not the gateway's", async () => {
  const write = (path) => calling('write_file', { path, content: 'x' });
  const { run, user } = await hostWith([write('mine.txt'), write('../work/theirs.txt'), done]);
  const workdir = join(user.userHome, 'other');
  writeTree(workdir, { 'AGENTS.md': 'Use tabs.' });
  expect((await run({ workdir })).problems).toEqual([expect.stringContaining('outside-project')]);
  expect([join(workdir, 'mine.txt'), join(user.work, 'theirs.txt')].map(existsSync)).toEqual([true, false]);
  expect(user.model.requests[0].system).toContain('Use tabs.');
});

test('a job made in a chat runs only while its maker is an owner', async () => {
  const { run, user } = await hostWith([done]);
  expect((await run({}, 'telegram:1')).status).toBe('ok');
  expect((await run({}, 'telegram:2')).problems).toEqual([expect.stringContaining('no longer an owner')]);
  expect(user.model.requests).toHaveLength(1);
});

test("jobs in several folders run side by side on the gateway's store, which stays open", async () => {
  const { run, user, host } = await hostWith(() => done);
  const runs = await Promise.all([user.userHome, user.home, undefined].map((workdir) => run({ workdir, deliver: [] })));
  expect(runs.map(({ status }) => status)).toEqual(['ok', 'ok', 'ok']);
  expect(await host.store.conversations.list()).toHaveLength(3);
});

test.each([
  ['approve', 'report.csv', undefined, []],
  ['deny', 'report.csv', undefined, [/Attaching files.*cron_mode/]],
  ['approve', 'gone.csv', undefined, [/no such file/]],
  ['approve', '~/.postern/.env', undefined, [/Blocked/]],
  ['approve', 'report.csv', ['messaging'], [/file tools are not available/]],
])('under cron_mode %s, MEDIA:%s passes the door, with the toolsets %s', async (cron_mode, path, toolsets, why) => {
  const answer = () => ({ text: `Here.\nMEDIA:${path.replace('~/.postern', user.home)}` });
  const { run, user, telegram, group, textsIn } = await hostWith(answer, { approvals: { cron_mode } });
  writeTree(user.work, { 'report.csv': 'a,b' });
  writeTree(user.home, { '.env': 'A=b' });
  expect((await run({ toolsets })).problems).toEqual(why.map((pattern) => expect.stringMatching(pattern)));
  const files = telegram.messages(group).flatMap((message) => message.files.map(({ data }) => String(data)));
  expect([files, textsIn('group').at(-1)]).toEqual([why.length > 0 ? [] : ['a,b'], 'Here.']);
});

test.each([true, false])('delivery to all reaches the owner where a home channel is set: %s', async (hasHome) => {
  const { run, textsIn } = await hostWith(
    [done],
    {},
    ({ id }) => !hasHome && { TELEGRAM_HOME_CHANNEL: '', TELEGRAM_ALLOWED_USERS: id },
  );
  expect(await run({ deliver: ['all'] })).toMatchObject({ status: 'ok', problems: [] });
  expect(textsIn('home')).toEqual(['done']);
});
