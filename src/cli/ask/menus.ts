import { autocomplete, CANCEL_SYMBOL, confirm, multiselect, password, select, text } from '@clack/prompts';
import { PosternError } from '../../core/errors.js';
import { oneLine, visible } from '../../core/text.js';

/** Rows of the terminal that a menu leaves to its frame and to what came before. */
const SPARE_ROWS = 10;
/** Columns that clack keeps for a menu's frame and marks. It counts the frame's colour codes as columns too. */
const FRAME_COLUMNS = 18;

export interface Item {
  readonly value: string;
  readonly label: string;
  /** Shown beside a ticked item and under the cursor, and left out of the summary. */
  readonly hint?: string;
}

/** All of these throw the code `cancelled` on Esc or Ctrl-C. */
export async function askYes(message: string, initialValue: boolean, signal: AbortSignal): Promise<boolean> {
  return answered(await confirm({ ...common(message, signal), initialValue }));
}

export async function askValue(
  message: string,
  { secret, required }: { secret: boolean; required: boolean },
  signal: AbortSignal,
): Promise<string> {
  const validate = (value?: string): string | undefined => (required && !value?.trim() ? 'This is needed.' : undefined);
  return answered(await (secret ? password : text)({ ...common(message, signal), validate })) ?? '';
}

export async function askOne(message: string, items: readonly Item[], signal: AbortSignal): Promise<string> {
  return answered(await select({ ...common(message, signal), ...listed(items) }));
}

/** For a long list, which typing narrows. Undefined where nothing matches. */
export async function findOne(
  message: string,
  items: readonly Item[],
  signal: AbortSignal,
): Promise<string | undefined> {
  return answered(await autocomplete({ ...common(message, signal), ...listed(items) }));
}

export async function askSome(
  message: string,
  items: readonly (Item & { readonly ticked: boolean })[],
  signal: AbortSignal,
): Promise<string[]> {
  const initialValues = items.filter(({ ticked }) => ticked).map(({ value }) => value);
  const prompt = { ...common(`${message} (a: all or none)`, signal), ...listed(items), initialValues, required: false };
  return answered(await multiselect(prompt));
}

function common(
  message: string,
  signal: AbortSignal,
): { message: string; signal: AbortSignal; output: NodeJS.WriteStream } {
  return { message: visible(oneLine(message, 400)), signal, output: process.stderr };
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

function answered<T>(answer: T | typeof CANCEL_SYMBOL): T {
  if (answer === CANCEL_SYMBOL) throw new PosternError('cancelled', 'Cancelled. Nothing was changed.');
  return answer;
}
