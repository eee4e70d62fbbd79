import { isCollection, isScalar } from 'yaml';
import type { Value } from '../yaml.js';
import { type Item, indentBefore, lineEnd, lineStart, nextLine, splice } from './items.js';
import { isFilled, renderBlock, renderBlockItem, renderInline, type Style } from './render.js';

/** Adds an item after `last`, and after the comments that are indented under that. */
export function addToBlock(text: string, last: Item, key: string | number, value: Value, style: Style): string {
  const indent = columnOf(text, last);
  let at = lineEnd(text, last.end);
  for (let next = nextLine(text, at); next < text.length; next = nextLine(text, at)) {
    const line = text.slice(next, lineEnd(text, next));
    if (!line.startsWith(`${indent} `) || !line.trimStart().startsWith('#')) break;
    at = next + line.length;
  }
  return splice(text, at, at, below(renderBlockItem(key, value, style), indent, style));
}

/** Gives an item another value. A comment on its first line stays. */
export function replaceInBlock(text: string, item: Item, value: Value, style: Style): string {
  const { node, afterMark } = item;
  const end = lineEnd(text, item.end);
  const hasOwnLines = isCollection(node) ? !node.flow : isScalar(node) && node.type?.startsWith('BLOCK');
  const tail = hasOwnLines ? text.slice(afterMark, lineEnd(text, afterMark)) : text.slice(item.end, end);
  const comment = /^(?:\s*[|>][-+\d]*)?(\s+#.*)/.exec(tail)?.[1] ?? '';
  const replacement = isFilled(value)
    ? comment + below(renderBlock(value, style), columnOf(text, item) + style.step, style)
    : ` ${renderInline(value, style)}${comment}`;
  return splice(text, afterMark, end, replacement);
}

export function removeFromBlock(text: string, item: Item): string {
  const end = nextLine(text, item.end);
  // The first key of a list item shares its line with the dash, which must stay.
  if (indentBefore(text, item.start) === undefined) return text.slice(0, item.start) + text.slice(end).trimStart();
  return splice(text, lineStart(text, item.start), end);
}

export function columnOf(text: string, item: Item): string {
  return ' '.repeat(item.start - lineStart(text, item.start));
}

function below(lines: readonly string[], indent: string, style: Style): string {
  return lines.map((line) => style.lineEnd + indent + line).join('');
}
