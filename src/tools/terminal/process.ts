// Looks at, feeds and stops background commands.
import { PosternError } from '../../lib/errors.js';
import type { JsonObject } from '../../lib/json.js';
import { shellQuoted } from '../../lib/quoting.js';
import { oneLine } from '../../lib/text.js';
import type { Action, Plan } from '../../types/tools.js';
import type { ExecutorContext } from '../context.js';
import { type ArgsOf, badArguments } from '../define.js';
import { stalePlan } from '../paths.js';
import { clipped, fitting, resultRoom } from '../results.js';
import { blockedField } from '../sandbox/commands.js';
import type { processTool } from './index.js';
import type { Session } from './job.js';
import { readable, shownOutput, timeoutOf, withNews } from './output.js';

type Args = ArgsOf<typeof processTool>;

const LOG_LINES = 200;
const MAX_LINE_CHARS = 4000;

export async function planProcess(args: Args, context: ExecutorContext): Promise<Plan> {
  const plan = (work: () => JsonObject | Promise<JsonObject>, actions: Action[] = []): Plan => ({
    actions,
    run: async () => withNews(await work(), context),
  });
  const { action } = args;
  const sessions = context.sessions.of(context.conversationId);
  if (action === 'list') return plan(() => ({ processes: sessions.map((session) => summary(session, context)) }));

  const session = find(sessions, args.session_id);
  const { job } = session;
  switch (action) {
    case 'poll':
      return plan(() => progress(session, context));
    case 'log':
      return plan(() => log(session, args, context));
    case 'wait':
      return plan(async () => {
        const exitCode = await context.stopwatch.within(job.ended, timeoutOf(args.timeout, context), context.signal);
        return { ...(await progress(session, context)), status: exitCode === undefined ? 'timeout' : 'exited' };
      });
    case 'kill':
      return plan(async () => {
        const status = job.exitCode() === undefined ? 'killed' : 'already_exited';
        await job.stop();
        return { ...(await progress(session, context)), status };
      });
    case 'write':
    case 'submit': {
      const input = planInput(session, (args.data ?? '') + (action === 'submit' ? '\n' : ''));
      return plan(() => ({ status: 'ok', bytes_written: input.send() }), input.actions);
    }
    case 'close':
      return plan(() => {
        job.input.end();
        return { status: 'ok' };
      });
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

function summary(session: Session, context: ExecutorContext): JsonObject {
  const { command, cwd, pid, startedMs, exitCode } = session.job;
  const uptime = exitCode() === undefined ? Math.round((Date.now() - startedMs) / 1000) : undefined;
  return {
    ...state(session),
    command: oneLine(context.redactor.redact(command), 200),
    cwd,
    pid,
    uptime_seconds: uptime,
  };
}

/** The output since the last look. An unfinished line comes again, whole, so that no secret is shown in halves. */
async function progress(session: Session, context: ExecutorContext): Promise<JsonObject> {
  const { output, exitCode, cwd, blocked } = session.job;
  const fresh = output.since(session.seen);
  const unfinished = exitCode() === undefined ? fresh.length - fresh.lastIndexOf('\n') - 1 : 0;
  session.seen = output.length() - Math.min(unfinished, MAX_LINE_CHARS);
  if (exitCode() !== undefined) session.notify = false;
  const fields = { ...state(session), output: shownOutput(fresh, context) };
  const ran = { cwd, output: fields.output, failed: !!exitCode(), blocked: blocked() };
  return { ...fields, ...(await blockedField(ran, context)) };
}

function log(session: Session, args: Args, context: ExecutorContext): JsonObject {
  const text = context.redactor.redact(readable(session.job.output.since(0))).trimEnd();
  const lines = text === '' ? [] : text.split('\n').map((line) => clipped(line));
  const { limit = LOG_LINES, offset } = args;
  const page =
    offset === undefined
      ? fitting(lines.slice(-limit).reverse(), resultRoom(context)).reverse()
      : fitting(lines.slice(offset, offset + limit), resultRoom(context));
  const start = offset ?? lines.length - page.length;
  return { ...state(session), output: page.join('\n'), total_lines: lines.length, offset: start, showing: page.length };
}

const MAX_INPUT_BYTES = 120_000;
const MAX_UNREAD_BYTES = 1 << 20;
const CTRL_C = '\x03';
const CTRL_D = '\x04';

/** Input may reach a shell, so it is judged as a command, together with the unfinished line that it continues. */
function planInput(session: Session, data: string): { actions: Action[]; send(): number } {
  const { job, typed } = session;
  const isKey = job.pty && (data === CTRL_C || data === CTRL_D);
  // A terminal's editing keys would make the line that runs differ from the text that was judged.
  if (!isKey && (job.pty ? /[\x00-\x09\x0b-\x1f\x7f]/ : /\0/).test(data)) {
    throw badArguments('data holds a control character. With pty, only Ctrl-C and Ctrl-D can be sent, each alone.');
  }
  const line = isKey ? typed : typed + data;
  if (Buffer.byteLength(line) > MAX_INPUT_BYTES) {
    throw badArguments(`The input is over ${MAX_INPUT_BYTES} bytes. Put it in a file with write_file.`);
  }
  const commands = isKey ? [] : readings(job.command, line, data);
  return {
    actions: commands.map((command) => ({ kind: 'command', command, cwd: job.cwd })),
    send() {
      if (session.typed !== typed) throw stalePlan(`The input of ${session.id}`);
      if (job.exitCode() !== undefined || !job.input.writable) {
        throw new PosternError('input_closed', `${session.id} takes no more input. See action=poll.`);
      }
      if (job.input.writableLength > MAX_UNREAD_BYTES) {
        throw new PosternError('input_full', `${session.id} is not reading its input. See action=poll.`);
      }
      job.input.write(data);
      session.typed = data === CTRL_C && isKey ? '' : unfinishedLine(line);
      return Buffer.byteLength(data);
    },
  };
}

/**
 * The line as a shell would run it; the new text alone, since the program may have taken the rest already; and the
 * line as the input of the command, which is how SQL for a database client is recognised.
 */
function readings(command: string, line: string, data: string): string[] {
  if (line.trim() === '') return [];
  const [whole = '', fresh = ''] = [line, data].map((text) => text.replace(/\n$/, ''));
  const fed = `{ ${command}\n} <<< ${shellQuoted(whole)}`;
  return [...new Set([whole, fresh, fed])].filter((text) => text.trim() !== '');
}

/** A backslash or an operator at the end of a line carries the command on to the next. */
function unfinishedLine(text: string): string {
  const lines = text.split('\n');
  const lastFinished = lines.slice(0, -1).findLastIndex((line) => !/(?:\\|\||&&)$/.test(line.trimEnd()));
  return lines.slice(lastFinished + 1).join('\n');
}
