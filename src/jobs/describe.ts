import { counted } from '../lib/text.js';
import type { JobRun } from '../store/job-runs.js';
import type { JobDefinition, NewJob } from '../store/jobs.js';
import { describeSchedule } from './schedule/parse.js';
import { wallText } from './schedule/zone.js';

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
