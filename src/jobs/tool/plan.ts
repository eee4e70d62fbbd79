import { PosternError } from '../../lib/errors.js';
import type { JsonObject } from '../../lib/json.js';
import type { Job, JobChange, NewJob } from '../../store/jobs.js';
import { errorResult, type ToolResult, textResult } from '../../types/content.js';
import { targetOf } from '../../types/sending.js';
import type { Action, CallContext, Plan, Principal } from '../../types/tools.js';
import { draftChange, draftJob, draftResumption, type JobFields } from '../draft.js';
import { describeJob, findJob, jobJson, lastRunOf, NO_SCHEDULER, saveChange, stateOf, withChange } from '../records.js';
import { runNow } from '../run.js';
import { hasScheduler } from '../scheduler.js';
import type { JobServices } from '../types.js';

/** Hermes' parameters that have no counterpart. Ignoring one would make another job than the one asked for. */
const UNSUPPORTED = ['script', 'no_agent', 'skills', 'workdir'];

export async function planCronjob(kit: JobServices, args: JsonObject, context: CallContext): Promise<Plan> {
  const { action } = args;
  if (action === 'list') return { actions: [], run: () => list(kit) };
  if (action === 'create') return planCreation(kit, await fieldsOf(kit, args, context), context);

  const id = textIn(args, 'job_id');
  if (!id) throw new PosternError('bad_arguments', `${action} needs a job_id. The action list gives them.`);
  const job = await findJob(kit, id);
  const save = async (change: JobChange): Promise<ToolResult> => saved(kit, await saveChange(kit, job, change));
  const changing = (verb: string, change: JobChange): Plan => ({
    actions: [needingYes(verb, withChange(job, change))],
    run: () => save(change),
  });
  if (action === 'pause') return { actions: [], run: () => save({ definition: job.definition, paused: true }) };
  if (action === 'remove') {
    const run = (): Promise<ToolResult> => kit.store.jobs.remove(job.id).then(() => textResult(`Removed ${job.id}.`));
    return { actions: [needingYes('Remove', job)], run };
  }

  if (action === 'update') {
    const change = await draftChange(kit, job, await fieldsOf(kit, args, context));
    requireWithinRights(withChange(job, change), context.principal);
    return changing('Change', change);
  }
  requireWithinRights(job, context.principal);
  if (action === 'resume') return changing('Resume', await draftResumption(kit, job));
  return { actions: [needingYes('Run', job)], run: () => run(kit, job, context.signal) };
}

/** The job gets its maker's folder and at most their tools. */
async function planCreation(kit: JobServices, fields: JobFields, context: CallContext): Promise<Plan> {
  const { principal, workspace: workdir } = context;
  const deliver = fields.deliver ?? [(await originOf(kit, context)) ?? 'local'];
  const toolsets = fields.toolsets ?? kit.inheritedFrom(principal);
  const job = await draftJob(kit, { ...fields, deliver, toolsets, workdir }, principal.id);
  requireWithinRights(job, principal);
  const run = async (): Promise<ToolResult> => {
    await kit.store.jobs.add(job);
    return saved(kit, job);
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

async function fieldsOf(kit: JobServices, args: JsonObject, context: CallContext): Promise<JobFields> {
  const unsupported = UNSUPPORTED.find((name) => args[name] && String(args[name]) !== '');
  if (unsupported) throw new PosternError('bad_arguments', `There is no ${unsupported}. Say it in the prompt.`);
  const origin = await originOf(kit, context);
  const { repeat, enabled_toolsets: toolsets } = args;
  const targets = textIn(args, 'deliver')
    ?.split(',')
    .flatMap((target) => target.trim() || []);
  return {
    schedule: textIn(args, 'schedule'),
    prompt: textIn(args, 'prompt'),
    name: textIn(args, 'name'),
    timeZone: textIn(args, 'timezone'),
    deliver: targets?.map((target) => (target === 'origin' ? (origin ?? 'local') : target)),
    repeat: typeof repeat === 'number' && repeat > 0 ? repeat : undefined,
    toolsets: Array.isArray(toolsets) && toolsets.length > 0 ? toolsets.map(String) : undefined,
  };
}

/** Models fill in the parameters that they do not need with "". */
function textIn(args: JsonObject, name: string): string | undefined {
  const value = args[name];
  return (typeof value === 'string' && value.trim()) || undefined;
}

async function originOf({ store }: JobServices, { conversationId }: CallContext): Promise<string | undefined> {
  const chat = await store.chats.ofConversation(conversationId);
  return chat && targetOf(chat);
}

async function list(kit: JobServices): Promise<ToolResult> {
  const jobs = await Promise.all(
    (await kit.store.jobs.list()).map(async (job) => jobJson(job, await lastRunOf(kit, job))),
  );
  return textResult(JSON.stringify({ jobs, gatewayRunning: await hasScheduler(kit) }));
}

async function saved(kit: JobServices, job: NewJob): Promise<ToolResult> {
  const stranded = stateOf(job) === 'scheduled' && !(await hasScheduler(kit));
  const warning = stranded ? `\nTell the user: ${NO_SCHEDULER}` : '';
  return textResult(`Saved as job ${job.id}.\n${describeJob(job)}${warning}`);
}

async function run(kit: JobServices, approved: Job, signal: AbortSignal): Promise<ToolResult> {
  const job = await findJob(kit, approved.id);
  if (job.revision !== approved.revision) throw new PosternError('stale_plan', 'The job was changed meanwhile.');
  const ended = await runNow(kit, job, signal);
  return (ended.status === 'ok' ? textResult : errorResult)(JSON.stringify(ended));
}
