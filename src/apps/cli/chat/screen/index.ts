import {
  type AutocompleteProvider,
  Editor,
  isKeyRelease,
  matchesKey,
  ProcessTerminal,
  setCapabilities,
  wrapTextWithAnsi,
} from '@mariozechner/pi-tui';
import { oneLine, printable } from '../../../../lib/text.js';
import type { Dialogue, Question } from '../../../../session/dialogue.js';
import { Prompt } from '../../ask/prompt.js';
import { style } from '../../style.js';
import { Canvas } from './canvas.js';
import { Transcript } from './transcript.js';

export interface ScreenOptions {
  readonly completion: AutocompleteProvider;
  /** Earlier messages, oldest first. */
  readonly history: readonly string[];
  status(): { line: string; busy: boolean; queued: readonly string[] };
  onMessage(text: string): void;
  onInterrupt(): void;
  onQuit(): void;
}

const TICK_MS = 250;

/** The chat's terminal: the transcript, an editor and a status line. It knows nothing of models or tools. */
export class Screen implements Dialogue {
  readonly transcript: Transcript;
  readonly #options: ScreenOptions;
  readonly #canvas: Canvas;
  readonly #editor: Editor;
  readonly #prompt: Prompt;
  #label: string | undefined;
  #progress: string | undefined;
  #quitArmed = false;
  #ticker: NodeJS.Timeout | undefined;

  constructor(options: ScreenOptions) {
    // A link's address is always shown as text, never hidden behind its label.
    setCapabilities({ images: null, trueColor: false, hyperlinks: false });
    this.#options = options;
    this.#canvas = new Canvas(new ProcessTerminal(), (width) => this.#live(width));
    this.transcript = new Transcript(
      (text) => this.#canvas.print(text),
      () => this.#canvas.terminal.columns,
    );
    const { cyan, dim } = style;
    const selectList = { selectedPrefix: cyan, selectedText: cyan, description: dim, scrollInfo: dim, noMatch: dim };
    this.#editor = new Editor(this.#canvas, { borderColor: dim, selectList }, { autocompleteMaxVisible: 8 });
    this.#editor.focused = true;
    this.#editor.setAutocompleteProvider(options.completion);
    this.#prompt = new Prompt({
      show: (text) => this.show(text),
      label: (text) => {
        this.#label = text;
        this.#canvas.drawNow();
      },
      keep: (text) => {
        this.#editor.addToHistory(text);
        options.onMessage(text);
      },
    });
    this.#editor.onSubmit = (text) => this.#prompt.enter(text);
    for (const text of options.history) this.#editor.addToHistory(printable(text));
  }

  open(): void {
    this.#canvas.open((data) => this.#onKey(data));
    this.#ticker = setInterval(() => this.#options.status().busy && this.refresh(), TICK_MS);
  }

  close(): void {
    clearInterval(this.#ticker);
    this.#canvas.close();
  }

  /** Lends the terminal to something that draws for itself. */
  async aside<T>(work: () => Promise<T>): Promise<T> {
    this.close();
    try {
      return await work();
    } finally {
      this.open();
    }
  }

  refresh(): void {
    this.#canvas.requestRender();
  }

  show(text: string, paint: (text: string) => string = (plain) => plain): void {
    this.#canvas.print(paint(printable(text)));
  }

  /** Puts text back in front of whatever is being typed. */
  restore(text: string): void {
    this.#editor.setText([text, this.#editor.getExpandedText()].filter(Boolean).join('\n'));
  }

  /** One line above the editor, until it is set to undefined. */
  showProgress(line: string | undefined): void {
    this.#progress = line;
    this.refresh();
  }

  async ask<T>(question: Question<T>, signal: AbortSignal): Promise<T | undefined> {
    const taken = await this.#prompt.ask(question, signal);
    if (taken) this.show(`${question.label} ${taken.line}`, style.dim);
    return taken?.answer;
  }

  #onKey(data: string): void {
    if (isKeyRelease(data)) return;
    const wasArmed = this.#quitArmed;
    const isEmpty = this.#editor.getText() === '';
    const { busy } = this.#options.status();
    const { question } = this.#prompt;
    this.#quitArmed = false;
    this.#prompt.key(isEmpty);
    if (matchesKey(data, 'ctrl+c')) {
      if (busy) this.#options.onInterrupt();
      else if (!isEmpty) this.#editor.setText('');
      else if (wasArmed) this.#options.onQuit();
      else this.#quitArmed = true;
    } else if (matchesKey(data, 'escape') && !this.#editor.isShowingAutocomplete()) {
      if (question && !question.escapeInterrupts) this.#prompt.cancel();
      else if (busy) this.#options.onInterrupt();
    } else if (matchesKey(data, 'ctrl+d') && isEmpty) this.#options.onQuit();
    else if (matchesKey(data, 'ctrl+z') && process.platform !== 'win32') this.#suspend();
    else this.#editor.handleInput(data);
    this.refresh();
  }

  #suspend(): void {
    this.close();
    // The whole job stops, `npm start` included, and this line returns once it is continued.
    process.kill(0, 'SIGTSTP');
    this.open();
  }

  #live(width: number): string[] {
    const { line, busy, queued } = this.#options.status();
    const hint = this.#quitArmed ? 'Press Ctrl-C again to quit' : busy ? 'working; Esc interrupts' : '/help';
    return [
      ...this.transcript.live(Math.max(3, this.#canvas.terminal.rows - 10)),
      ...queued.map((text) => style.dim(`queued: ${oneLine(printable(text), 200)}`)),
      ...(this.#progress ? [printable(this.#progress)] : []),
      ...(this.#label ? wrapTextWithAnsi(style.bold(style.yellow(this.#label)), width) : []),
      ...this.#editor.render(width),
      style.dim(`${printable(line)} · ${hint}`),
    ];
  }
}
