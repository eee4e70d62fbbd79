import { expect, onTestFinished, test } from 'vitest';
import { draftJob } from '../../src/jobs/draft.js';
import { startPlatform } from '../fixtures/platforms/index.js';
import { calling, done, scriptedUser } from '../support/chat.js';
import { hostOf } from '../support/host.js';
import { until, writeTree } from '../support/postern.js';

test('a job is added, edited, tried and removed from the command line, by the owner alone', async () => {
  const user = await scriptedUser([done], { timezone: 'Asia/Shanghai' });
  const create = ['cron', 'create', 'weekdays at 9am', '-', '--name', 'news'];
  const refused = await user.run(create, { input: 'x', env: { POSTERN_CHILD: '1' } });
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining('will not schedule')]);
  const added = await user.run(create, { input: 'Sum up the news\n' });
  expect(added.stdout).toMatch(/Next run: \S+ 09:00 \(Asia\/Shanghai\)/);
  expect(added.stderr).toContain('No gateway is running');
  expect(await user.json('cron', 'edit', 'news', '--timezone', 'UTC', '--repeat', '2')).toMatchObject({
    prompt: 'Sum up the news',
    repeat: 2,
    nextRunAt: expect.stringContaining('T09:00'),
  });
  expect(await user.run(['cron', 'run', 'news'])).toMatchObject({ code: 0, stdout: 'done\n' });
  await user.run(['cron', 'rm', 'news']);
  expect(await user.json('cron', 'list', '--all')).toEqual([]);
});

test("a job's skills are read before the model is asked, and a missing one fails the run", async () => {
  const user = await scriptedUser([done]);
  writeTree(user.home, { 'skills/maps/SKILL.md': '---\nname: maps\ndescription: Maps\n---\nKeep north at the top.' });
  await user.run(['cron', 'add', '1h', 'go', '--name', 'j', '-t', 'file', '--skill', 'maps', '--skill', 'gone']);
  expect((await user.json('cron', 'run', 'j')).problems).toEqual([
    expect.stringContaining('skill gone cannot be read'),
  ]);
  expect((await user.json('cron', 'edit', 'j', '--skill', 'maps')).skills).toEqual(['maps']);
  expect((await user.run(['cron', 'run', 'j'])).code).toBe(0);
  expect(user.model.requests.map(({ body }) => body.messages[0].content)).toEqual([expect.stringContaining('north')]);
});

test('of several processes that find the same jobs due, one runs each', async () => {
  const user = await scriptedUser(() => done);
  const host = await hostOf(user);
  const prompts = Array.from({ length: 20 }, (_, index) => `job ${index}`);
  for (const prompt of prompts)
    await host.store.jobs.add(await draftJob(host.jobs, { schedule: 'in 0m', prompt }, 'owner'));
  const ticks = await Promise.all([1, 2, 3].map(() => user.run(['cron', 'tick'])));
  expect(ticks.map(({ code }) => code)).toEqual([0, 0, 0]);
  expect(user.model.requests.map(({ body }) => body.messages.at(-1).content).sort()).toEqual(prompts.sort());
});

test('a run cut off by SIGKILL is recorded as unknown, told to the owner and not repeated', async () => {
  const telegram = await startPlatform('telegram');
  onTestFinished(telegram.close);
  const home = telegram.dm(telegram.user('owner'));
  const env = { ...telegram.env, TELEGRAM_HOME_CHANNEL: home.chatId };
  const user = await scriptedUser((_, index) => (index === 0 ? new Promise(() => {}) : done), {}, env);
  await user.run(['cron', 'add', 'in 0m', 'first']);
  const killed = user.start(['gateway', 'run']);
  await until(() => user.model.requests.length > 0);
  killed.child.kill('SIGKILL');
  await killed.done;

  await user.run(['cron', 'add', 'in 0m', 'second', '--deliver', 'telegram']);
  const gateway = user.start(['gateway', 'run']);
  await until(() => telegram.messages(home).length === 2);
  const listed = await user.run(['cron', 'list']);
  expect([listed.stdout, listed.stderr]).toEqual([
    expect.stringMatching(/first.*unknown/),
    '--all shows 1 completed job.\n',
  ]);
  gateway.child.kill('SIGTERM');
  await gateway.done;
  const texts = telegram.messages(home).map(({ text }) => text);
  expect(texts.sort()).toEqual([expect.stringContaining('"first" was interrupted'), 'done']);
  expect(user.model.requests).toHaveLength(2);
});

test('a job asked for in a chat is approved by a button, and answers in that chat', async () => {
  const telegram = await startPlatform('telegram', { rateLimits: false });
  onTestFinished(telegram.close);
  const owner = telegram.user('owner');
  const chat = telegram.dm(owner);
  const script = ({ system, results }) => {
    if (system.includes('scheduled job')) return { text: 'Time for tea' };
    return results.length > 0
      ? done
      : calling('cronjob', { action: 'create', schedule: 'in 0m', prompt: 'Call me to tea' });
  };
  const user = await scriptedUser(script, {}, { ...telegram.env, TELEGRAM_ALLOWED_USERS: owner.id });
  user.start(['gateway', 'run']);
  await until(telegram.connected);
  telegram.say(chat, owner, 'remind me');
  const question = await until(() => telegram.messages(chat).find(({ buttons }) => buttons.length > 0));
  expect(question.text).toMatch(new RegExp(`Schedule: once.*Deliver to: telegram:${chat.chatId}.*Call me to tea`, 's'));
  telegram.press(question, owner, /once/i);
  await until(() => telegram.messages(chat).some(({ text }) => text === 'Time for tea'));
  expect(user.model.requests.map(({ result }) => result).join()).not.toContain('No gateway');
});
