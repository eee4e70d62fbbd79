// Runs a command, to its end or in the background.
import { PosternError } from '../../lib/errors.js';
import { newId } from '../../lib/ids.js';
import type { JsonObject } from '../../lib/json.js';
import type { Plan } from '../../types/tools.js';
import type { ExecutorContext } from '../context.js';
import { type ArgsOf, badArguments } from '../define.js';
import { locate, revisit } from '../paths.js';
import { blockedField, planOpenings, runningOutside } from '../sandbox/commands.js';
import { environmentFor, refuseEditors } from './environment.js';
import type { terminal } from './index.js';
import { type JobRequest, startJob } from './job.js';
import { inWholeLines, readable, shownOutput, timeoutOf, withNews } from './output.js';

type Args = ArgsOf<typeof terminal>;

type Command = Omit<JobRequest, 'takesInput'>;

/** Linux takes 128 KiB in one argument. */
const MAX_COMMAND_BYTES = 120_000;
/** As timeout(1) has it. */
const TIMED_OUT = 124;

export async function planTerminal(args: Args, context: ExecutorContext): Promise<Plan> {
  const { command } = args;
  if (command.trim() === '') throw badArguments('command is empty.');
  if (command.includes('\0')) throw badArguments('command holds a NUL character. Remove it.');
  if (Buffer.byteLength(command) > MAX_COMMAND_BYTES) {
    throw badArguments(`command is over ${MAX_COMMAND_BYTES} bytes. Put long text in a file with write_file.`);
  }
  if (args.outside && context.sandbox) {
    const executor = { ...context.local, confined: false };
    const { actions, run } = await planTerminal(args, { ...context, executor, sandbox: undefined });
    return { actions: [...actions, runningOutside(args)], executor, run };
  }
  const folder = await locate(args.workdir ?? '.', context);
  const openSandbox = context.sandbox && (await planOpenings(args, folder.path, context.sandbox, context));
  return {
    actions: [{ kind: 'command', command, cwd: folder.path }],
    async run() {
      const note = await openSandbox?.();
      if ((await revisit(folder, context))?.kind !== 'folder') {
        throw new PosternError('folder_missing', `${folder.spelt} is not a folder. Give another workdir, or make it.`);
      }
      if (!args.background) await refuseEditors(command, folder.path, context.knownPaths);
      const request = { command, cwd: folder.path, env: await environmentFor(context), pty: args.pty === true };
      context.signal.throwIfAborted();
      const fields =
        args.background === true
          ? await startInBackground(request, !!(args.notify || args.notify_on_complete), context)
          : await runToEnd(request, timeoutOf(args.timeout, context), context);
      return withNews(note ? { ...fields, note } : fields, context);
    },
  };
}

async function runToEnd(request: Command, timeoutMs: number, context: ExecutorContext): Promise<JsonObject> {
  const live = inWholeLines((lines) =>
    context.emit({ type: 'tool_output', callId: context.callId, text: context.redactor.redact(readable(lines)) }),
  );
  const job = await startJob(context, { ...request, takesInput: false, onOutput: live.add });
  let exitCode: number | undefined;
  try {
    exitCode = await context.stopwatch.within(job.ended, timeoutMs, context.signal);
  } finally {
    if (exitCode === undefined) await job.stop();
    live.end();
  }
  const late = `Stopped after ${timeoutMs / 1000} s. If it waited for a person, as an editor does, find a way without one. Otherwise give a longer timeout, or use background=true.`;
  const output = shownOutput(job.output.since(0), context);
  return {
    output,
    exit_code: exitCode ?? TIMED_OUT,
    error: exitCode === undefined ? late : null,
    ...(await blockedField({ ...request, output, failed: exitCode !== 0, blocked: job.blocked() }, context)),
  };
}

async function startInBackground(request: Command, notify: boolean, context: ExecutorContext): Promise<JsonObject> {
  context.sessions.requireRoom();
  const job = await startJob(context, { ...request, takesInput: true });
  const id = `proc_${newId().slice(0, 12)}`;
  context.sessions.add({ id, conversationId: context.conversationId, job, notify, seen: 0, typed: '' });
  return { output: 'Background process started', session_id: id, pid: job.pid, exit_code: 0, error: null };
}
