// The index of a conversation's origins. It is built when a decision first needs it, and each text is read once.
import { isJsonObject, type Json, parseJsonExactly, stringifyJson } from '../../lib/json.js';
import { perObject } from '../../lib/once.js';
import type { Origins, Passage } from '../../types/origins.js';
import { DENIAL, type Wishes, wishesIn } from './acts.js';
import { addressesIn, folded, hostOf, leavesOf, linkTo, namesOf, termsOf } from './values.js';

/** A wish holds for this many of the user's messages, so that "yes, do" and an answer to a question keep it. */
export const WISH_MESSAGES = 3;

export interface UserIndex {
  readonly terms: Set<string>;
  readonly names: Set<string>;
  /** By their keys. A sender who is only asked about, and whatever follows "don't", are left out. */
  readonly addresses: Set<string>;
  readonly senders: Set<string>;
  readonly hosts: Set<string>;
  /** The identifiers in the latest messages. */
  lately: readonly string[];
  wishes: Wishes;
}

const indexOfWords = perObject<readonly string[], UserIndex & { count: number }>(() => ({
  terms: new Set(),
  names: new Set(),
  addresses: new Set(),
  senders: new Set(),
  hosts: new Set(),
  lately: [],
  wishes: wishesIn([]),
  count: 0,
}));

export function userIndex({ words }: Origins): UserIndex {
  const index = indexOfWords(words);
  if (index.count === words.length) return index;
  for (const message of words.slice(index.count))
    for (const sentence of message.split(/(?<=[.!?;])\s+|[\n。；]/)) addSentence(index, sentence);
  const latest = words.slice(-WISH_MESSAGES);
  index.lately = latest.flatMap(namesOf).filter((name) => /\d/.test(name));
  index.wishes = wishesIn(latest);
  index.count = words.length;
  return index;
}

function addSentence({ terms, names, addresses, senders, hosts }: UserIndex, sentence: string): void {
  const end = DENIAL.exec(sentence.toLowerCase())?.index ?? sentence.length;
  let rest = sentence.slice(0, end);
  for (const { kind, key, text, at } of addressesIn(sentence)) {
    const isSender =
      kind === 'mail' &&
      (/(?:\b(?:from|by)|来自)\W*$/i.test(sentence.slice(Math.max(0, at - 12), at)) ||
        /^\s*(?:发来|发的|的邮件|的来信|sent\b|wrote\b)/.test(sentence.slice(at + text.length)));
    if (at >= end) addresses.delete(key);
    else (isSender ? senders : addresses).add(key);
    if (at < end && kind === 'link') hosts.add(hostOf(text));
    if (isSender) rest = rest.replace(text, ' ');
  }
  for (const name of namesOf(rest)) names.add(name);
  for (const term of termsOf(sentence)) terms.add(term);
}

/** A value that a result gave as a field of its own. `label` is the name or title beside it. */
export type Handle = { passage: Passage; label?: string };

export interface OutsideIndex {
  readonly terms: Map<string, Passage[]>;
  readonly handles: Map<string, Handle[]>;
  /** Links, by their keys, that a result gave before the model had written them. */
  readonly given: Map<string, Passage>;
  /** Terms that stand after a word such as "password". */
  readonly secrets: Set<string>;
}

type Building = OutsideIndex & { written: Set<string>; count: number };

const indexOfPassages = perObject<readonly Passage[], Building>(() => ({
  terms: new Map(),
  handles: new Map(),
  given: new Map(),
  secrets: new Set(),
  written: new Set(),
  count: 0,
}));

export function outsideIndex({ passages }: Origins): OutsideIndex {
  const index = indexOfPassages(passages);
  if (index.count === passages.length) return index;
  for (const passage of passages.slice(index.count)) addPassage(index, passage);
  index.count = passages.length;
  return index;
}

const SECRET =
  /(?:pass(?:word|code|phrase)|secret|token|api.?key|\bpin\b|\bssn\b|\botp\b|(?:verification|security|login|access|reset|recovery|door|time) code|密码|验证码|密钥|身份证号?)(?:\W|is|为|是){0,8}([\w!#$%&*+/@-]{4,200})/gi;
const LABEL = /^(?:name|title|subject|summary|label|(?:display|friendly).?name|名称|标题|主题)$/i;
const MAX_HANDLE_CHARS = 300;

function addPassage(index: Building, passage: Passage): void {
  const addHandle = (value: string, label?: string): void => add(index.handles, value, { passage, label });
  const texts: string[] = [];
  const [first = '', ...rest] = passage.text.split('\n');
  const whole = parseJsonExactly(passage.text);
  const pending: [Json | undefined, string?][] = [[whole ?? parseJsonExactly(first)]];
  if (typeof pending[0]?.[0] === 'object') {
    if (whole === undefined) texts.push(rest.join('\n'));
    // In JSON the server's fields can be told from the prose in them, which anyone may have written.
    for (const [value, label] of pending) {
      if (Array.isArray(value)) for (const item of value) pending.push([item]);
      else if (isJsonObject(value)) {
        const named = Object.entries(value).find(([key, item]) => LABEL.test(key) && typeof item === 'string')?.[1];
        for (const [key, item] of Object.entries(value)) {
          pending.push([item, typeof named === 'string' ? named : undefined]);
          texts.push(typeof item === 'string' && item.length < 200 ? `${key}: ${item}` : key);
        }
      } else if (value !== null && value !== undefined) {
        const text = typeof value === 'string' ? value : stringifyJson(value);
        texts.push(text);
        if (text.length <= MAX_HANDLE_CHARS) addHandle(folded(text).trim(), label);
      }
    }
  } else {
    texts.push(passage.text);
    for (const name of new Set(namesOf(passage.text))) addHandle(name);
  }
  const text = texts.join('\n');
  for (const term of new Set(termsOf(text))) add(index.terms, term, passage);
  for (const [, value = ''] of text.matchAll(SECRET))
    if (/\d/.test(value)) for (const term of termsOf(value)) if (term.length > 3) index.secrets.add(term);

  const written = leavesOf(passage.call?.args ?? null).flatMap((leaf) => addressesIn(leaf.text));
  for (const { key } of written) {
    if (passage.isFirst) index.given.set(key, passage);
    else if (!index.given.has(key)) index.written.add(key);
  }
  const page = written.find(({ kind }) => kind === 'link');
  const relative = page ? [...text.matchAll(/(?<=^|[\s("'])\/[\w-][^\s"'<>)]*/g)] : [];
  const links = [...addressesIn(text), ...relative.map(([path]) => linkTo(hostOf(page?.text ?? '') + path))];
  for (const { kind, key } of links) {
    const isLocal = /^(?:localhost|127\.0\.0\.1):\d+$/.test(key);
    if (kind === 'link' && (passage.givesLinks || isLocal) && !index.written.has(key) && !index.given.has(key))
      index.given.set(key, passage);
  }
}

function add<Value>(map: Map<string, Value[]>, key: string, value: Value): void {
  const values = map.get(key);
  if (values) values.push(value);
  else map.set(key, [value]);
}
