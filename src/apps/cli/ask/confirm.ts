// The prompt outside the chat's screen: a question on stderr, and its answer as a line on stdin.
import { createInterface, type Key, moveCursor } from 'node:readline';
import { printable } from '../../../lib/text.js';
import { type Dialogue, type Question, yesOrNo } from '../../../session/dialogue.js';
import type { Invocation } from '../command.js';
import { Prompt } from './prompt.js';

export type Asker = Pick<Invocation, 'signal' | 'typedAhead'>;

const PASTE = { on: '\x1b[?2004h', off: '\x1b[?2004l', start: '\x1b[200~', end: '\x1b[201~' };

/** Every yes or no of a command. Enter alone, Esc and Ctrl-C are a no. `details` are shown with the question. */
export async function confirm({ signal, typedAhead }: Asker, label: string, details?: string): Promise<boolean> {
  const { read, ...rest } = yesOrNo(label);
  const question: Question<boolean> = {
    ...rest,
    label: `${label} (y/N)`,
    details,
    read: (line) => read(line || 'no'),
  };
  try {
    return (await lineDialogue(typedAhead).ask(question, signal)) === true;
  } catch (error) {
    if (signal.aborted) return false;
    throw error;
  }
}

/** What is typed and is no answer is added to `kept`. */
export function lineDialogue(kept: string[]): Dialogue {
  return { show, ask: (question, signal) => askLine(question, kept, signal) };
}

function show(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

async function askLine<T>(question: Question<T>, kept: string[], signal: AbortSignal): Promise<T | undefined> {
  const { stdin: input, stderr: output } = process;
  const lines = createInterface({ input, output, terminal: true, prompt: '', historySize: 0 });
  const redraw = (): void => void (isOpen && lines.prompt(true));
  let isOpen = true;
  let isPasting = false;
  const prompt = new Prompt({
    show(text) {
      // A redraw erases as many rows as the line had wrapped, and those must not be rows of this text.
      const { rows } = lines.getCursorPos();
      moveCursor(output, 0, -rows);
      output.write('\r\x1b[J');
      show(`${text}${'\n'.repeat(rows)}`);
    },
    label(text) {
      lines.setPrompt(text === undefined ? '' : `${text} `);
      if (text !== undefined) redraw();
    },
    keep: (line) => void kept.push(line),
  });
  const onKey = (_text: unknown, { name, sequence }: Key): void => {
    prompt.key(lines.line === '');
    if (sequence === PASTE.start || sequence === PASTE.end) isPasting = sequence === PASTE.start;
    if (name === 'escape') prompt.cancel();
  };
  input.prependListener('keypress', onKey);
  lines.on('line', (line) => prompt.enter(line.trim(), isPasting));
  lines.on('SIGINT', () => prompt.cancel()).on('SIGCONT', redraw);
  lines.on('close', () => {
    isOpen = false;
    prompt.cancel();
  });
  output.write(PASTE.on);
  let taken: { answer: T } | undefined;
  try {
    taken = await prompt.ask(question, signal);
    return taken?.answer;
  } finally {
    if (taken && lines.line) kept.push(lines.line);
    output.write(`${PASTE.off}${taken && !lines.line ? '' : '\n'}`);
    input.off('keypress', onKey);
    lines.close();
  }
}
