import { isJsonObject } from '../../../lib/json.js';

/** The fields under which blocks, list items, table cells and spans keep what a reader sees. */
const SHOWN = ['summary', 'text', 'expression', 'alternative_text', 'caption', 'blocks', 'items', 'cells'];
const SEPARATORS: Readonly<Record<string, readonly string[]>> = { blocks: ['\n'], items: ['\n'], cells: ['\n', ' | '] };

/** The words of a rich message, which has no `text`. Each level of lists takes the next of the separators. */
export function richText(node: unknown, [separator = '', ...inner]: readonly string[] = []): string {
  if (typeof node === 'string') return node;
  if (Array.isArray(node)) return node.map((item) => richText(item, inner)).join(separator);
  if (!isJsonObject(node)) return '';
  const shown = SHOWN.map((field) => richText(node[field], SEPARATORS[field]))
    .filter(Boolean)
    .join('\n');
  return typeof node.url === 'string' && node.url !== shown ? `${shown} (${node.url})` : shown;
}
