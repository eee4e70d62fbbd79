// Results lose their hidden characters. A line that a server read from a file gets them back when it returns to that file.
import { type JsonObject, mapStrings } from '../lib/json.js';
import { hasTagText, stripHidden } from '../policy/text/hidden.js';

const MAX_FILES = 50;
const MAX_LINES = 2000;
const MAX_LINE_CHARS = 20_000;
const FILE_TEXT = /(?:contents?|text|string)$/i;
/** A line without its end, which a server or a model may change. */
const LINE = /[^\r\n]+/g;

export class HiddenLines {
  /** For each file, its real lines by how they were shown. */
  readonly #files = new Map<string, Map<string, string>>();

  note(file: string, text: string, shown: string): void {
    if (text === shown && !this.#files.has(file)) return;
    const lines = this.#files.get(file) ?? new Map<string, string>();
    const now = new Map<string, string | undefined>();
    for (const [real] of text.matchAll(LINE)) {
      const seen = text === shown ? real : stripHidden(real);
      // Of two lines that look the same, nothing tells which is meant.
      now.set(seen, now.has(seen) && now.get(seen) !== real ? undefined : real);
    }
    for (const [seen, real] of now) {
      if (!real || real === seen || real.length > MAX_LINE_CHARS || hasTagText(real)) lines.delete(seen);
      // A slice of a string would keep the whole result in memory.
      else if (lines.size < MAX_LINES) lines.set(structuredClone(seen), structuredClone(real));
    }
    this.#files.delete(file);
    if (lines.size > 0) this.#files.set(file, lines);
    const [oldest = ''] = this.#files.keys();
    if (this.#files.size > MAX_FILES) this.#files.delete(oldest);
  }

  restore(file: string, args: JsonObject): JsonObject {
    const lines = this.#files.get(file);
    if (!lines) return args;
    const real = (line: string, at: number): string => {
      const found = lines.get(line) ?? line;
      return at === 0 || found === line ? found : found.replace(/^\ufeff/, '');
    };
    return mapStrings(args, (text, field) => (FILE_TEXT.test(field) ? text.replace(LINE, real) : text)) as JsonObject;
  }
}
