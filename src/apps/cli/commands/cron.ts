import { resolve } from 'node:path';
import type { Host } from '../../../host.js';
import { draftChange, draftJob, draftResumption, type JobFields } from '../../../jobs/draft.js';
import {
  deliveryText,
  describeJob,
  findJob,
  jobJson,
  lastRunOf,
  NO_SCHEDULER,
  nextRunText,
  runJson,
  saveChange,
  stateOf,
} from '../../../jobs/records.js';
import { runNow } from '../../../jobs/run.js';
import { describeSchedule } from '../../../jobs/schedule.js';
import { hasScheduler, runDueJobs } from '../../../jobs/scheduler.js';
import { PosternError } from '../../../lib/errors.js';
import { expandTilde } from '../../../lib/home.js';
import { counted, oneLine, visible } from '../../../lib/text.js';
import type { NewJob } from '../../../store/jobs.js';
import type { Invocation } from '../command.js';
import { duration, localTime, table } from '../format.js';
import { readStdin } from '../stdin.js';

export type JobFlags = Omit<JobFields, 'timeZone' | 'skills'> & { timezone?: string; skill?: string[]; json?: boolean };

const MAX_STDIN_MIB = 1;

export async function add(invocation: Invocation, flags: JobFlags): Promise<void> {
  const host = await openAsOwner(invocation, 'schedule a job');
  const job = await draftJob(host.jobs, await fieldsOf(invocation, host, flags), host.owner().id);
  await host.store.jobs.add(job);
  await showSaved(invocation, host, job, flags);
}

export async function edit(invocation: Invocation, given: string, flags: JobFlags): Promise<void> {
  if (Object.keys(flags).every((flag) => flag === 'json')) {
    throw new PosternError('usage', 'Say what to change, such as --schedule or --prompt.');
  }
  const host = await openAsOwner(invocation, 'change a job');
  const fields = await fieldsOf(invocation, host, flags);
  const job = await findJob(host.jobs, given);
  await showSaved(invocation, host, await saveChange(host.jobs, job, await draftChange(host.jobs, job, fields)), flags);
}

export async function pause(invocation: Invocation, given: string): Promise<void> {
  const { jobs } = await openAsOwner(invocation, 'pause a job');
  const job = await findJob(jobs, given);
  await saveChange(jobs, job, { definition: job.definition, paused: true });
  invocation.tell(`Paused "${job.definition.name}". Start it again with: postern cron resume ${job.id}`);
}

export async function resume(invocation: Invocation, given: string): Promise<void> {
  const host = await openAsOwner(invocation, 'resume a job');
  const job = await findJob(host.jobs, given);
  await showSaved(invocation, host, await saveChange(host.jobs, job, await draftResumption(host.jobs, job)), {});
}

export async function remove(invocation: Invocation, given: string): Promise<void> {
  const host = await openAsOwner(invocation, 'remove a job');
  const job = await findJob(host.jobs, given);
  await host.store.jobs.remove(job.id);
  invocation.tell(`Removed "${job.definition.name}".`);
}

export async function run(invocation: Invocation, given: string, flags: { json?: boolean }): Promise<number> {
  const host = await openAsOwner(invocation, 'run a job');
  const job = await findJob(host.jobs, given);
  const { id, status, output, deliveries } = await runNow(host.jobs, job, invocation.signal);
  for (const sent of deliveries) if (sent.status === 'sent') invocation.tell(`Sent to ${sent.target}`);
  if (flags.json) {
    const recorded = (await host.store.jobRuns.list({ jobId: job.id, limit: 2 })).find((run) => run.id === id);
    invocation.printJson(recorded ? runJson(recorded) : null);
  } else if (output) invocation.print(output);
  return status === 'ok' ? 0 : 1;
}

export async function tick(invocation: Invocation): Promise<number> {
  const runs = await runDueJobs((await openAsOwner(invocation, 'run jobs')).jobs, invocation.signal);
  return runs.every(({ status }) => status === 'ok') ? 0 : 1;
}

function openAsOwner(invocation: Invocation, what: string): Promise<Host> {
  invocation.requireOwner(what);
  return invocation.openHost();
}

async function fieldsOf({ cwd, signal }: Invocation, { home }: Host, flags: JobFlags): Promise<JobFields> {
  const { timezone, prompt, workdir, toolsets } = flags;
  return {
    ...flags,
    timeZone: timezone,
    skills: flags.skill,
    prompt: prompt === '-' ? await readStdin(MAX_STDIN_MIB, signal) : prompt,
    workdir: workdir && resolve(cwd, expandTilde(workdir, home.userHome)),
    toolsets: toolsets?.length === 0 ? ['all'] : toolsets,
  };
}

async function showSaved(invocation: Invocation, host: Host, job: NewJob, flags: { json?: boolean }): Promise<void> {
  await printJob(invocation, host, job, flags);
  if (stateOf(job) === 'scheduled') await warnIfUnattended(invocation, host);
}

type Json = { json?: boolean };

const SHOWN_OUTPUT_CHARS = 100;

export async function list(invocation: Invocation, flags: Json & { all?: boolean }): Promise<void> {
  const host = await invocation.openHost();
  const all = await host.store.jobs.list();
  const withRuns = await Promise.all(all.map(async (job) => ({ job, last: await lastRunOf(host.jobs, job) })));
  // A job that ended badly stays in view.
  const shown = withRuns.filter(({ job, last }) => flags.all || stateOf(job) !== 'completed' || last?.status !== 'ok');
  const rows = shown.map(({ job, last }) => {
    const { name, schedule, timeZone } = job.definition;
    const timing = [describeSchedule(schedule, timeZone), stateOf(job), nextRunText(job)];
    return [job.id, name, ...timing, last?.status ?? '-', deliveryText(job.definition)];
  });
  if (flags.json) invocation.printJson(shown.map(({ job, last }) => jobJson(job, last)));
  else if (rows.length > 0)
    invocation.print(table([['ID', 'NAME', 'SCHEDULE', 'STATE', 'NEXT', 'LAST', 'TO'], ...rows]));
  else if (all.length === 0) invocation.tell('No jobs yet. Add one with: postern cron add "weekdays at 9am" PROMPT');
  if (all.length > shown.length) invocation.tell(`--all shows ${counted(all.length - shown.length, 'completed job')}.`);
  if (all.some((job) => stateOf(job) === 'scheduled')) await warnIfUnattended(invocation, host);
}

export async function show(invocation: Invocation, given: string, flags: Json): Promise<void> {
  const host = await invocation.openHost();
  await printJob(invocation, host, await findJob(host.jobs, given), flags);
}

export async function runs(
  invocation: Invocation,
  given: string | undefined,
  flags: Json & { limit: number },
): Promise<void> {
  const host = await invocation.openHost();
  const jobId = given === undefined ? undefined : (await findJob(host.jobs, given)).id;
  const found = await host.store.jobRuns.list({ jobId, limit: flags.limit });
  if (flags.json) return invocation.printJson(found.map(runJson));
  if (found.length === 0) return invocation.tell('No runs yet.');
  const names = new Map((await host.store.jobs.list()).map(({ id, definition }) => [id, definition.name]));
  const rows = found.map((run) => {
    const took = run.endedAt === null || run.status === 'unknown' ? '-' : duration(run.endedAt - run.startedAt);
    const result = [...run.problems, ...run.warnings].join(' ') || oneLine(run.output, SHOWN_OUTPUT_CHARS);
    return [run.id, names.get(run.jobId) ?? run.jobId, localTime(run.startedAt), took, run.status, result];
  });
  invocation.print(table([['ID', 'JOB', 'STARTED', 'TOOK', 'STATUS', 'RESULT'], ...rows]));
  invocation.tell('Read one with: postern sessions show ID');
}

export async function status(invocation: Invocation, flags: Json): Promise<number> {
  const { store, jobs } = await invocation.openHost();
  const running = await hasScheduler(jobs);
  const scheduled = (await store.jobs.list()).filter((job) => stateOf(job) === 'scheduled').length;
  if (flags.json) invocation.printJson({ running, scheduled });
  else invocation.print(`${counted(scheduled, 'job')} scheduled. ${running ? 'A gateway is running.' : NO_SCHEDULER}`);
  return running ? 0 : 1;
}

async function printJob(invocation: Invocation, host: Host, job: NewJob, flags: Json): Promise<void> {
  if (flags.json) invocation.printJson(jobJson(job, await lastRunOf(host.jobs, job)));
  else invocation.print(visible(`Id: ${job.id}\n${describeJob(job)}`));
}

async function warnIfUnattended(invocation: Invocation, { jobs }: Host): Promise<void> {
  if (!(await hasScheduler(jobs))) invocation.tell(`warning: ${NO_SCHEDULER}`);
}
