// How people save and spell their config files: encodings, line ends and Windows paths.
import { decodeExactly, encodeLike, readBytesIfPresent } from '../lib/files.js';

/** The start of a value or of a part of it, as in `--dir=PATH` and `PATH;PATH`. */
const PART = /(?:^|[=;,]|(?:^|\s)(?:--?[\w-]+|\/[a-z]|node|python3?|cd) )(?:\\"|')?/.source;
const DRIVE = /[A-Za-z]:/.source;
const FOLDER = /(?:\.{1,2}|~|%\w+%|\$\{[\w:]+\})/.source;
/** A backslash that is not doubled, before a letter with which it makes a control character. */
const CONTROL = /(?<!\\)(?:\\\\)*\\[0abefnrtvLNP_]/.source;
const UNESCAPED_PATH = new RegExp(
  [
    String.raw`${PART}${DRIVE}\\[^\\"/]`,
    String.raw`${PART}${FOLDER}\\(?!u[\da-fA-F]{4})\w[\w.-]`,
    String.raw`${PART}(?:${DRIVE}(?:\\\\|/)|${FOLDER}\\\\|\\\\(?=\w))[^"]{0,260}?${CONTROL}\w`,
    String.raw`^[\w.\\-]{1,260}?${CONTROL}[\w-]*\.(?:exe|bat|cmd|ps1|[cm]?[jt]s|py|jar|dll)$`,
  ].join('|'),
);

/** Whether what stands between double quotes is a path such as `C:\temp\new`, whose backslashes are no escapes. */
export function isUnescapedPath(written: string): boolean {
  return written.includes('\\') && UNESCAPED_PATH.test(written);
}

/** A file's text, empty if there is none, and the way back to the same encoding, byte order mark and line ends. */
export async function readForEditing(file: string): Promise<{ text: string; encode(text: string): Buffer }> {
  const bytes = (await readBytesIfPresent(file)) ?? Buffer.alloc(0);
  const raw = decodeExactly(bytes, file);
  const bareReturns = raw.includes('\r') && !raw.includes('\n');
  return {
    text: bareReturns ? raw.replaceAll('\r', '\n') : raw,
    encode: (next) => encodeLike(bytes, bareReturns ? next.replaceAll('\n', '\r') : next),
  };
}
