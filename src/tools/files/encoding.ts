// Turns a file's bytes into text and back: as UTF-8, as its byte order mark says, or in the encoding that a call names.
import { oneLine } from '../../lib/text.js';
import { badArguments } from '../define.js';
import type { Encoding } from './code-pages.js';

export type { Encoding };

/** How a file stores its text. `bom` is empty where it has no byte order mark. */
export type TextFormat = { encoding: Encoding; bom: Buffer };

export const REPLACEMENT = '\ufffd';
export const ENCODING_EXAMPLES = 'such as windows-1252, gbk or shift_jis';

const BINARY_WITHIN_BYTES = 8192;

export const UTF8 = unicode('utf-8', (text) => Buffer.from(text));
const UNICODE = [
  UTF8,
  unicode('utf-16le', (text) => Buffer.from(text, 'utf16le')),
  unicode('utf-16be', (text) => Buffer.from(text, 'utf16le').swap16()),
];

function unicode(name: string, encode: Encoding['encode']): Encoding {
  return {
    name,
    encode,
    decode: (bytes) => new TextDecoder(name, { ignoreBOM: true }).decode(bytes),
    pieceDecoder() {
      const lenient = new TextDecoder(name, { ignoreBOM: true });
      const strict = new TextDecoder(name, { fatal: true });
      return {
        isValid: true,
        next(piece, isLast) {
          try {
            if (this.isValid) strict.decode(piece, { stream: !isLast });
          } catch {
            this.isValid = false;
          }
          return lenient.decode(piece, { stream: !isLast });
        },
      };
    },
  };
}

/** The one that a call's `encoding` names, if it has that argument. */
export async function namedEncoding(given: string | undefined): Promise<Encoding | undefined> {
  const name = given?.trim().toLowerCase();
  if (!name) return undefined;
  const bare = (label: string): string => label.replace(/[^a-z\d]/g, '');
  const known = UNICODE.find((encoding) => bare(encoding.name) === bare(name));
  // As in browsers. Strict Latin-1 has unprintable controls where such files have € and –.
  const page = ['latin1', 'iso88591'].includes(bare(name)) ? 'windows-1252' : name;
  const encoding = known ?? (await import('./code-pages.js')).codePage(page);
  if (encoding) return encoding;
  const choices = `utf-8, utf-16le, utf-16be or a code page, ${ENCODING_EXAMPLES}`;
  throw badArguments(`The file tools have no encoding "${oneLine(name, 40)}". Give ${choices}.`);
}

/** From the start of a file. A byte order mark outranks `named`. Undefined for binary data, which has a NUL. */
export function formatOf(start: Buffer, named?: Encoding): TextFormat | undefined {
  const marked = UNICODE.map((encoding) => ({ encoding, bom: encoding.encode('\ufeff') })).find(({ bom }) =>
    bom.equals(start.subarray(0, bom.length)),
  );
  // The mark of UTF-32 begins like that of UTF-16.
  if (marked && start.toString('hex', 0, 4) !== 'fffe0000') return marked;
  if (!named && start.subarray(0, BINARY_WITHIN_BYTES).includes(0)) return undefined;
  return { encoding: named ?? UTF8, bom: Buffer.alloc(0) };
}

/** The text, with LF for a CRLF that every line has, or undefined for binary data. */
export function decode(bytes: Buffer, named?: Encoding): string | undefined {
  const format = formatOf(bytes, named);
  const text = format?.encoding.decode(bytes.subarray(format.bom.length));
  return text === undefined || /(?<!\r)\n|\r\r\n/.test(text) ? text : text.replaceAll('\r\n', '\n');
}
