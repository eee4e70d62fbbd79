// Menus and fields for values. None takes a yes or no: that is confirm.ts. No menu may open on an item that grants.
import { createInterface, emitKeypressEvents, type Key } from 'node:readline';
import { PassThrough } from 'node:stream';
import { autocomplete, CANCEL_SYMBOL, multiselect, password, select, text } from '@clack/prompts';
import { PosternError } from '../../../lib/errors.js';
import { oneLine, visible } from '../../../lib/text.js';
import { Keyboard } from './prompt.js';

/** Rows of the terminal that a menu leaves to its frame and to what came before. */
const SPARE_ROWS = 10;
/** Columns that clack keeps for a menu's frame and marks. It counts the frame's colour codes as columns too. */
const FRAME_COLUMNS = 18;
/** How long the keyboard must rest before a widget is drawn. It outlasts a key's repeat. */
const PAUSE_MS = 120;

export interface Item {
  readonly value: string;
  readonly label: string;
  /** Shown beside a ticked item and under the cursor, and left out of the summary. */
  readonly hint?: string;
}

/** All of these throw the code `cancelled` on Esc or Ctrl-C. `problem` says what is wrong with a value. */
export async function askValue(
  message: string,
  { secret, required, problem }: { secret: boolean; required: boolean; problem?(value: string): string | undefined },
  signal: AbortSignal,
): Promise<string> {
  const validate = (value = ''): string | undefined => {
    if (value.trim()) return problem?.(value.trim());
    return required ? 'This is needed.' : undefined;
  };
  return (await run(message, { signal }, (common) => (secret ? password : text)({ ...common, validate }))) ?? '';
}

/** Words that are typed at it are added to `typedAhead`. */
export function askOne(
  message: string,
  items: readonly Item[],
  signal: AbortSignal,
  typedAhead?: string[],
): Promise<string> {
  return run(message, { signal, typedAhead, letters: '' }, (common) => select({ ...common, ...listed(items) }));
}

/** For a long list, which typing narrows. Undefined where nothing matches. */
export function findOne(message: string, items: readonly Item[], signal: AbortSignal): Promise<string | undefined> {
  return run(message, { signal }, (common) => autocomplete({ ...common, ...listed(items) }));
}

export function askSome(
  message: string,
  items: readonly (Item & { readonly ticked: boolean })[],
  signal: AbortSignal,
): Promise<string[]> {
  const initialValues = items.filter(({ ticked }) => ticked).map(({ value }) => value);
  return run(`${message} (a: all or none)`, { signal, letters: 'a ' }, (common) =>
    multiselect({ ...common, ...listed(items), initialValues, required: false }),
  );
}

type Common = { message: string; signal: AbortSignal; input: PassThrough; output: NodeJS.WriteStream };

/**
 * Stands between the keyboard and a widget, which gets no key from before it was drawn. A widget that is worked with
 * only a few `letters` gets none of a sentence either, nor the Enter that ends one.
 */
async function run<T>(
  message: string,
  { signal, typedAhead = [], letters }: { signal: AbortSignal; typedAhead?: string[]; letters?: string },
  widget: (common: Common) => Promise<T | typeof CANCEL_SYMBOL>,
): Promise<T> {
  const { stdin, stderr: output } = process;
  const keyboard = new Keyboard();
  const input = new PassThrough();
  const cancel = new AbortController();
  let isDrawn = false;
  let words = '';
  const endWords = (): void => {
    if (words.trim()) typedAhead.push(words);
    words = '';
  };
  const onKey = (typed: string | undefined, key: Key): void => {
    keyboard.touch();
    const letter = typed !== undefined && !key.ctrl && !/\p{Cc}/u.test(typed) ? typed : undefined;
    const isEnter = key.name === 'return' || key.name === 'enter';
    if (key.ctrl && key.name === 'c') cancel.abort();
    else if (isDrawn && letters === undefined) input.emit('keypress', typed, key);
    else if (letter !== undefined && isDrawn && !words && letters?.includes(letter)) input.emit('keypress', typed, key);
    else if (letter !== undefined) words += letter;
    else if (words && key.name === 'backspace') words = words.slice(0, -1);
    else {
      const endsSentence = isEnter && words !== '';
      endWords();
      if (isDrawn && !endsSentence) input.emit('keypress', typed, key);
    }
  };
  // Only an interface can shorten the half second for which a lone Esc is held back.
  const keys = createInterface({ input: new PassThrough(), escapeCodeTimeout: 50 });
  emitKeypressEvents(stdin, keys);
  stdin.setRawMode(true).on('keypress', onKey).resume();
  try {
    const stop = AbortSignal.any([signal, cancel.signal]);
    await keyboard.pause(PAUSE_MS, stop).catch(() => {});
    isDrawn = true;
    const answer = await widget({ message: visible(oneLine(message, 400)), signal: stop, input, output });
    if (answer === CANCEL_SYMBOL) throw new PosternError('cancelled', 'Cancelled. Nothing was changed.');
    return answer;
  } finally {
    stdin.off('keypress', onKey).setRawMode(false).pause();
    keys.close();
  }
}

function listed(items: readonly Item[]): { options: Item[]; maxItems: number } {
  const { rows = 24, columns = 80 } = process.stderr;
  const width = Math.max(20, columns - FRAME_COLUMNS);
  const fitted = (text: string, room: number): string => {
    const line = visible(text).replace(/[\n\t]/g, ' ');
    return line.length > room ? `${line.slice(0, Math.max(0, room - 1))}…` : line;
  };
  return {
    options: items.map(({ value, label, hint }) => ({
      value,
      label: fitted(label, width),
      hint: hint && fitted(hint, width - label.length - ' ()'.length),
    })),
    maxItems: Math.max(5, rows - SPARE_ROWS),
  };
}
