import { Markdown, type MarkdownTheme } from '@mariozechner/pi-tui';
import { isJsonObject, type Json, stringifyJson } from '../../../../lib/json.js';
import { oneLine, printable, visible } from '../../../../lib/text.js';
import { contentText } from '../../../../types/content.js';
import { type HostEvent, type Notice, progressCount } from '../../../../types/events.js';
import { duration, outcomeMark, retryNotice } from '../../format.js';
import { style } from '../../style.js';

const LIVE_OUTPUT_LINES = 6;
const MAX_DIFF_LINES = 200;

type RunningCall = { title: string; startedAt: number; progress: string; output: string[]; diffs: string[] };

/** Turns a turn's events into finished lines, and the live lines of whatever is still under way. */
export class Transcript {
  readonly #print: (text: string) => void;
  readonly #width: () => number;
  readonly #calls = new Map<string, RunningCall>();
  #reply = '';
  #thought = '';

  constructor(print: (text: string) => void, width: () => number) {
    this.#print = print;
    this.#width = width;
  }

  take(event: HostEvent): void {
    const call = 'callId' in event ? this.#calls.get(event.callId) : undefined;
    if (event.type === 'text') this.#stream(event.text);
    else if (event.type === 'reasoning') this.#thought = (this.#thought + event.text).slice(-200);
    else if (event.type === 'notice') this.notice(event);
    else if (event.type === 'usage' || event.type === 'turn_end') this.#finishReply();
    else if (event.type === 'retry') {
      this.#reply = '';
      this.notice(retryNotice(event));
    } else if (event.type === 'tool_start') {
      const title = `${oneLine(visible(event.name), 80)} ${style.dim(summarise(event.args))}`;
      this.#calls.set(event.callId, { title, startedAt: Date.now(), progress: '', output: [], diffs: [] });
    } else if (call) this.#follow(call, event);
  }

  notice({ level, text }: Notice): void {
    this.#print(level === 'warning' ? style.yellow(`! ${printable(text)}`) : style.dim(printable(text)));
  }

  live(maxReplyLines: number): string[] {
    const calls = [...this.#calls.values()].flatMap(({ title, startedAt, progress, output }) => [
      `${style.cyan('●')} ${title} ${Math.floor((Date.now() - startedAt) / 1000)} s ${progress}`,
      ...output.map(outputLine),
    ]);
    const thought = this.#thought ? [style.dim(`thinking: ${oneLine(printable(this.#thought), 200)}`)] : [];
    const reply = this.#reply ? renderMarkdown(this.#reply, this.#width()).slice(-maxReplyLines) : [];
    return [...thought, ...reply, ...calls];
  }

  #stream(text: string): void {
    const [finished, rest] = splitFinished(this.#reply + text);
    this.#printMarkdown(finished);
    this.#reply = rest;
    this.#thought = '';
  }

  #finishReply(): void {
    this.#printMarkdown(this.#reply);
    this.#reply = '';
    this.#thought = '';
  }

  #printMarkdown(text: string): void {
    if (text.trim()) this.#print(`${renderMarkdown(text.trimEnd(), this.#width()).join('\n')}\n`);
  }

  #follow(call: RunningCall, event: HostEvent): void {
    if (event.type === 'tool_progress') {
      call.progress = oneLine(printable(`${progressCount(event)} ${event.message ?? ''}`), 100);
    } else if (event.type === 'tool_output') {
      call.output = [...call.output, ...printable(event.text).replace(/\n$/, '').split('\n')].slice(-LIVE_OUTPUT_LINES);
    } else if (event.type === 'file_edit') {
      call.diffs.push(paintDiff(event.diff));
    } else if (event.type === 'tool_end') {
      this.#calls.delete(event.callId);
      const failed = event.outcome !== 'ok';
      const mark = (failed ? style.red : style.green)(outcomeMark(event.outcome));
      const why =
        failed && call.output.length === 0 ? [oneLine(printable(contentText(event.result.content)), 300)] : [];
      const details = [...call.output, ...why].map(outputLine);
      this.#print(
        [`${mark} ${call.title} ${event.outcome}, ${duration(event.durationMs)}`, ...details, ...call.diffs].join('\n'),
      );
    }
  }
}

function outputLine(line: string): string {
  return style.dim(`  │ ${line.slice(0, 400).replaceAll('\t', '  ')}`);
}

function summarise(args: Json): string {
  const text = (value: Json | undefined): string => (typeof value === 'string' ? value : stringifyJson(value));
  const parts = isJsonObject(args)
    ? Object.entries(args).map(([key, value]) => `${key}=${oneLine(text(value), 60)}`)
    : [text(args)];
  return oneLine(visible(parts.join(' ')), 80);
}

function paintDiff(diff: string): string {
  const lines = visible(diff.replaceAll('\r\n', '\n').trimEnd()).split('\n');
  const paint = (line: string): string => {
    if (/^(\+\+\+|---|@@)/.test(line)) return style.dim(line);
    if (line.startsWith('+')) return style.green(line);
    return line.startsWith('-') ? style.red(line) : line;
  };
  const more = lines.length > MAX_DIFF_LINES ? [style.dim(`and ${lines.length - MAX_DIFF_LINES} more lines`)] : [];
  return [...lines.slice(0, MAX_DIFF_LINES).map(paint), ...more].map((line) => `  ${line}`).join('\n');
}

/** Past this, a block is shown as plain text: the parser's time grows faster than its input. */
const LONGEST_BLOCK_CHARS = 20_000;

const THEME: MarkdownTheme = {
  heading: style.cyan,
  link: style.cyan,
  linkUrl: style.dim,
  code: style.cyan,
  codeBlock: (text) => text,
  codeBlockBorder: style.dim,
  quote: style.italic,
  quoteBorder: style.dim,
  hr: style.dim,
  listBullet: style.cyan,
  bold: style.bold,
  italic: style.italic,
  strikethrough: style.strike,
  underline: style.underline,
};

export function renderMarkdown(text: string, width: number): string[] {
  const safe = printable(text);
  if (safe.length > LONGEST_BLOCK_CHARS) return safe.split('\n');
  try {
    return new Markdown(safe, 0, 0, THEME).render(width).map((line) => line.trimEnd());
  } catch {
    // Nested deeper than the parser's stack.
    return safe.split('\n');
  }
}

/** Splits streamed Markdown after its last complete block, whose look no later text can change. */
export function splitFinished(text: string): [finished: string, rest: string] {
  let fence: string | undefined;
  let afterBlank = false;
  let cut = 0;
  let at = 0;
  for (const line of text.split('\n')) {
    if (afterBlank && /^\S/.test(line)) cut = at;
    const marks = /^\s*(`{3,}|~{3,})/.exec(line)?.[1];
    if (fence === undefined) fence = marks;
    else if (marks?.startsWith(fence) && line.trim() === marks) fence = undefined;
    afterBlank = fence === undefined && line.trim() === '';
    at += line.length + 1;
  }
  return [text.slice(0, cut), text.slice(cut)];
}
