import { type Document, isAlias, isMap, isNode, isScalar, isSeq, LineCounter, parseDocument, visit } from 'yaml';
import { errorMessage, PosternError } from '../lib/errors.js';
import { canonicalJson, type Json } from '../lib/json.js';
import { isExactNumber, isJsonNumber, numberFrom } from '../lib/numbers.js';
import { isUnescapedPath } from './encoding.js';

const MAX_CONFIG_CHARS = 1_000_000;
const MAX_ALIASES = 1000;
const MAX_DEPTH = 100;
const TOO_DEEP = `it is nested more than ${MAX_DEPTH} deep`;
const BACKSLASH = 'a backslash in double quotes; put Windows paths in single quotes';
const NO_BREAK_SPACE = 'a no-break space, as copied from a web page, stands where a plain one belongs';

/** A bare number or boolean with its spelling, because `007` and `1.10` are text to the program that gets them. */
export class Literal {
  readonly text: string;
  readonly value: number | boolean;

  constructor(text: string, value: number | boolean) {
    this.text = text;
    this.value = value;
  }
}

/** YAML with anchors and merge keys resolved. Maps keep the file's order, even where a key is a number. */
export type Value = null | string | Literal | Value[] | Map<string, Value>;

export type Path = readonly (string | number)[];

export interface YamlFile {
  readonly document: Document.Parsed;
  readonly root: Map<string, Value>;
  /** `FILE:LINE` of a path, or of as much of it as exists. */
  where(path: Path): string;
}

/** Throws code `config_syntax`, with the line but never its text, which may hold a secret. */
export function parseYaml(text: string, fileName: string): YamlFile {
  const lineCounter = new LineCounter();
  const at = (offset: number): string => `${fileName}:${lineCounter.linePos(offset).line}`;
  const refuse = (offset: number, why: string): PosternError =>
    new PosternError('config_syntax', `${at(offset)}: ${why}. Fix line ${lineCounter.linePos(offset).line} and retry.`);
  refuseIfTooLarge(text, fileName);

  const document = compose(text, lineCounter);
  if (!document) throw new PosternError('config_syntax', `${fileName}: ${TOO_DEEP}. Fix the file and retry.`);
  const [error] = document.errors;
  if (error) throw refuse(error.pos[0], explain(error, text));
  keepSpellings(document, refuse);

  let root: Value;
  try {
    root = document.toJS({ mapAsMap: true, maxAliasCount: MAX_ALIASES }) ?? new Map();
  } catch (cause) {
    throw new PosternError('config_syntax', `${fileName}: ${errorMessage(cause)}. Fix its anchors and retry.`);
  }
  if (!(root instanceof Map)) throw refuse(document.contents?.range[0] ?? 0, 'expected lines of "key: value"');
  if (sizeOf(root, new Map()) > 4 * MAX_CONFIG_CHARS) throw refuse(0, 'its aliases make it too large to read');
  return { document, root, where: (path) => at(offsetOf(document, path)) };
}

/** Undefined where the library runs out of stack. */
function compose(text: string, lineCounter: LineCounter): Document.Parsed | undefined {
  try {
    // The library takes a bare carriage return for text, so that one comment would swallow such a file.
    return parseDocument(text.replace(/\r(?!\n)/g, '\n'), {
      lineCounter,
      schema: 'core',
      merge: true,
      stringKeys: true,
      keepSourceTokens: true,
      prettyErrors: false,
      // The library's own check is quadratic and does not name the key.
      uniqueKeys: false,
    });
  } catch (error) {
    if (error instanceof RangeError) return undefined;
    throw error;
  }
}

export function refuseIfTooLarge(text: string, subject: string): void {
  if (text.length <= MAX_CONFIG_CHARS) return;
  throw new PosternError('config_syntax', `${subject} is too large: the limit is ${MAX_CONFIG_CHARS} characters.`);
}

function explain(error: { code: string; message: string; pos: [number, number] }, text: string): string {
  if (error.code === 'RESOURCE_EXHAUSTION') return TOO_DEEP;
  if (error.code === 'MULTIPLE_DOCS') return 'a second "---" starts another document, and only one is read';
  if (error.code === 'BAD_DQ_ESCAPE') return BACKSLASH;
  const line = /.*/.exec(text.slice(text.lastIndexOf('\n', error.pos[0]) + 1))?.[0] ?? '';
  if (line.startsWith('```')) return 'a Markdown fence was pasted in with the settings';
  if (line.includes('\u00a0')) return NO_BREAK_SPACE;
  if (text.startsWith('${', error.pos[0] - 1)) return 'a ${...} reference inside [ ] or { } needs quotes';
  if (error.code === 'BAD_SCALAR_START') return `a value that starts with ${text[error.pos[0]]} needs quotes`;
  return error.message.replace(/(?:: | source | character ).*$/s, '');
}

function keepSpellings(document: Document.Parsed, refuse: (offset: number, why: string) => PosternError): void {
  const anchors = new Map<string, unknown>();
  visit(document, {
    Node(_key, node, ancestors) {
      const offset = node.range?.[0] ?? 0;
      if (ancestors.length > MAX_DEPTH && ancestors.filter(isNode).length > MAX_DEPTH) throw refuse(offset, TOO_DEEP);
      if (isAlias(node)) {
        const target = anchors.get(node.source);
        if (!target) throw refuse(offset, 'a value that starts with * needs quotes, or an earlier &anchor');
        if (ancestors.some((ancestor) => ancestor === target)) throw refuse(offset, 'an anchor contains itself');
      } else if (node.anchor) anchors.set(node.anchor, node);

      const token = node.srcToken;
      if (token?.type === 'double-quoted-scalar' && isUnescapedPath(token.source.slice(1, -1))) {
        throw refuse(offset, BACKSLASH);
      }
      if (isScalar(node) && node.value !== null && typeof node.value !== 'string') {
        const { value, source = '' } = node;
        node.value = typeof value === 'number' || typeof value === 'boolean' ? new Literal(source, value) : source;
      } else if (isMap(node)) {
        const seen = new Set<unknown>();
        for (const key of node.items.map((pair) => pair.key).filter(isScalar)) {
          // Indentation of that kind is no error to YAML: the key would just land in another section.
          if (String(key.value).startsWith('\u00a0')) throw refuse(key.range?.[0] ?? 0, NO_BREAK_SPACE);
          if (seen.has(key.value)) throw refuse(key.range?.[0] ?? 0, `the key "${key.value}" appears twice`);
          seen.add(key.value);
        }
      }
    },
  });
}

/** Roughly the characters of a value with its aliases written out, without writing them out. */
function sizeOf(value: Value, known: Map<Value, number>): number {
  if (!(value instanceof Map) && !Array.isArray(value)) return typeof value === 'string' ? value.length + 1 : 1;
  const size = known.get(value) ?? [...value.values()].reduce<number>((sum, item) => sum + sizeOf(item, known), 1);
  known.set(value, size);
  return size;
}

function offsetOf(document: Document.Parsed, path: Path): number {
  let node: unknown = document.contents;
  let offset = 0;
  for (const step of path) {
    const pair = isMap(node) ? node.items.find(({ key }) => isScalar(key) && key.value === String(step)) : undefined;
    node = isSeq(node) ? node.items[Number(step)] : pair?.value;
    const marker = pair?.key ?? node;
    if (isNode(marker)) offset = marker.range?.[0] ?? offset;
  }
  return offset;
}

/** `literal` chooses what a bare number or boolean becomes; by default its value, with every digit. */
export function toJson(value: Value, literal = exactly): Json {
  if (value instanceof Literal) return literal(value);
  if (Array.isArray(value)) return value.map((item) => toJson(item, literal));
  if (value instanceof Map) return Object.fromEntries([...value].map(([key, item]) => [key, toJson(item, literal)]));
  return value;
}

function exactly({ text, value }: Literal): Json {
  return isJsonNumber(text) ? numberFrom(text) : value;
}

export function fromJson(json: Json | undefined): Value {
  if (json === null || json === undefined) return null;
  if (typeof json === 'string') return json;
  if (isExactNumber(json)) return new Literal(String(json), Number(json));
  if (typeof json !== 'object') return new Literal(String(json), json);
  if (Array.isArray(json)) return json.map(fromJson);
  return new Map(Object.entries(json).flatMap(([key, item]) => (item === undefined ? [] : [[key, fromJson(item)]])));
}

export function valueAt(root: Value | undefined, path: Path): Value | undefined {
  return path.reduce<Value | undefined>((value, step) => {
    if (value instanceof Map) return value.get(String(step));
    return Array.isArray(value) ? value[Number(step)] : undefined;
  }, root);
}

export function isSame(a: Value | undefined, b: Value | undefined): boolean {
  return a === undefined || b === undefined ? a === b : canonicalJson(toJson(a)) === canonicalJson(toJson(b));
}
