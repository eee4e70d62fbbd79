import { timeLimit } from '../lib/deadline.js';
import { errorMessage, PosternError } from '../lib/errors.js';
import { clip } from '../lib/text.js';
import { isAway, retryWhileAway } from '../store/away.js';
import { EMPTY_REPORT, type JobRun, type RunEnding, type RunLease } from '../store/job-runs.js';
import type { Job } from '../store/jobs.js';
import { takeMedia } from '../types/sending.js';
import { attempt } from './attempt.js';
import { deliver, deliveryProblems, tellOwner } from './deliver.js';
import { checkedPrompt } from './draft.js';
import type { JobKit } from './types.js';

const TIME_LIMIT_MINUTES = 60;
const LOOK_EVERY_MS = 5_000;
const KEPT_RUNS = 100;
const MAX_RECORDED_CHARS = 20_000;
/** How long a process that is stopping still tries to tell the owner. */
const LAST_WORD_MS = 2_000;

const INTERRUPTED: RunEnding = {
  ...EMPTY_REPORT,
  status: 'unknown',
  problems: ['postern stopped during this run, so it may have done some or all of its work. It is not run again.'],
};

export type EndedRun = RunEnding & { id: string };

/** One run outside the schedule, which stays as it is. A paused job can be tried this way. */
export async function runNow(kit: JobKit, job: Job, signal: AbortSignal): Promise<EndedRun> {
  checkedPrompt(job.definition.prompt);
  await endAbandonedRuns(kit, (run) => run.jobId !== job.id, signal);
  const lease = await kit.store.jobRuns.acquire(job);
  if (lease) return carryOut(kit, job, lease, signal);
  throw new PosternError('job_running', `"${job.definition.name}" is running now. See: postern cron runs ${job.id}`);
}

/** Does a claimed run, records how it ended, and tells the owner unless it went well. */
export async function carryOut(kit: JobKit, job: Job, lease: RunLease, signal: AbortSignal): Promise<EndedRun> {
  const watch = watchLease(kit, lease);
  let run: EndedRun;
  try {
    const ending = await work(kit, job, lease, AbortSignal.any([signal, watch.lost])).finally(watch.stop);
    const record = (): Promise<boolean> => lease.end({ ...ending, output: clip(ending.output, MAX_RECORDED_CHARS) });
    run = { ...ending, id: lease.runId };
    // Whoever took the run away has recorded it and told the owner.
    if (!(await retryWhileAway(record, signal, kit.clock))) return { ...run, ...INTERRUPTED };
  } finally {
    lease.release();
  }
  if (run.status !== 'ok') await tellOwner(kit, job, run, signal.aborted ? timeLimit(LAST_WORD_MS) : signal);
  for (const id of await kit.store.jobRuns.prune(job.id, KEPT_RUNS)) await kit.deleteConversation(id);
  return run;
}

/** Records as unknown the runs that a dead process left, and tells the owner. */
export async function endAbandonedRuns(
  kit: JobKit,
  spare: (run: JobRun) => boolean,
  signal: AbortSignal,
): Promise<void> {
  for (const { id, jobId } of await kit.store.jobRuns.giveUp(INTERRUPTED, spare)) {
    const job = (await kit.store.jobs.list()).find((candidate) => candidate.id === jobId);
    if (job) await tellOwner(kit, job, { ...INTERRUPTED, id }, signal);
  }
}

async function work(kit: JobKit, job: Job, lease: RunLease, signal: AbortSignal): Promise<RunEnding> {
  const overdue = new AbortController();
  const { sendable, ...report } = await attempt(
    kit,
    job,
    lease.runId,
    AbortSignal.any([signal, overdue.signal]),
  ).finally(kit.clock.after(TIME_LIMIT_MINUTES * 60_000, () => overdue.abort()));
  // The lease is checked once more, so that a run that has been given up on sends nothing.
  if (signal.aborted || !(await retryWhileAway(lease.isHeld, signal, kit.clock)))
    return { ...INTERRUPTED, output: report.output };
  if (overdue.signal.aborted) {
    const problems = [
      `It was stopped at the limit of ${TIME_LIMIT_MINUTES} minutes, and may have done part of its work.`,
    ];
    return { ...report, status: 'failed', problems, deliveries: [] };
  }
  const { text } = takeMedia(report.output);
  const deliveries = sendable ? await deliver(kit, job, { id: lease.runId, text }, signal) : [];
  const problems = [...report.problems, ...deliveryProblems(deliveries)];
  return { ...report, status: problems.length > 0 ? 'failed' : 'ok', problems, deliveries };
}

function watchLease({ clock, notify }: JobKit, lease: RunLease): { lost: AbortSignal; stop(): void } {
  const lost = new AbortController();
  const look = (): void => {
    cancel = clock.after(LOOK_EVERY_MS, look);
    lease.isHeld().then(
      (held) => held || lost.abort(),
      (error: unknown) => isAway(error) || notify({ level: 'warning', text: errorMessage(error) }),
    );
  };
  let cancel = clock.after(LOOK_EVERY_MS, look);
  return { lost: lost.signal, stop: () => cancel() };
}
