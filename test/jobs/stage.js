import { onTestFinished } from 'vitest';
import { draftJob } from '../../src/jobs/draft.js';
import { findJob } from '../../src/jobs/records.js';
import { runNow } from '../../src/jobs/run.js';
import { startPlatform } from '../fixtures/platforms/index.js';
import { scriptedUser } from '../support/chat.js';
import { hostOf } from '../support/host.js';

export const { signal } = new AbortController();

/** A real host, with a scripted model and a stand-in for Telegram that has a home channel and one group. */
export async function hostWith(script, config = {}, env = {}) {
  const telegram = await startPlatform('telegram', { rateLimits: false });
  onTestFinished(telegram.close);
  const owner = telegram.user('owner');
  const [home, group] = [telegram.dm(owner), telegram.group()];
  const user = await scriptedUser(script, config, {
    ...telegram.env,
    TELEGRAM_ALLOWED_USERS: '1',
    TELEGRAM_HOME_CHANNEL: home.chatId,
    ...(typeof env === 'function' ? env(owner) : env),
  });
  const host = await hostOf(user);
  const target = `telegram:${group.chatId}`;
  return {
    user,
    host,
    telegram,
    group,
    target,
    textsIn: (where) => telegram.messages({ home, group }[where]).map(({ text }) => text),
    /** Makes a job that delivers to the group, and runs it. */
    async run(fields = {}, madeBy = 'owner') {
      const job = await draftJob(host.jobs, { schedule: '1h', prompt: 'go', deliver: [target], ...fields }, madeBy);
      await host.store.jobs.add(job);
      return runNow(host.jobs, await findJob(host.jobs, job.id), signal);
    },
  };
}
