import { errorMessage } from '../../../lib/errors.js';
import { readTextIfPresent } from '../../../lib/files.js';
import { asNumber, type Json, parseStored } from '../../../lib/json.js';
import { isNumeric } from '../../../lib/numbers.js';
import type { Store } from '../../../store/index.js';

/** A step of the import that writes to the store. One without `save` only says what is not brought. */
export interface Part {
  readonly text: string;
  save?(store: Store): Promise<void>;
}

/** Undefined where the file is missing or blank. */
export async function readJsonFile(file: string): Promise<Json | undefined> {
  const text = await readTextIfPresent(file);
  try {
    return text?.trim() ? parseStored<Json>(text) : undefined;
  } catch (cause) {
    throw new Error(`${file} is not JSON (${errorMessage(cause)})`, { cause });
  }
}

/** Hermes stores some ids as numbers. */
export function idText(value: Json | undefined): string {
  return typeof value === 'string' || isNumeric(value) ? String(value) : '';
}

/** From Hermes' epoch seconds, or its ISO text. */
export function instantOf(value: Json | undefined): number | undefined {
  const instant = Math.round((asNumber(value) ?? Date.parse(idText(value)) / 1000) * 1000);
  return instant >= 0 && instant < Date.UTC(9999, 0) ? instant : undefined;
}
