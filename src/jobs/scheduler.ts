// Runs jobs as they fall due.
import { stat } from 'node:fs/promises';
import { sleep } from '../lib/clock.js';
import { errorMessage } from '../lib/errors.js';
import { newId } from '../lib/ids.js';
import { isAway } from '../store/away.js';
import type { RunLease } from '../store/job-runs.js';
import type { Job, JobProgress } from '../store/jobs.js';
import { lastRunOf } from './records.js';
import { type EndedRun, endAbandonedRuns, runLeased } from './run.js';
import { nextTime } from './schedule.js';
import type { JobServices } from './types.js';

/** Looking this often, rather than sleeping until the next job, also copes with a suspended machine and a reset clock. */
const LOOK_EVERY_MS = 1_000;
const AFTER_FAILURE_MS = 15_000;
const LEFT_TO_OTHERS_MS = 60_000;
const PRESENCE = 'scheduler:';
const MAX_AT_ONCE = 8;

/** Fires jobs as they fall due, until the signal fires and the runs under way are recorded. Any number may share a store. */
export async function runScheduler(services: JobServices, signal: AbortSignal): Promise<void> {
  const { store, clock } = services;
  const presence = await store.leases.take(PRESENCE + newId(), {});
  const running = new Map<string, Promise<unknown>>();
  const warn = (error: unknown): void => services.notify({ level: 'warning', text: `Jobs: ${errorMessage(error)}` });
  // The heartbeat tells of an outage, once.
  const warnUnlessAway = (error: unknown): void => void (isAway(error) || warn(error));
  const takeLease = leaseTaker(services);
  let clearing: Promise<void> | undefined;

  const look = async (): Promise<void> => {
    // Not awaited, since telling the owner can wait on a platform.
    clearing ??= endAbandonedRuns(services, ({ jobId }) => running.has(jobId), signal)
      .catch(warnUnlessAway)
      .finally(() => {
        clearing = undefined;
      });
    for (const job of await store.jobs.due()) {
      if (running.has(job.id) || running.size >= MAX_AT_ONCE || signal.aborted) continue;
      const lease = await takeLease(job);
      if (!lease) continue;
      const run = runLeased(services, job, lease, signal).catch(warn);
      running.set(
        job.id,
        run.finally(() => running.delete(job.id)),
      );
    }
  };

  while (!signal.aborted) {
    let pauseMs = LOOK_EVERY_MS;
    try {
      await look();
    } catch (error) {
      warnUnlessAway(error);
      if (!isAway(error)) pauseMs = AFTER_FAILURE_MS;
    }
    await sleep(pauseMs, signal, clock).catch(() => {});
  }
  await Promise.all([...running.values(), clearing]);
  await presence?.release();
}

export async function hasScheduler({ store }: JobServices): Promise<boolean> {
  return (await store.leases.held()).some(({ name }) => name.startsWith(PRESENCE));
}

/** Runs what is due now, one job after another, for a machine where something else keeps the time. */
export async function runDueJobs(services: JobServices, signal: AbortSignal): Promise<EndedRun[]> {
  await endAbandonedRuns(services, () => false, signal);
  const runs: EndedRun[] = [];
  const takeLease = leaseTaker(services);
  for (const job of await services.store.jobs.due()) {
    const lease = !signal.aborted && (await takeLease(job));
    if (lease) runs.push(await runLeased(services, job, lease, signal));
  }
  return runs;
}

/** A job whose next time cannot be told here, as in a time zone that this Node lacks, is named once and holds up no other. */
function leaseTaker(services: JobServices): (job: Job) => Promise<RunLease | undefined> {
  const named = new Set<string>();
  return async (job) => {
    if (await isLeftToOthers(services, job)) return undefined;
    let progress: JobProgress;
    try {
      progress = progressAfter(job, services.clock.now());
    } catch (error) {
      const text = `Job ${job.id} cannot be scheduled (${errorMessage(error)}). Correct it: postern cron edit ${job.id}`;
      if (!named.has(job.id)) services.notify({ level: 'warning', text });
      named.add(job.id);
      return undefined;
    }
    return services.store.jobRuns.acquire(job, progress);
  };
}

/** A job's folder may be on another machine. If no scheduler that has it takes the job, this one does, to report that. */
async function isLeftToOthers(services: JobServices, job: Job): Promise<boolean> {
  const { workdir } = job.definition;
  if (!services.store.isShared || !workdir || (await stat(workdir).catch(() => undefined))?.isDirectory()) return false;
  const freeSince = Math.max(job.nextRunAt ?? 0, (await lastRunOf(services, job))?.endedAt ?? 0);
  return services.clock.now() - freeSince < LEFT_TO_OTHERS_MS;
}

/** The next time is counted from now, so however many were missed, one run makes up for them. */
function progressAfter(job: Job, now: number): JobProgress {
  const { schedule, timeZone, repeat = Number.POSITIVE_INFINITY } = job.definition;
  const due = job.nextRunAt ?? now;
  const completed = job.completed + 1;
  return { completed, nextRunAt: completed < repeat ? nextTime(schedule, timeZone, Math.max(now, due), due) : null };
}
