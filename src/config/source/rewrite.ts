import { CST, isCollection, isMap, isScalar, isSeq, Lexer, type Node } from 'yaml';
import type { Path, Value, YamlFile } from '../yaml.js';
import { addToBlock, columnOf, removeFromBlock, replaceInBlock } from './block.js';
import { addToFlow, removeFromFlow } from './flow.js';
import { type Collection, type Item, indentBefore, itemsOf, lineStart, nextLine, splice } from './items.js';
import { doubleQuoted, isFilled, renderBlock, renderFlow, renderInline, type Style, singleQuoted } from './render.js';
import { type Change, valueAt } from './tree.js';

/**
 * The text with one change made where it belongs. `wanted` is the whole file's data after the change.
 *
 * It goes down the path as far as the text has a collection for each step, and there adds, replaces or removes one
 * item. So what comes through an alias or a merge key is written out in place, and its anchor is left alone.
 */
export function rewrite(text: string, file: YamlFile, change: Change, wanted: Map<string, Value>): string {
  const top = file.document.contents;
  const style = styleOf(text, top);
  if (!isMap(top) || top.items.length === 0) return fillEmptyFile(text, top, wanted, style);

  let collection: Collection = top;
  for (let depth = 1; ; depth++) {
    const items = itemsOf(collection, text);
    const step = change.path[depth - 1] ?? '';
    const key = isSeq(collection) ? Number(step) : String(step);
    const index = items.findIndex((candidate) => candidate.key === key);
    const item = items[index];
    const value = valueAt(wanted, change.path.slice(0, depth)) ?? null;
    const stepsLeft = change.path.length - depth;
    const inFlow = collection.flow === true;
    if (!item || (change.inserts && stepsLeft === 0)) {
      const above = item ? items[index - 1] : items.at(-1);
      return above ? (inFlow ? addToFlow : addToBlock)(text, above, key, value, style) : text;
    }

    const removes = change.value === undefined;
    const keeping = (result: string): string =>
      keepComments(text, result, item, style, change.withComments ? itemAt(top, change.path, text) : undefined);
    if (removes && stepsLeft === 0) {
      if (!inFlow) return keeping(removeFromBlock(text, item));
      return keeping(
        items.length > 1 ? removeFromFlow(text, item, items[index + 1]) : replaceNode(text, collection, '{}'),
      );
    }
    const inner = item.node;
    // A collection that loses its only item is replaced, because `key:` alone would read as nothing.
    const least = removes && stepsLeft === 1 ? 2 : 1;
    if (stepsLeft === 0 || !isCollection(inner) || inner.items.length < least) {
      return keeping(replace(text, item, value, inFlow, style));
    }
    collection = inner;
  }
}

function itemAt(node: Node | undefined, [step, ...rest]: Path, text: string): Item | undefined {
  const item = isCollection(node) ? itemsOf(node, text).find(({ key }) => String(key) === String(step)) : undefined;
  return rest.length > 0 ? itemAt(item?.node, rest, text) : item;
}

/** Puts back, each on a line of its own, the comments that went when `item` was rewritten. Those of `deleted` stay gone. */
function keepComments(before: string, after: string, item: Item, style: Style, deleted?: Item): string {
  const end = nextLine(before, item.end);
  if (!before.slice(item.start, end).includes('#')) return after;
  const newEnd = end + after.length - before.length;
  const kept = commentsIn(after, lineStart(before, item.start), newEnd).map(({ comment }) => comment);
  const lost = commentsIn(before, item.start, end).filter(({ offset, comment }) => {
    const twin = kept.indexOf(comment);
    if (twin >= 0) kept.splice(twin, 1);
    return twin < 0 && !(deleted && offset >= deleted.start && offset < nextLine(before, deleted.end));
  });
  if (lost.length === 0) return after;
  // Any deeper, and a `|` text above would take them in.
  const lines = lost.map(({ comment }) => columnOf(before, item) + comment + style.lineEnd).join('');
  if (newEnd >= after.length) return after + (after === '' || after.endsWith('\n') ? '' : style.lineEnd) + lines;
  const at = lineStart(after, newEnd);
  return splice(after, at, at, lines);
}

function commentsIn(text: string, start: number, end: number): { offset: number; comment: string }[] {
  const comments = [];
  let [offset, isScalarNext] = [0, false];
  for (const token of new Lexer().lex(text)) {
    if (offset >= end) break;
    // The lexer adds marks of its own, which are not in the text.
    const isMark: boolean = !isScalarNext && (token === CST.SCALAR || token === CST.DOCUMENT || token === CST.FLOW_END);
    if (!isScalarNext && offset >= start && token.startsWith('#')) comments.push({ offset, comment: token.trimEnd() });
    if (!isMark) offset += token.length;
    isScalarNext = isMark && token === CST.SCALAR;
  }
  return comments;
}

function replace(text: string, item: Item, value: Value, inFlow: boolean, style: Style): string {
  const { node } = item;
  if (isScalar(node) && typeof value === 'string') {
    if (node.type === 'QUOTE_DOUBLE') return replaceNode(text, node, doubleQuoted(value));
    if (node.type === 'QUOTE_SINGLE') return replaceNode(text, node, singleQuoted(value));
  }
  if (inFlow) {
    const flow = renderFlow(value, style, style.json ? indentBefore(text, item.start) : undefined);
    if (node) return replaceNode(text, node, flow);
    return splice(text, item.end, item.end, `${text[item.end - 1] === ':' ? '' : ':'} ${flow}`);
  }
  const staysFlow = isCollection(node) && node.flow && node.items.length > 0;
  if (node && (staysFlow || (isScalar(node) && !node.type?.startsWith('BLOCK') && !isFilled(value)))) {
    return replaceNode(text, node, renderInline(value, style));
  }
  return replaceInBlock(text, item, value, style);
}

function replaceNode(text: string, node: Node, replacement: string): string {
  return splice(text, node.range?.[0] ?? 0, node.range?.[1] ?? 0, replacement);
}

function fillEmptyFile(text: string, top: Node | null, wanted: Map<string, Value>, style: Style): string {
  if (isMap(top)) return replaceNode(text, top, renderFlow(wanted, style, ''));
  const rest = top ? replaceNode(text, top, '') : text;
  const lines = renderBlock(wanted, style).map((line) => line + style.lineEnd);
  return (rest === '' || rest.endsWith('\n') ? rest : rest + style.lineEnd) + lines.join('');
}

function styleOf(text: string, top: Node | null): Style {
  const json = isMap(top) && top.flow === true && /^\{\s*["}]/.test(text.slice(top.range?.[0]));
  const step = (json ? /^([ \t]+)"/m : /^( +)[^\s#-]/m).exec(text)?.[1] ?? '  ';
  return { json, step: step.length > 8 ? '  ' : step, lineEnd: /\r?\n/.exec(text)?.[0] ?? '\n' };
}
