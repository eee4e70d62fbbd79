import { formatPatch, OMIT_HEADERS, structuredPatch } from 'diff';
import { decode, type Encoding } from '../files/encoding.js';

const COMPARE_MS = 1000;

/** A unified difference. `show` is applied to each side whole, before they are compared. */
export function difference(
  name: string,
  before: Buffer | undefined,
  after: Buffer | undefined,
  encoding?: Encoding,
  show: (text: string, old: string) => string = (text) => text,
): string {
  const label = (side: string, bytes: Buffer | undefined): string =>
    bytes ? `${side}/${name.replace(/^\//, '')}` : '/dev/null';
  const header = `--- ${label('a', before)}\n+++ ${label('b', after)}\n`;
  const [old, next] = [before, after].map((bytes) => (bytes ? decode(bytes, encoding) : ''));
  if (next === undefined) return `${header}Binary files differ\n`;
  const [from, to] = [show(old ?? '', old ?? ''), show(next, old ?? '')];
  const patch = from && to && structuredPatch('', '', from, to, '', '', { context: 3, timeout: COMPARE_MS });
  return header + (patch ? formatPatch(patch, OMIT_HEADERS) : wholesale(from, to));
}

/** Every line out and every line in: for a new or deleted file, and where a comparison takes too long. */
function wholesale(from: string, to: string): string {
  if (from === to) return '';
  const [out, added] = [marked('-', from), marked('+', to)];
  return `@@ ${out.range} ${added.range} @@\n${out.lines}${added.lines}`;
}

function marked(sign: string, text: string): { range: string; lines: string } {
  if (text === '') return { range: `${sign}0,0`, lines: '' };
  const lines = text.replace(/\n$/, '').split('\n');
  const ending = text.endsWith('\n') ? '' : '\\ No newline at end of file\n';
  return { range: `${sign}1,${lines.length}`, lines: `${sign}${lines.join(`\n${sign}`)}\n${ending}` };
}
