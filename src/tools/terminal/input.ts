import { PosternError } from '../../lib/errors.js';
import { shellQuoted } from '../../lib/quoting.js';
import type { Action } from '../../types/tools.js';
import { badArguments } from '../arguments.js';
import { stalePlan } from '../paths.js';
import type { Session } from './sessions.js';

const MAX_INPUT_BYTES = 120_000;
const MAX_UNREAD_BYTES = 1 << 20;
const CTRL_C = '\x03';
const CTRL_D = '\x04';

/** Input may reach a shell, so it is judged as a command, together with the unfinished line that it continues. */
export function planInput(session: Session, data: string): { actions: Action[]; send(): number } {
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
