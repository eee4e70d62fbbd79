import { within } from '../../lib/deadline.js';
import { PosternError } from '../../lib/errors.js';
import type { JsonObject } from '../../lib/json.js';
import { oneLine } from '../../lib/text.js';
import type { Action, CallContext, Plan } from '../../types/tools.js';
import { badArguments, optionalCount, optionalText, requiredText } from '../arguments.js';
import type { Kit } from '../kit.js';
import { clipped, fitting, resultRoom } from '../results.js';
import { planInput } from './input.js';
import { shownOutput, timeoutOf, withNews } from './report.js';
import type { Session } from './sessions.js';
import { readable } from './transcript.js';

const LOG_LINES = 200;
const MAX_LINE_CHARS = 4000;

export async function planProcess(args: JsonObject, context: CallContext, kit: Kit): Promise<Plan> {
  const plan = (work: () => JsonObject | Promise<JsonObject>, actions: Action[] = []): Plan => ({
    actions,
    run: async () => withNews(await work(), context, kit),
  });
  const action = requiredText(args, 'action');
  const sessions = kit.sessions.of(context.conversationId);
  if (action === 'list') return plan(() => ({ processes: sessions.map((session) => summary(session, kit)) }));

  const session = find(sessions, optionalText(args, 'session_id'));
  const { job } = session;
  switch (action) {
    case 'poll':
      return plan(() => progress(session, kit));
    case 'log':
      return plan(() => log(session, args, kit));
    case 'wait':
      return plan(async () => {
        const exitCode = await within(job.ended, timeoutOf(args, kit), context.signal);
        return { ...progress(session, kit), status: exitCode === undefined ? 'timeout' : 'exited' };
      });
    case 'kill':
      return plan(async () => {
        const status = job.exitCode() === undefined ? 'killed' : 'already_exited';
        await job.stop();
        return { ...progress(session, kit), status };
      });
    case 'write':
    case 'submit': {
      const input = planInput(session, (optionalText(args, 'data') ?? '') + (action === 'submit' ? '\n' : ''));
      return plan(() => ({ status: 'ok', bytes_written: input.send() }), input.actions);
    }
    case 'close':
      return plan(() => {
        job.input.end();
        return { status: 'ok' };
      });
    default:
      throw badArguments('action must be list, poll, log, wait, kill, write, submit or close.');
  }
}

function find(sessions: Session[], id: string | undefined): Session {
  const session = sessions.find((candidate) => candidate.id === id);
  if (session) return session;
  const fault = id === undefined ? 'session_id is missing' : `There is no background command ${oneLine(id, 40)}`;
  throw new PosternError('no_session', `${fault}. See action=list.`);
}

function state({ id, job }: Session): JsonObject {
  return { session_id: id, status: job.exitCode() === undefined ? 'running' : 'exited', exit_code: job.exitCode() };
}

function summary(session: Session, kit: Kit): JsonObject {
  const { command, cwd, pid, startedMs, exitCode } = session.job;
  const uptime = exitCode() === undefined ? Math.round((Date.now() - startedMs) / 1000) : undefined;
  return { ...state(session), command: oneLine(kit.redactor.redact(command), 200), cwd, pid, uptime_seconds: uptime };
}

/** The output since the last look. An unfinished line comes again, whole, so that no secret is shown in halves. */
function progress(session: Session, kit: Kit): JsonObject {
  const { output, exitCode } = session.job;
  const fresh = output.since(session.seen);
  const unfinished = exitCode() === undefined ? fresh.length - fresh.lastIndexOf('\n') - 1 : 0;
  session.seen = output.length() - Math.min(unfinished, MAX_LINE_CHARS);
  if (exitCode() !== undefined) session.notify = false;
  return { ...state(session), output: shownOutput(fresh, kit) };
}

function log(session: Session, args: JsonObject, kit: Kit): JsonObject {
  const text = kit.redactor.redact(readable(session.job.output.since(0))).trimEnd();
  const lines = text === '' ? [] : text.split('\n').map((line) => clipped(line));
  const limit = optionalCount(args, 'limit', 1) ?? LOG_LINES;
  const offset = optionalCount(args, 'offset', 0);
  const page =
    offset === undefined
      ? fitting(lines.slice(-limit).reverse(), resultRoom(kit)).reverse()
      : fitting(lines.slice(offset, offset + limit), resultRoom(kit));
  const start = offset ?? lines.length - page.length;
  return { ...state(session), output: page.join('\n'), total_lines: lines.length, offset: start, showing: page.length };
}
