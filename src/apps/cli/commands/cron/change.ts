import { resolve } from 'node:path';
import type { Host } from '../../../../host.js';
import { runJson, stateOf } from '../../../../jobs/describe.js';
import { draftChange, draftJob, draftResumption, type JobFields } from '../../../../jobs/draft.js';
import { findJob, saveChange } from '../../../../jobs/records.js';
import { runNow } from '../../../../jobs/run.js';
import { runDueJobs } from '../../../../jobs/scheduler.js';
import { PosternError } from '../../../../lib/errors.js';
import { expandTilde } from '../../../../lib/home.js';
import type { NewJob } from '../../../../store/jobs.js';
import type { Invocation } from '../../command.js';
import { readStdin } from '../../stdin.js';
import { printJob, warnIfUnattended } from './report.js';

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
