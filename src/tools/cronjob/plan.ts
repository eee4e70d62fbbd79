// cronjob's actions.
import { draftChange, draftJob, draftResumption, type JobFields } from '../../jobs/draft.js';
import {
  describeJob,
  findJob,
  jobJson,
  lastRunOf,
  NO_SCHEDULER,
  saveChange,
  stateOf,
  withChange,
} from '../../jobs/records.js';
import { runNow } from '../../jobs/run.js';
import { hasScheduler } from '../../jobs/scheduler.js';
import type { JobServices } from '../../jobs/types.js';
import { PosternError } from '../../lib/errors.js';
import type { Job, JobChange, NewJob } from '../../store/jobs.js';
import { errorResult, type ToolResult, textResult } from '../../types/content.js';
import { targetOf } from '../../types/sending.js';
import type { Action, CallContext, Plan, Principal } from '../../types/tools.js';
import type { ArgsOf } from '../define.js';
import type { cronjob } from './index.js';

type Args = ArgsOf<typeof cronjob>;

const UNSUPPORTED = ['script', 'no_agent', 'skills', 'workdir'] as const;

export async function planCronjob(jobs: JobServices, args: Args, context: CallContext): Promise<Plan> {
  const { action } = args;
  if (action === 'list') return { actions: [], run: () => list(jobs) };
  if (action === 'create') return planCreation(jobs, await fieldsOf(jobs, args, context), context);

  const id = args.job_id;
  if (!id) throw new PosternError('bad_arguments', `${action} needs a job_id. The action list gives them.`);
  const job = await findJob(jobs, id);
  const save = async (change: JobChange): Promise<ToolResult> => saved(jobs, await saveChange(jobs, job, change));
  const changing = (verb: string, change: JobChange): Plan => ({
    actions: [needingYes(verb, withChange(job, change))],
    run: () => save(change),
  });
  if (action === 'pause') return { actions: [], run: () => save({ definition: job.definition, paused: true }) };
  if (action === 'remove') {
    const run = (): Promise<ToolResult> => jobs.store.jobs.remove(job.id).then(() => textResult(`Removed ${job.id}.`));
    return { actions: [needingYes('Remove', job)], run };
  }

  if (action === 'update') {
    const change = await draftChange(jobs, job, await fieldsOf(jobs, args, context));
    requireWithinRights(withChange(job, change), context.principal);
    return changing('Change', change);
  }
  requireWithinRights(job, context.principal);
  if (action === 'resume') return changing('Resume', await draftResumption(jobs, job));
  return { actions: [needingYes('Run', job)], run: () => run(jobs, job, context.signal) };
}

/** The job gets its maker's folder and at most their tools. */
async function planCreation(jobs: JobServices, fields: JobFields, context: CallContext): Promise<Plan> {
  const { principal, workspace: workdir } = context;
  const deliver = fields.deliver ?? [(await originOf(jobs, context)) ?? 'local'];
  const toolsets = fields.toolsets ?? jobs.inheritedFrom(principal);
  const job = await draftJob(jobs, { ...fields, deliver, toolsets, workdir }, principal.id);
  requireWithinRights(job, principal);
  const run = async (): Promise<ToolResult> => {
    await jobs.store.jobs.add(job);
    return saved(jobs, job);
  };
  return { actions: [needingYes('Create', job)], run };
}

/** A job outlives the conversation and its grants, so neither a grant nor `--yolo` answers for the owner. */
function needingYes(verb: string, job: NewJob): Action {
  const reason = 'a scheduled job acts later, with nobody watching';
  return {
    kind: 'effect',
    summary: `${verb} this job:\n${describeJob(job)}`,
    subject: `the job ${job.id}`,
    findings: [{ rule: 'scheduled-job', reason, level: 'ask-always' }],
  };
}

function requireWithinRights({ definition: { toolsets } }: NewJob, { scope }: Principal): void {
  const own = scope.toolsets;
  if (!own || toolsets?.every((toolset) => own.includes(toolset))) return;
  throw new PosternError(
    'beyond_rights',
    `The job would have tools that this conversation lacks, which has only: ${own.join(', ')}. ` +
      'The owner can manage it with postern cron.',
  );
}

async function fieldsOf(jobs: JobServices, args: Args, context: CallContext): Promise<JobFields> {
  const unsupported = UNSUPPORTED.find((name) => args[name] && String(args[name]) !== '');
  if (unsupported) throw new PosternError('bad_arguments', `There is no ${unsupported}. Say it in the prompt.`);
  const origin = await originOf(jobs, context);
  const { repeat, enabled_toolsets: toolsets } = args;
  const targets = args.deliver?.split(',').flatMap((target) => target.trim() || []);
  return {
    schedule: args.schedule,
    prompt: args.prompt,
    name: args.name,
    timeZone: args.timezone,
    deliver: targets?.map((target) => (target === 'origin' ? (origin ?? 'local') : target)),
    repeat,
    toolsets: toolsets?.length ? toolsets : undefined,
  };
}

async function originOf({ store }: JobServices, { conversationId }: CallContext): Promise<string | undefined> {
  const chat = await store.chats.ofConversation(conversationId);
  return chat && targetOf(chat);
}

async function list(jobs: JobServices): Promise<ToolResult> {
  const all = await Promise.all(
    (await jobs.store.jobs.list()).map(async (job) => jobJson(job, await lastRunOf(jobs, job))),
  );
  return textResult(JSON.stringify({ jobs: all, gatewayRunning: await hasScheduler(jobs) }));
}

async function saved(jobs: JobServices, job: NewJob): Promise<ToolResult> {
  const stranded = stateOf(job) === 'scheduled' && !(await hasScheduler(jobs));
  const warning = stranded ? `\nTell the user: ${NO_SCHEDULER}` : '';
  return textResult(`Saved as job ${job.id}.\n${describeJob(job)}${warning}`);
}

async function run(jobs: JobServices, approved: Job, signal: AbortSignal): Promise<ToolResult> {
  const job = await findJob(jobs, approved.id);
  if (job.revision !== approved.revision) throw new PosternError('stale_plan', 'The job was changed meanwhile.');
  const ended = await runNow(jobs, job, signal);
  return (ended.status === 'ok' ? textResult : errorResult)(JSON.stringify(ended));
}
