import { PosternError } from '../lib/errors.js';
import { nearest, oneLine } from '../lib/text.js';
import type { JobRun } from '../store/job-runs.js';
import type { Job, JobChange, NewJob } from '../store/jobs.js';
import type { JobKit } from './types.js';

const SHORTEST_ID = 4;

/** By its id, its name or the start of its id. */
export async function findJob({ store }: JobKit, given: string): Promise<Job> {
  const jobs = await store.jobs.list();
  const tests: ((job: Job) => boolean)[] = [
    ({ id }) => id === given,
    ({ definition }) => definition.name.toLowerCase() === given.toLowerCase(),
    ({ id }) => given.length >= SHORTEST_ID && id.startsWith(given),
  ];
  const found = tests.map((test) => jobs.filter(test)).find((matches) => matches.length > 0) ?? [];
  const [job] = found;
  if (job && found.length === 1) return job;
  const asked = `"${oneLine(given, 60)}"`;
  if (job) {
    throw new PosternError(
      'ambiguous_job',
      `${asked} could be ${found.map(({ id }) => id).join(' or ')}. Give the id.`,
    );
  }
  const guess = nearest(
    given,
    jobs.map(({ definition }) => definition.name),
  );
  const hint = guess ? `Did you mean "${guess}"?` : 'See them with: postern cron list --all';
  throw new PosternError('unknown_job', `There is no job ${asked}. ${hint}`);
}

export function withChange(job: Job, { definition, paused, progress }: JobChange): Job {
  return { ...job, definition, paused, ...progress };
}

export async function saveChange({ store }: JobKit, job: Job, change: JobChange): Promise<Job> {
  if (await store.jobs.change(job, change)) return withChange(job, change);
  throw new PosternError(
    'stale_plan',
    `"${job.definition.name}" was changed meanwhile, so nothing was saved. Try again.`,
  );
}

export async function lastRunOf({ store }: JobKit, job: NewJob): Promise<JobRun | undefined> {
  return (await store.jobRuns.list({ jobId: job.id, limit: 1 }))[0];
}
