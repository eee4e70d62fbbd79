import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { draftChange, draftJob, draftResumption } from '../../src/jobs/draft.js';
import { findJob, saveChange } from '../../src/jobs/records.js';
import { runNow } from '../../src/jobs/run.js';
import { hasScheduler, runDueJobs, runScheduler } from '../../src/jobs/scheduler.js';
import { abortable } from '../../src/lib/clock.js';
import { fakeClock } from '../support/clock.js';
import { scratch, until } from '../support/postern.js';
import { openStore } from '../support/store.js';

const [MINUTE, HOUR, DAY] = [60_000, 3_600_000, 86_400_000];
const START = Date.parse('2027-01-04T00:00Z');
const { signal } = new AbortController();
const answered = { stop: 'answered', text: 'fine' };

/** A real store on a fake clock. `open` gives what one more runner would have; `jump` is time in which none ran. */
function stage(runTurn = async () => answered) {
  const file = join(scratch(), 'state.db');
  const timers = fakeClock(START);
  let jumped = 0;
  const clock = { ...timers, now: () => timers.now() + jumped };
  const [turns, notices, deleted] = [[], [], []];
  const opening = openStore(file, clock);
  onTestFinished(async () => (await opening).close());
  const open = async ({ apart = false } = {}) => {
    const store = await (apart ? openStore(file, clock) : opening);
    if (apart) onTestFinished(() => store.close());
    const kit = {
      store,
      clock,
      redactor: { redact: (text) => text },
      sender: { homes: async () => [] },
      notify: ({ text }) => notices.push(text),
      timeZone: () => 'UTC',
      deleteConversation: async (id) => deleted.push(id),
      runTurn: (turn) => {
        turns.push(clock.now());
        return abortable(runTurn(turn), turn.signal);
      },
    };
    return {
      ...kit,
      add: async (schedule, more) => store.jobs.add(await draftJob(kit, { schedule, prompt: 'go', ...more }, 'owner')),
      job: () => findJob(kit, 'go'),
      statuses: async () => (await store.jobRuns.list({ limit: 500 })).map(({ status }) => status),
      schedule() {
        const stopping = new AbortController();
        const ended = runScheduler(kit, stopping.signal);
        return () => {
          stopping.abort();
          return ended;
        };
      },
    };
  };
  const jump = (ms) => {
    jumped += ms;
  };
  return { clock, turns, notices, deleted, open, jump };
}

test('a job in UTC+8 on a host in UTC runs neither early nor twice across restarts', async () => {
  const { open, jump, turns } = stage();
  await (await open()).add('0 9 * * *', { timeZone: 'Asia/Shanghai' });
  for (const ms of [0, HOUR - 1, 1, 0, 8 * HOUR, 16 * HOUR - 1, 1]) {
    jump(ms);
    await runDueJobs(await open(), signal);
  }
  expect(turns).toEqual([START + HOUR, START + DAY + HOUR]);
});

test('runs missed while down are made up once, and a clock set back repeats none', async () => {
  const { open, jump, turns } = stage();
  const kit = await open();
  await kit.add('every 1h');
  for (const ms of [3 * DAY + MINUTE, 0, -2 * HOUR]) {
    jump(ms);
    await runDueJobs(kit, signal);
  }
  expect(turns).toHaveLength(1);
  expect((await kit.job()).nextRunAt).toBe(START + 3 * DAY + HOUR);
});

test('two schedulers on one store fire each time once, up to the count', async () => {
  const { open, clock, turns } = stage();
  const [one, other] = [await open(), await open()];
  await one.add('1m', { repeat: 2 });
  expect(await hasScheduler(one)).toBe(false);
  const stops = [one.schedule(), other.schedule()];
  await clock.advance(4 * MINUTE);
  expect(await hasScheduler(one)).toBe(true);
  await Promise.all(stops.map((stop) => stop()));
  expect(turns).toEqual([START + MINUTE, START + 2 * MINUTE]);
  expect(await one.job()).toMatchObject({ nextRunAt: null, completed: 2 });
  expect(await hasScheduler(one)).toBe(false);
  expect(clock.pending()).toBe(0);
});

test('a claim made on an old reading of the job fails', async () => {
  const kit = await stage().open();
  await kit.add('1m');
  const old = await kit.job();
  await runNow(kit, old, signal);
  expect(await kit.store.jobRuns.acquire(old)).toBeUndefined();
  const beforePause = await kit.job();
  await saveChange(kit, beforePause, { ...beforePause, paused: true });
  expect(await kit.store.jobRuns.acquire(beforePause)).toBeUndefined();
  await expect(saveChange(kit, beforePause, beforePause)).rejects.toMatchObject({ code: 'stale_plan' });
});

test('a long run overlaps no other, and stopping records it as unknown', async () => {
  const { open, clock, turns, notices } = stage(() => new Promise(() => {}));
  const [one, other] = [await open(), await open()];
  await one.add('1m');
  const stops = [one.schedule(), other.schedule()];
  await clock.advance(4 * MINUTE);
  await expect(runNow(other, await other.job(), signal)).rejects.toMatchObject({ code: 'job_running' });
  await Promise.all(stops.map((stop) => stop()));
  expect(turns).toHaveLength(1);
  expect(await one.statuses()).toEqual(['unknown']);
  expect(notices).toEqual([expect.stringContaining('"go" was interrupted')]);
});

test('a holder that wakes after its lease has lapsed delivers and records nothing', async () => {
  let finish;
  const { open, jump, notices } = stage(() => new Promise((resolve) => (finish = resolve)));
  const sent = [];
  const sender = { homes: async () => [], resolve: async () => ({}), send: async ({ text }) => sent.push(text) };
  const sleeper = { ...(await open()), sender };
  await sleeper.store.jobs.add(await draftJob(sleeper, { schedule: '1h', prompt: 'go', deliver: ['slack'] }, 'owner'));
  const running = runNow(sleeper, await sleeper.job(), signal);
  await until(() => finish);
  jump(2 * MINUTE);
  await runDueJobs(await open({ apart: true }), signal);
  finish(answered);
  expect((await running).status).toBe('unknown');
  expect([await sleeper.statuses(), sent, notices.length]).toEqual([['unknown'], [], 1]);
});

test('a run is stopped at the time limit, and when its job is removed', async () => {
  const { open, clock } = stage(() => new Promise(() => {}));
  const kit = await open();
  await kit.add('1d');
  const overdue = runNow(kit, await kit.job(), signal);
  await clock.advance(HOUR);
  expect(await overdue).toMatchObject({ status: 'failed', problems: [expect.stringContaining('60 minutes')] });
  const removed = runNow(kit, await kit.job(), signal);
  await clock.advance(1);
  await kit.store.jobs.remove((await kit.job()).id);
  await clock.advance(MINUTE);
  expect((await removed).status).toBe('unknown');
});

test('a pause is not made up for, and only a change of time moves the next run', async () => {
  const { open, jump, turns } = stage();
  const kit = await open();
  const change = async (draft) => saveChange(kit, await kit.job(), await draft(await kit.job()));
  await kit.add('every 2h');
  jump(HOUR);
  expect((await change((job) => draftChange(kit, job, { prompt: 'other' }))).nextRunAt).toBe(START + 2 * HOUR);
  await change((job) => ({ ...job, paused: true }));
  jump(DAY);
  await runDueJobs(kit, signal);
  expect((await change((job) => draftResumption(kit, job))).nextRunAt).toBe(START + DAY + 3 * HOUR);
  expect((await change((job) => draftChange(kit, job, { schedule: 'in 5m' }))).nextRunAt).toBe(
    START + DAY + 65 * MINUTE,
  );
  expect(turns).toEqual([]);
  await expect(kit.add('2020-01-01')).rejects.toThrow('in the past');
});

test('the newest hundred runs are kept', async () => {
  const { open, deleted } = stage();
  const kit = await open();
  await kit.add('1d');
  const ids = [];
  for (let count = 0; count < 102; count++) ids.push((await runNow(kit, await kit.job(), signal)).id);
  expect(await kit.statuses()).toHaveLength(100);
  expect(deleted).toEqual(ids.slice(0, 2));
});

test('a job in a time zone that is unknown here is named, and the next one runs', async () => {
  const { open, jump, turns, notices } = stage();
  const kit = await open();
  const broken = await draftJob(kit, { schedule: '* * * * *', prompt: 'broken' }, 'owner');
  await kit.store.jobs.add({ ...broken, definition: { ...broken.definition, timeZone: 'Mars/Olympus' } });
  await kit.add('5m');
  jump(HOUR);
  await runDueJobs(kit, signal);
  expect([turns.length, notices]).toEqual([1, [expect.stringContaining(`postern cron edit ${broken.id}`)]]);
});
