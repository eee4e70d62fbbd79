// Numbers that JavaScript would write with other digits, and their way through libraries that know only plain JSON.
import { compareNumber, isNumber, LosslessNumber, splitNumber } from 'lossless-json';

/** A JSON number such as `1234567890123456789`, `1e400` or `3.10`. `String` gives its digits, and `Number` the nearest double. */
export interface ExactNumber {
  readonly isLosslessNumber: boolean;
  readonly value: string;
}

class Exact extends LosslessNumber {
  override valueOf(): number {
    return Number(this.value);
  }

  /** For a writer other than `stringifyJson`. Node 20 has no `rawJSON`. */
  toJSON(): unknown {
    return (JSON as { rawJSON?(text: string): unknown }).rawJSON?.(this.value) ?? Number(this.value);
  }
}

/** By its class, which no parsed object can pose as. */
export function isExactNumber(value: unknown): value is ExactNumber {
  return value instanceof Exact;
}

export function isNumeric(value: unknown): value is number | ExactNumber {
  return typeof value === 'number' || value instanceof Exact;
}

export function isJsonNumber(text: string): boolean {
  return isNumber(text);
}

/** `digits` must be a number as JSON writes it. */
export function numberFrom(digits: string): number | ExactNumber {
  return isPlain(digits) ? Number(digits) : new Exact(digits);
}

/** Whether a double holds the number safely, and prints it with the same digits. */
export function isPlain(digits: string): boolean {
  const number = Number(digits);
  return Math.abs(number) <= Number.MAX_SAFE_INTEGER && String(number) === digits;
}

/** A plain number where only the spelling is at stake, as in `1.0`. */
export function simplest(number: ExactNumber): number | ExactNumber {
  const near = Number(number);
  return Math.abs(near) <= Number.MAX_SAFE_INTEGER && compareNumber(number.value, String(near)) === 0 ? near : number;
}

/** As JSON Schema has it, so `5.0` and `1e400` are. */
export function isWhole(number: number | ExactNumber): boolean {
  if (typeof number === 'number') return Number.isInteger(number);
  const { digits, exponent } = splitNumber(number.value);
  return digits.length <= exponent + 1;
}

export function holdsExactNumber(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return value instanceof Exact || (Array.isArray(value) ? value : Object.values(value)).some(holdsExactNumber);
}

/** A copy with each exact number passed through `change`, or the value itself if it has none. */
export function mapNumbers<T>(value: T, change: (number: ExactNumber) => unknown): T {
  return holdsExactNumber(value) ? mapLeaves(value, (leaf) => (leaf instanceof Exact ? change(leaf) : leaf)) : value;
}

/** For what postern reads itself, or hashes as earlier versions did: each number as the nearest double. */
export function rounded<T>(value: T): T {
  return mapNumbers(value, Number);
}

function mapLeaves<T>(value: T, change: (leaf: unknown) => unknown): T {
  const copy = (item: unknown): unknown => {
    if (typeof item !== 'object' || item === null || item instanceof Exact) return change(item);
    if (Array.isArray(item)) return item.map(copy);
    return Object.fromEntries(Object.entries(item).map(([key, inner]) => [key, copy(inner)]));
  };
  return copy(value) as T;
}

/** Takes exact numbers through another's `JSON.parse` or `JSON.stringify`, as strings under a mark that nobody can guess. */
export class NumberWrapper {
  #mark: string | undefined;

  get mark(): string {
    this.#mark ??= `#${btoa(String.fromCharCode(...crypto.getRandomValues(new Uint8Array(12)))).replace(/\W/g, '_')}#`;
    return this.#mark;
  }

  wrap<T>(value: T): T {
    return mapNumbers(value, (number) => this.mark + number.value);
  }

  unwrap<T>(value: T): T {
    const mark = this.#mark;
    if (mark === undefined) return value;
    return mapLeaves(value, (leaf) =>
      typeof leaf === 'string' && leaf.startsWith(mark) ? numberFrom(leaf.slice(mark.length)) : leaf,
    );
  }

  /** In JSON, and in JSON that is a string within it, as a call's arguments are for OpenAI. */
  unwrapText(json: string): string {
    if (this.#mark === undefined) return json;
    return json.replace(new RegExp(`(\\\\?")${this.#mark}([-+.\\deE]+)\\1`, 'g'), '$2');
  }
}
