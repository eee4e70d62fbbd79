import type { Value } from '../yaml.js';
import { type Item, indentBefore, lineEnd, lineStart, nextLine, splice } from './items.js';
import { renderFlowItem, type Style } from './render.js';

const COMMA_AND_COMMENT = /^\s*(?!\s)(,?)\s*(?:#.*)?$/;

/** Adds an item after `last` inside `[ ]` or `{ }`, on a line of its own if `last` has one. */
export function addToFlow(text: string, last: Item, key: string | number, value: Value, style: Style): string {
  const indent = indentBefore(text, last.start);
  const end = lineEnd(text, last.end);
  const comma = COMMA_AND_COMMENT.exec(text.slice(last.end, end))?.[1];
  if (indent === undefined || comma === undefined) {
    return splice(text, last.end, last.end, `, ${renderFlowItem(key, value, style)}`);
  }
  const added = splice(text, end, end, style.lineEnd + indent + renderFlowItem(key, value, style, indent) + comma);
  return comma ? added : splice(added, last.end, last.end, ',');
}

/** Removes an item and one comma. There must be another item. */
export function removeFromFlow(text: string, item: Item, next: Item | undefined): string {
  const rest = text.slice(item.end, lineEnd(text, item.end));
  const ownComma = /^\s*, */.exec(rest)?.[0];
  const hasOwnLines = indentBefore(text, item.start) !== undefined && COMMA_AND_COMMENT.test(rest);
  const [start, end] = hasOwnLines
    ? [lineStart(text, item.start), nextLine(text, item.end)]
    : [item.start, item.end + (ownComma?.length ?? 0)];
  if (ownComma) return splice(text, start, end);
  if (next?.comma !== undefined) return splice(splice(text, next.comma, next.comma + 1), start, end);
  const comma = item.comma ?? start;
  if (/^, *$/.test(text.slice(comma, start))) return splice(text, comma, end);
  return splice(splice(text, start, end), comma, comma + 1);
}
