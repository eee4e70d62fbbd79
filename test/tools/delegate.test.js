import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { askClarification } from '../../src/session/dialogue.js';
import { newOrigins } from '../../src/types/origins.js';
import { call as calls, parrot, runningStage, saidTo } from '../apps/gateway/stage.js';
import { calling, done } from '../support/chat.js';
import { until, writeTree } from '../support/postern.js';
import { answering, INJECTION, openStage } from './stage.js';

const delegating = (...goals) => calls('delegate_task', { tasks: goals.map((goal) => ({ goal })) });
const names = ({ tools }) => tools.map(({ name }) => name);

test('sub-agents run side by side, know only their task, and fail one by one', async () => {
  const script = async (request) => {
    const [task] = saidTo(request);
    if (!request.system.includes('sub-agent')) return parrot(request);
    await until(() => model.requests.length >= 4);
    return task === 'bad' ? { status: 400 } : { text: `did ${saidTo(request).join()}` };
  };
  const { say, model, host } = await openStage({ script });
  const { text } = await say(delegating('a', 'bad', 'c'));
  const { results } = JSON.parse(text.slice(text.indexOf('{')));
  expect(results.map(({ status, summary }) => `${status} ${summary}`)).toEqual([
    'completed did a',
    'error ',
    'completed did c',
  ]);
  const lacking = names(model.requests[0]).filter((name) => !names(model.requests[1]).includes(name));
  expect(lacking).toEqual(['todo', 'memory', 'clarify', 'delegate_task']);
  expect(await host.store.conversations.list()).toHaveLength(1);
});

test('depth, number and scope are bounded', async () => {
  const { say, call, model, host } = await openStage({
    script: parrot,
    config: { delegation: { max_spawn_depth: 2 } },
  });
  const who = host.owner(['delegation', 'skills']);
  expect((await say(delegating(delegating('deep')), { who })).text).toContain('re: deep');
  expect((await say(delegating(delegating(delegating('deeper'))), { who })).text).toContain('Unknown tool');
  expect((await say(delegating(calls('terminal', { command: 'echo hi' })), { who })).text).toContain('Unknown tool');
  expect(model.requests.flatMap(names)).not.toContain('terminal');
  expect((await say(delegating('a', 'b', 'c', 'd'))).text).toContain('Give 3 tasks at most');
  const turn = { id: 't', origins: newOrigins() };
  const tasks = [{ goal: 'a' }, { goal: 'b' }, { goal: 'c' }];
  for (let count = 0; count < 10; count++) await call('delegate_task', { tasks }, { turn });
  expect((await call('delegate_task', { goal: 'a' }, { turn })).failed).toMatch(/30 sub-agents at most/);
});

test("a sub-agent's approvals reach its parent's person, and suspicion goes both ways", async () => {
  const remove = calls('terminal', { command: 'rm -rf doomed' });
  const config = { command_allowlist: ['rm -rf doomed'] };
  const { call, user } = await openStage({ script: parrot, config });
  writeTree(user.userHome, { 'work/doomed/file': '', 'work/page.txt': INJECTION });
  const turn = { id: 't', origins: newOrigins() };
  await call('delegate_task', { tasks: [{ goal: calls('read_file', { path: 'page.txt' }) }] }, { turn });
  expect(turn.origins.suspicious).toBe(true);
  const prompter = answering(false);
  const answer = await call('delegate_task', { tasks: [{ goal: remove }] }, { turn, prompter });
  expect(JSON.stringify(answer)).toContain('The user denied this');
  expect(prompter.asked).toHaveLength(1);
  expect(existsSync(join(user.work, 'doomed'))).toBe(true);
});

test('each sub-agent holds its own card', async () => {
  const { say, call } = await openStage({ script: parrot, config: { tools: { enabled: ['kanban'] } } });
  for (const title of 'ab') await call('kanban_create', { title });
  await say(delegating(calls('kanban_claim'), calls('kanban_claim')));
  const { tasks } = await call('kanban_list', { status: 'running' });
  expect(new Set(tasks.map(({ claimed_by }) => claimed_by)).size).toBe(2);
});

test('cancelling the parent withdraws what its sub-agent waits for', async () => {
  const { say, host, model } = await openStage({ script: parrot });
  const stop = new AbortController();
  const prompter = { patient: true, approve: () => new Promise(() => {}) };
  const turn = say(delegating(calls('terminal', { command: 'rm -rf doomed' })), { prompter, signal: stop.signal });
  await until(async () => (await host.store.approvals.pending()).length === 1);
  stop.abort();
  expect((await turn).stop).toBe('cancelled');
  await until(async () => (await host.store.approvals.pending()).length === 0);
  expect(model.requests).toHaveLength(2);
});

test('clarify says so where nobody is present or nobody answers', async () => {
  const script = [calling('clarify', { question: 'Which?' }), done];
  const { say, model, call } = await openStage({ script, config: { approvals: { timeout: 0.05 } } });
  await say('go');
  expect(model.requests[1].result).toContain('Nobody is present');
  const clarify = (_request, signal) => new Promise((_resolve, reject) => signal.addEventListener('abort', reject));
  expect((await call('clarify', { question: 'Which?' }, { prompter: { clarify } })).failed).toMatch(/Nobody answered/);
});

test.each([
  ['2', 'blue'],
  ['1, 2', 'red; blue'],
  ['42', '42'],
  ['', undefined],
])('the answer "%s" to a question means %s', async (line, meant) => {
  const dialogue = { show() {}, ask: async ({ read }) => read(line).answer };
  expect(await askClarification(dialogue, { question: 'Which?', choices: ['red', 'blue'] })).toBe(meant);
});

test("on a chat platform, a question and a sub-agent's approval come to the chat", async () => {
  const { say, sees, buttons } = await runningStage('telegram');
  await say(calls('clarify', { question: 'Which colour?', choices: ['red', 'blue'] }));
  await sees(/2\. blue/);
  await say('2');
  await sees(/user_response":"blue/);
  await say(delegating(calls('terminal', { command: 'rm -rf doomed' })));
  expect((await buttons()).text).toContain('rm -rf doomed');
});
