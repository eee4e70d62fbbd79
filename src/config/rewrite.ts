// Makes one change in the text of a YAML file, and leaves every other byte as it is.
//
// The library's document API cannot do this, since it prints the whole file anew. In lines that nobody asked to change
// it turns `007` into `7`, rounds long ids, moves comments and drops CRLF, and a JSON file stops being JSON.
// test/config/edit.test.js shows each of these. So the library only parses, and says where each item stands.
import { CST, isCollection, isMap, isNode, isScalar, isSeq, Lexer, type Node, type YAMLMap, type YAMLSeq } from 'yaml';
import { Literal, type Path, type Value, valueAt, type YamlFile } from './yaml.js';

/** Words that YAML 1.1 or 1.2 would not read as text. Hermes reads the former. */
const KEYWORD = /^(?:true|false|yes|no|on|off|null)$/i;
const PLAIN_IN_BLOCK = /^(?:[A-Za-z_/]|\$\{|--?[A-Za-z]|(?:~|\.\.?)\/)[\w ./:@=+,?&%${}*()-]*$/;
const PLAIN_IN_FLOW = /^(?:[A-Za-z_/]|--?[A-Za-z])[\w./@=+*-]*$/;

/** A new value for a path; undefined removes it. */
export interface Change {
  readonly path: Path;
  readonly value: Value | undefined;
  /** The value goes into a list at this index, which is never 0, and what was there moves down. */
  readonly inserts?: boolean;
  /** The comments on the lines of what is removed go with it. */
  readonly withComments?: boolean;
}

type Collection = YAMLMap | YAMLSeq;

/** Where one `key: value` or list item stands in the text. Comments after it are outside. */
interface Item {
  readonly key: string | number;
  readonly start: number;
  /** Just after the `:` or `-`. */
  readonly afterMark: number;
  readonly end: number;
  /** The comma before it, inside `[ ]` or `{ }`. */
  readonly comma?: number;
  /** Absent where nothing is written. */
  readonly node?: Node;
}

/** How a file is written, so that new lines look like the old. */
interface Style {
  readonly lineEnd: string;
  /** One level of indentation. */
  readonly step: string;
  /** The file is JSON, and stays JSON. */
  readonly json: boolean;
}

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

// Blocks: an item to a line.

/** Adds an item after `last`, and after the comments that are indented under that. */
function addToBlock(text: string, last: Item, key: string | number, value: Value, style: Style): string {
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
function replaceInBlock(text: string, item: Item, value: Value, style: Style): string {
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

function removeFromBlock(text: string, item: Item): string {
  const end = nextLine(text, item.end);
  // The first key of a list item shares its line with the dash, which must stay.
  if (indentBefore(text, item.start) === undefined) return text.slice(0, item.start) + text.slice(end).trimStart();
  return splice(text, lineStart(text, item.start), end);
}

function columnOf(text: string, item: Item): string {
  return ' '.repeat(item.start - lineStart(text, item.start));
}

function below(lines: readonly string[], indent: string, style: Style): string {
  return lines.map((line) => style.lineEnd + indent + line).join('');
}

// Flow collections: `[a, b]` and `{a: 1}`.

const COMMA_AND_COMMENT = /^\s*(?!\s)(,?)\s*(?:#.*)?$/;

/** Adds an item after `last` inside `[ ]` or `{ }`, on a line of its own if `last` has one. */
function addToFlow(text: string, last: Item, key: string | number, value: Value, style: Style): string {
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
function removeFromFlow(text: string, item: Item, next: Item | undefined): string {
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

// Finding items in the text.

function itemsOf(collection: Collection, text: string): Item[] {
  const source = collection.srcToken;
  // Comments and a last comma make tokens of their own, which are no items.
  const tokens = (source && 'items' in source ? source.items : []).filter(
    ({ start, sep, value }) => sep || value || start.some((token) => token.type === 'seq-item-ind'),
  );
  const entries: [unknown, unknown][] = isMap(collection)
    ? collection.items.map((pair) => [pair.key, pair.value])
    : collection.items.map((item) => [undefined, item]);
  return entries.map(([key, value], index): Item => {
    const marks = [...(tokens[index]?.start ?? []), ...(tokens[index]?.sep ?? [])];
    const offsetOf = (type: string): number | undefined => marks.find((token) => token.type === type)?.offset;
    const node = isNode(value) && value.range && value.range[0] < value.range[1] ? value : undefined;
    const keyRange = isScalar(key) ? key.range : undefined;
    const start = offsetOf('seq-item-ind') ?? keyRange?.[0] ?? offsetOf('anchor') ?? node?.range?.[0] ?? 0;
    const mark = offsetOf('seq-item-ind') ?? offsetOf('map-value-ind');
    const afterMark = mark === undefined ? (keyRange?.[1] ?? start) : mark + 1;
    const end = node ? endOf(node, text) : afterMark;
    return { key: isScalar(key) ? String(key.value) : index, start, afterMark, end, comma: offsetOf('comma'), node };
  });
}

function endOf(node: Node, text: string): number {
  if (isCollection(node) && !node.flow) return itemsOf(node, text).at(-1)?.end ?? 0;
  const end = node.range?.[1] ?? 0;
  // The range of a `|` or `>` text takes in its last line break.
  return end - (/\r?\n$/.exec(text.slice(Math.max(0, end - 2), end))?.[0].length ?? 0);
}

function lineStart(text: string, offset: number): number {
  return offset === 0 ? 0 : text.lastIndexOf('\n', offset - 1) + 1;
}

/** Just before the line break. */
function lineEnd(text: string, offset: number): number {
  const end = text.indexOf('\n', offset);
  if (end < 0) return text.length;
  return text[end - 1] === '\r' ? end - 1 : end;
}

function nextLine(text: string, offset: number): number {
  return text.indexOf('\n', offset) + 1 || text.length;
}

/** The indentation before `offset`, or undefined where something else is on that line before it. */
function indentBefore(text: string, offset: number): string | undefined {
  const before = text.slice(lineStart(text, offset), offset);
  return before.trim() === '' ? before : undefined;
}

function splice(text: string, start: number, end: number, replacement = ''): string {
  return text.slice(0, start) + replacement + text.slice(end);
}

// Writing values.

function isFilled(value: Value): value is Value[] | Map<string, Value> {
  return Array.isArray(value) ? value.length > 0 : value instanceof Map && value.size > 0;
}

function doubleQuoted(text: string): string {
  return JSON.stringify(text).replace(
    /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}

function singleQuoted(text: string): string {
  return /^[ -~]*$/.test(text) ? `'${text.replaceAll("'", "''")}'` : doubleQuoted(text);
}

function renderText(text: string, plain: RegExp, style: Style): string {
  if (style.json) return doubleQuoted(text);
  if (plain.test(text) && !KEYWORD.test(text) && !/: |[: ]$/.test(text)) return text;
  return /["\\]/.test(text) ? singleQuoted(text) : doubleQuoted(text);
}

/** A value on one line of a block. */
function renderInline(value: Value, style: Style): string {
  return typeof value === 'string' ? renderText(value, PLAIN_IN_BLOCK, style) : renderFlow(value, style);
}

/** A value inside `[ ]` or `{ }`. Given the `indent` of its line, a collection is spread over lines. */
function renderFlow(value: Value, style: Style, indent?: string): string {
  if (value === null) return 'null';
  if (value instanceof Literal) return value.text;
  if (typeof value === 'string') return renderText(value, PLAIN_IN_FLOW, style);
  const inner = indent === undefined ? undefined : indent + style.step;
  const items = entriesOf(value).map(([key, item]) => renderFlowItem(key, item, style, inner));
  const body =
    inner === undefined || items.length === 0
      ? items.join(', ')
      : `${items.map((item) => style.lineEnd + inner + item).join(',')}${style.lineEnd}${indent}`;
  return Array.isArray(value) ? `[${body}]` : `{${body}}`;
}

function renderFlowItem(key: string | number, value: Value, style: Style, indent?: string): string {
  return (typeof key === 'string' ? `${renderFlow(key, style)}: ` : '') + renderFlow(value, style, indent);
}

/** The lines of a block collection, not yet indented. */
function renderBlock(value: Value[] | Map<string, Value>, style: Style): string[] {
  return entriesOf(value).flatMap(([key, item]) => renderBlockItem(key, item, style));
}

/** The lines of `key: value`, or of `- value` where the key is a number. */
function renderBlockItem(key: string | number, value: Value, style: Style): string[] {
  const lead = typeof key === 'string' ? `${renderInline(key, style)}:` : '-';
  if (!isFilled(value)) return [`${lead} ${renderInline(value, style)}`];
  const lines = renderBlock(value, style);
  if (typeof key === 'string') return [lead, ...lines.map((line) => style.step + line)];
  return lines.map((line, index) => (index === 0 ? '- ' : '  ') + line);
}

function entriesOf(value: Value[] | Map<string, Value>): [string | number, Value][] {
  return [...value.entries()];
}
