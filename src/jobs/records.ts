// Finds, changes and describes stored jobs.
import { PosternError } from '../lib/errors.js';
import { counted, nearest, oneLine } from '../lib/text.js';
import type { JobRun } from '../store/job-runs.js';
import type { Job, JobChange, JobDefinition, NewJob } from '../store/jobs.js';
import { describeSchedule, wallText } from './schedule.js';
import type { JobServices } from './types.js';

const SHORTEST_ID = 4;

/** By its id, its name or the start of its id. */
export async function findJob({ store }: JobServices, given: string): Promise<Job> {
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

export async function saveChange({ store }: JobServices, job: Job, change: JobChange): Promise<Job> {
  if (await store.jobs.change(job, change)) return withChange(job, change);
  throw new PosternError(
    'stale_plan',
    `"${job.definition.name}" was changed meanwhile, so nothing was saved. Try again.`,
  );
}

export async function lastRunOf({ store }: JobServices, job: NewJob): Promise<JobRun | undefined> {
  return (await store.jobRuns.list({ jobId: job.id, limit: 1 }))[0];
}

export const NO_SCHEDULER = 'No gateway is running, so no job will fire. Start one with: postern gateway run';

export function stateOf({ paused, nextRunAt }: NewJob): 'scheduled' | 'paused' | 'completed' {
  if (nextRunAt === null) return 'completed';
  return paused ? 'paused' : 'scheduled';
}

export function nextRunText(job: NewJob): string {
  return job.paused || job.nextRunAt === null ? '-' : wallText(job.nextRunAt, job.definition.timeZone);
}

export function deliveryText({ deliver }: JobDefinition): string {
  return deliver.join(', ') || 'local';
}

/** All that a job will do. The prompt comes last, so that no line of it can pose as one of the others. */
export function describeJob(job: NewJob): string {
  const { name, prompt, schedule, timeZone, deliver, repeat, toolsets, workdir, model, provider } = job.definition;
  const lines = [
    `Name: ${name}`,
    `Schedule: ${describeSchedule(schedule, timeZone)}${repeat ? `, ${counted(repeat, 'time')}` : ''}`,
    `Next run: ${stateOf(job) === 'scheduled' ? `${nextRunText(job)} (${timeZone})` : `none, ${stateOf(job)}`}`,
    `Deliver to: ${deliver.join(', ') || 'local (recorded, and sent nowhere)'}`,
    `Tools: ${toolsets ? toolsets.join(', ') || 'none' : 'all'}`,
    job.definition.skills && `Skills: ${job.definition.skills.join(', ')}`,
    workdir && `Folder: ${workdir}`,
    (model || provider) && `Model: ${[provider, model].filter(Boolean).join(' ')}`,
    `Prompt: ${prompt.replaceAll('\n', '\n  ')}`,
  ];
  return lines.filter(Boolean).join('\n');
}

/** One item of `cron list --json`. */
export function jobJson(job: NewJob, lastRun: JobRun | undefined): object {
  const { name, prompt, schedule, timeZone, deliver, repeat, toolsets, workdir, model, provider } = job.definition;
  return {
    id: job.id,
    name,
    prompt,
    state: stateOf(job),
    schedule: describeSchedule(schedule, timeZone),
    timeZone,
    nextRunAt: isoOrNull(job.paused ? null : job.nextRunAt),
    deliver,
    repeat: repeat ?? null,
    completed: job.completed,
    toolsets: toolsets ?? null,
    skills: job.definition.skills ?? [],
    workdir: workdir ?? null,
    model: model ?? null,
    provider: provider ?? null,
    madeBy: job.madeBy,
    lastRun: lastRun
      ? { status: lastRun.status, startedAt: isoOrNull(lastRun.startedAt), problems: lastRun.problems }
      : null,
  };
}

/** One item of `cron runs --json`. */
export function runJson(run: JobRun): object {
  return { ...run, dueAt: isoOrNull(run.dueAt), startedAt: isoOrNull(run.startedAt), endedAt: isoOrNull(run.endedAt) };
}

function isoOrNull(instant: number | null): string | null {
  return instant === null ? null : new Date(instant).toISOString();
}
