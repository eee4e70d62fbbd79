import { shellQuoted } from '../../lib/quoting.js';

/** Sets the variable that `quote` refers to. */
export const DEFINE_NEWLINE = `postern_nl=$(printf '\\nx'); postern_nl=\${postern_nl%x}`;

/** One word for a POSIX shell, on one line. */
export function quote(text: string): string {
  return shellQuoted(text).replaceAll('\n', `'"$postern_nl"'`);
}

export function quoteAll(words: readonly string[]): string {
  return words.map(quote).join(' ');
}
