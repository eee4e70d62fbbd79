// The one judge of what counts as an answer at the terminal, in the chat and in every command.
import { setImmediate } from 'node:timers/promises';
import { abortable, type Clock, sleep, systemClock } from '../../../lib/clock.js';
import { printable } from '../../../lib/text.js';
import { GRANT_PAUSE_MS, type Question } from '../../../session/dialogue.js';

/** Someone may be about to answer a question that has just been withdrawn. */
const WITHDRAWN_MS = 1_000;
/** A question shows after this even if the typing goes on. It still takes no answer until a pause. */
const MAX_HIDDEN_MS = 2_000;
const TOO_EARLY = 'That was pasted, or typed before the question came, so it is no answer.';

/** Where a line is typed. */
export interface Field {
  show(text: string): void;
  /** Draws the question at once, or takes it away. */
  label(text: string | undefined): void;
  /** Is given a line that was no answer, and may be a message. */
  keep(line: string): void;
}

/** Knows when the keyboard was last in use. */
export class Keyboard {
  readonly #clock: Clock;
  #busyUntil: number;

  constructor(clock: Clock = { ...systemClock, now: () => performance.now() }) {
    this.#clock = clock;
    this.#busyUntil = clock.now();
  }

  touch(forMs = 0): void {
    this.#busyUntil = Math.max(this.#busyUntil, this.#clock.now() + forMs);
  }

  /** Waits until no key has come for `ms`. False if `limitMs` ran out first. */
  async pause(ms: number, signal: AbortSignal, limitMs = Number.POSITIVE_INFINITY): Promise<boolean> {
    const end = this.#clock.now() + limitMs;
    for (;;) {
      // Keys may be waiting unread, and only the second turn of the event loop is sure to come after a read.
      await setImmediate();
      await setImmediate();
      signal.throwIfAborted();
      const now = this.#clock.now();
      if (now >= this.#busyUntil + ms) return true;
      if (now >= end) return false;
      await sleep(Math.min(this.#busyUntil + ms, end) - now, signal, this.#clock);
    }
  }
}

type Entered = { readonly line: string; readonly isFresh: boolean };

/**
 * An answer is a whole line, begun after the question was drawn and after a pause in the typing, if it grants
 * something. The question waits for that pause, so whoever sees it can answer at once. It asks one question at a time.
 */
export class Prompt {
  readonly #field: Field;
  readonly #keyboard: Keyboard;
  #open: { question: Question<unknown>; cancel: AbortController } | undefined;
  /** Set while a line that begins now can be the answer. */
  #take: ((entered: Entered) => void) | undefined;
  #isFresh = false;
  #hadEarlyAnswer = false;

  constructor(field: Field, keyboard: Keyboard = new Keyboard()) {
    this.#field = field;
    this.#keyboard = keyboard;
  }

  get question(): Question<unknown> | undefined {
    return this.#open?.question;
  }

  /** To be called for every key, before it changes the line. */
  key(lineIsEmpty: boolean): void {
    this.#keyboard.touch();
    if (lineIsEmpty) this.#isFresh = this.#take !== undefined;
  }

  /** `pasted` says that the line's end came with a paste, and was no press of Enter. */
  enter(line: string, pasted = false): void {
    const take = this.#take;
    const isFresh = this.#isFresh && !(pasted && this.question?.grants);
    this.#take = undefined;
    this.#isFresh = false;
    if (take) take({ line, isFresh });
    else this.#pass(line);
  }

  cancel(): void {
    this.#open?.cancel.abort();
  }

  /** Undefined where the user cancels. Rejects when the signal fires. */
  async ask<T>(question: Question<T>, signal: AbortSignal): Promise<{ answer: T; line: string } | undefined> {
    const cancel = new AbortController();
    this.#open = { question, cancel };
    try {
      return await this.#converse(question, AbortSignal.any([signal, cancel.signal]));
    } catch (error) {
      if (signal.aborted) this.#keyboard.touch(WITHDRAWN_MS);
      if (signal.aborted || !cancel.signal.aborted) throw error;
      return undefined;
    } finally {
      if (this.#open?.cancel === cancel) {
        this.#open = this.#take = undefined;
        this.#hadEarlyAnswer = false;
        this.#field.label(undefined);
      }
    }
  }

  async #converse<T>(question: Question<T>, signal: AbortSignal): Promise<{ answer: T; line: string }> {
    const pauseMs = question.grants ? GRANT_PAUSE_MS : 0;
    let note = question.details;
    for (;;) {
      const hasPaused = await this.#keyboard.pause(pauseMs, signal, MAX_HIDDEN_MS);
      if (note) this.#field.show(note);
      if (this.#hadEarlyAnswer && note !== TOO_EARLY) this.#field.show(TOO_EARLY);
      this.#hadEarlyAnswer = false;
      if (!hasPaused) {
        this.#field.label(printable(question.label));
        await this.#keyboard.pause(pauseMs, signal);
      }
      this.#field.label(printable(question.label));
      const entered = new Promise<Entered>((resolve) => {
        this.#take = resolve;
      });
      this.#isFresh = false;
      const { line, isFresh } = await abortable(entered, signal);
      const reading = isFresh ? question.read(line) : { problem: TOO_EARLY };
      if ('answer' in reading) return { answer: reading.answer, line };
      if (!isFresh || question.grants) this.#pass(line);
      note = reading.problem;
      this.#field.label(undefined);
    }
  }

  /** A stray yes is not passed on: the model could take it for consent to something else. */
  #pass(line: string): void {
    if (this.#open && /^(y+|n+|yes|no)$/i.test(line)) this.#hadEarlyAnswer = true;
    else if (line !== '') this.#field.keep(line);
  }
}
