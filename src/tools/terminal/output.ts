// Keeps a command's output within bounds, and shows it.
import type { JsonObject } from '../../lib/json.js';
import { printable } from '../../lib/text.js';
import type { ToolResult } from '../../types/content.js';
import type { ExecutorContext } from '../context.js';
import { excerpt, jsonResult, resultRoom } from '../results.js';

/** A command's output in bounded memory: its start and its end. */
export interface Transcript {
  add(text: string): void;
  /** Characters so far, kept or not. */
  length(): number;
  since(position: number): string;
}

const HEAD_CHARS = 100_000;
const TAIL_CHARS = 400_000;

export function createTranscript(): Transcript {
  let head = '';
  let tail = '';
  let length = 0;
  return {
    add(text) {
      const room = HEAD_CHARS - head.length;
      head += text.slice(0, room);
      tail += text.slice(room);
      length += text.length;
      if (tail.length > 2 * TAIL_CHARS) tail = tail.slice(-TAIL_CHARS);
    },
    length: () => length,
    since(position) {
      const tailStart = length - tail.length;
      if (position >= tailStart) return tail.slice(position - tailStart);
      if (tailStart === head.length) return head.slice(position) + tail;
      // The lines that the gap cuts go too: half a secret would not be recognised.
      const [before, after] = [head.slice(position), tail.replace(/^[^\n]{0,4000}\n?/, '')];
      const kept = before.slice(0, Math.max(before.lastIndexOf('\n') + 1, before.length - 4000));
      return `${kept}[... ${length - position - kept.length - after.length} characters not kept ...]\n${after}`;
    },
  };
}

/** Output as a terminal would leave it: no escape sequences, and only the last state of a progress bar. */
export function readable(output: string): string {
  const lines = output.split('\n').map((line) => line.split('\r').findLast((state) => printable(state) !== '') ?? '');
  return printable(lines.join('\n'));
}

const MAX_STREAMED_CHARS = 1 << 20;

/** Passes output on in whole lines, so that no secret is split between two pieces, and up to a limit. */
export function inWholeLines(emit: (lines: string) => void): { add(text: string): void; end(): void } {
  let unfinished = '';
  let room = MAX_STREAMED_CHARS;
  return {
    add(text) {
      if (room < 0) return;
      room -= text.length;
      const cut = text.lastIndexOf('\n') + 1;
      if (cut > 0) emit(unfinished + text.slice(0, cut));
      unfinished = cut > 0 ? text.slice(cut) : unfinished + text;
      if (room < 0) emit('[... further output is not shown as it comes ...]\n');
    },
    end() {
      if (room >= 0 && unfinished !== '') emit(`${unfinished}\n`);
      room = -1;
    },
  };
}

const MAX_TIMEOUT_MS = 3_600_000;

/** The `timeout` argument, else `terminal.timeout`. */
export function timeoutOf(timeout: number | undefined, context: ExecutorContext): number {
  const configured = context.config().settings.terminal.timeoutMs;
  if (timeout === undefined || timeout <= 0) return configured;
  return Math.min(timeout * 1000, Math.max(configured, MAX_TIMEOUT_MS));
}

/** Redacts before it cuts, since half a secret would not be recognised. */
export function shownOutput(output: string, context: ExecutorContext): string {
  return excerpt(context.redactor.redact(readable(output)).trimEnd(), resultRoom(context));
}

/** A result, with news of the background commands that were started with `notify` and have ended. */
export function withNews(fields: JsonObject, context: ExecutorContext): ToolResult {
  const ended = context.sessions
    .of(context.conversationId)
    .filter(({ job, notify }) => notify && job.exitCode() !== undefined);
  for (const session of ended) session.notify = false;
  const finished = ended.map(({ id, job }) => ({ session_id: id, exit_code: job.exitCode() }));
  return jsonResult(finished.length > 0 ? { ...fields, finished } : fields);
}
