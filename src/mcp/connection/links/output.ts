import type { Readable } from 'node:stream';
import type { Redactor } from '../../../lib/runtime.js';
import { printable } from '../../../lib/text.js';
import { splitLines } from './lines.js';
import type { Listener } from './link.js';
import { readLine, reportBroken, reportOversize } from './messages.js';

type Write = (text: string) => void;
/** The end of what a server has printed. */
type Tail = () => string;

const TAIL_CHARS = 16 * 1024;
const SHOWN_LINES = 12;
const SHOWN_LINE_CHARS = 300;
const FLOOD_LINES = 100;
/** How a Python server dies when it names no upper version of `mcp`, and so is installed with version 2. */
const NEEDS_OLD_SDK =
  /'Server' object has no attribute '(?:list_|call_tool)|module named 'mcp\.server\.fastmcp'|import name '(?:McpError|FastMCP)' from 'mcp/;

/** Hands the messages on a server's stdout to the listener, and logs the rest. */
export function readStdout(stdout: Readable, listener: () => Listener | undefined, write: Write): Tail {
  let tail = '';
  let noise: string[] = [];
  let lines = 0;
  const push = splitLines({
    onLine(bytes): void {
      const line = readLine(bytes.toString());
      lines++;
      if (line.noise.trim() !== '') noise.push(line.noise.slice(0, TAIL_CHARS));
      if (line.messages.length === 0) reportBroken(listener(), line.noise);
      for (const message of line.messages) listener()?.onMessage(message);
    },
    onOverflow: (head, end) => reportOversize(listener(), head, end),
  });
  const take = (chunk: Buffer): void => {
    [noise, lines] = [[], 0];
    push(chunk);
    if (noise.length > 0) {
      write(`[stdout] ${noise.join('\n[stdout] ')}\n`);
      tail = `${tail}${noise.join('\n')}\n`.slice(-TAIL_CHARS);
    }
    if (lines < FLOOD_LINES) return;
    // Node would read on for many chunks, and keep timers and the keyboard waiting.
    stdout.pause();
    setImmediate(() => stdout.resume());
  };
  stdout.on('data', take);
  stdout.on('end', () => take(Buffer.from('\n')));
  return () => tail;
}

/** Drains a server's stderr into its log. */
export function readStderr(stderr: Readable, write: Write): Tail {
  let tail = '';
  let unwritten = '';
  stderr.setEncoding('utf8');
  stderr.on('data', (text: string) => {
    tail = (tail + text).slice(-TAIL_CHARS);
    unwritten += text;
    // Whole lines, so that a secret is not cut in two before it is masked.
    const lineEnd = unwritten.lastIndexOf('\n') + 1;
    const end = unwritten.length - lineEnd > TAIL_CHARS ? unwritten.length : lineEnd;
    if (end > 0) write(unwritten.slice(0, end));
    unwritten = unwritten.slice(end);
  });
  stderr.on('close', () => unwritten && write(`${unwritten}\n`));
  return () => tail;
}

/** The last lines of a tail, fit to follow an error message. Empty if there are none. */
export function quoteTail(stream: 'stdout' | 'stderr', tail: string, redactor: Redactor): string {
  const lines = redactor
    .redact(printable(tail))
    .split('\n')
    // Stack frames would push out the message above them.
    .filter((line) => line.trim() !== '' && !/^ {2,8}at .*[\d)](?: \{)?$/.test(line))
    .slice(-SHOWN_LINES);
  if (lines.length === 0) return '';
  const quoted = lines.map((line) => `\n  ${line.slice(0, SHOWN_LINE_CHARS)}`).join('');
  const advice = NEEDS_OLD_SDK.test(quoted)
    ? '\nIt seems to need version 1 of the Python package mcp. With uvx, put --with "mcp<2" first in its arguments.'
    : '';
  return `\nIts last lines on ${stream}:${quoted}${advice}`;
}
