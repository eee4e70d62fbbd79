import { isJsonObject, type Json, stringifyJson } from '../../../../lib/json.js';
import { oneLine, printable, visible } from '../../../../lib/text.js';
import { contentText } from '../../../../types/content.js';
import type { HostEvent, Notice } from '../../../../types/events.js';
import { progressCount } from '../../../../types/events.js';
import { duration, outcomeMark, retryNotice } from '../../format.js';
import { style } from '../../style.js';
import { renderMarkdown, splitFinished } from './markdown.js';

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
