import type { Host } from '../../../../host.js';
import {
  deliveryText,
  describeJob,
  jobJson,
  NO_SCHEDULER,
  nextRunText,
  runJson,
  stateOf,
} from '../../../../jobs/describe.js';
import { findJob, lastRunOf } from '../../../../jobs/records.js';
import { describeSchedule } from '../../../../jobs/schedule/parse.js';
import { hasScheduler } from '../../../../jobs/scheduler.js';
import { counted, oneLine, visible } from '../../../../lib/text.js';
import type { NewJob } from '../../../../store/jobs.js';
import type { Invocation } from '../../command.js';
import { duration, localTime, table } from '../../format.js';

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

export async function printJob(invocation: Invocation, host: Host, job: NewJob, flags: Json): Promise<void> {
  if (flags.json) invocation.printJson(jobJson(job, await lastRunOf(host.jobs, job)));
  else invocation.print(visible(`Id: ${job.id}\n${describeJob(job)}`));
}

export async function warnIfUnattended(invocation: Invocation, { jobs }: Host): Promise<void> {
  if (!(await hasScheduler(jobs))) invocation.tell(`warning: ${NO_SCHEDULER}`);
}
