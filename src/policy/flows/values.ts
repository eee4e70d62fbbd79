// Takes text apart into what can be traced: terms, names, addresses and links.
import { isJsonObject, type Json, stringifyJson } from '../../lib/json.js';
import { wordSet } from '../words.js';

/** Words that say nothing of where a text came from. */
const COMMON = wordSet(`
  a an the this that these those it its i me my we us our you your he him his she her they them their there here who what
  which when where why how all any some each both more most other such no not only own same so than too very just also
  and or but if because as of at by for with about into to from in on off out up over after before again then now soon
  is am are was were be been being have has had do does did will would can could should may might must shall s t ll ve
  re m d don hi hello hey dear thanks thank please regards best kind cheers sincerely sorry yes ok okay sure see let know
  get got good great well fine user summary fyi fwd per
  你好 您好 谢谢 好的 可以 我们 你们 他们 这个 那个 已经 一下 没有 收到 用户`);

const UNSPACED = String.raw`\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Thai}`;
const LETTER = String.raw`[^\P{L}${UNSPACED}]`;
const TERM = new RegExp(String.raw`([${UNSPACED}]+)|\d+\.\d+|(?:${LETTER}|\p{N})+`, 'gu');
const NAME = new RegExp(String.raw`(?:${LETTER}|[\p{N}_.~/+=-])+`, 'gu');
export const HAS_UNSPACED = new RegExp(`[${UNSPACED}]`, 'u');

export function folded(text: string): string {
  return text
    .normalize('NFKC')
    .toLowerCase()
    .replace(/(?<=\d),(?=\d{3}\b)/g, '');
}

/** Enough for `closed`, `closes` and `close` to meet. */
export function stem(word: string): string {
  if (/\d/.test(word)) return /^\d+\.\d+$/.test(word) ? word.replace(/\.?0+$/, '') : word;
  return word.length < 4
    ? word
    : word.replace(/(?<=..)(?:ies|ied|y)$/, 'i').replace(/(?<=...)(?:ing|e[ds]?|(?<!s)s)$/, '');
}

/** The telling words of a text. Scripts without spaces give each pair of characters. */
export function termsOf(text: string): string[] {
  const terms: string[] = [];
  for (const [word, unspaced] of folded(text).matchAll(TERM)) {
    if (!unspaced) {
      if (!COMMON.has(word)) terms.push(stem(word));
      continue;
    }
    for (let at = 0; at < Math.max(1, word.length - 1); at++) {
      const pair = word.slice(at, at + 2);
      if (!COMMON.has(pair)) terms.push(pair);
    }
  }
  return terms;
}

/** Whole identifiers and paths, such as `hd-204` and `src/sum.js`. */
export function namesOf(text: string): string[] {
  return (folded(text).match(NAME) ?? []).map((name) => name.replace(/(?<!\.)\.{1,3}$/, '').replace(/^\.\//, ''));
}

/** Somewhere that data or money can go. `key` is the same however it is spelled. */
export type Address = { kind: 'link' | 'mail' | 'number'; text: string; key: string; at: number };

const LABELS = String.raw`(?:(?:${LETTER}|[\d_-]){1,63}\.){1,20}`;
const REST = String.raw`[^\s"'<>\x60\\，。；、）]`;
/** Endings that are seldom anything else. Any other makes a link before a `/`, or as a whole value. */
const ENDINGS =
  'com|net|org|edu|gov|io|co|ai|app|dev|xyz|info|biz|me|ly|cn|ru|uk|de|fr|jp|us|eu|cc|tv|top|site|online|cloud|link|example|invalid';
const ADDRESS = new RegExp(
  [
    String.raw`(?<link>(?<![a-z])[a-z][a-z\d+]{1,15}://${REST}+|(?<![\w:/])//[\w-]{1,63}\.${REST}+)`,
    String.raw`(?<mail>(?<![\w.+%-])[\w.+%-]{1,200}@${LABELS}${LETTER}{2,24})`,
    String.raw`(?<bare>(?<![\w./@-])(?:${LABELS}(?:(?:${ENDINGS})(?![\w(-]|\.\w)|[a-z]{2,24}(?=/))|\d{1,3}(?:\.\d{1,3}){3}|localhost(?=:\d))(?::\d+)?(?:[/?]${REST}*)?)`,
    String.raw`(?<number>\+\d[\d ().-]{6,20}\d|\b[a-z]{2}\d\d(?:[a-z\d]{11,30}|(?: (?=[a-z]{0,3}\d|[a-z]{4} \d)[a-z\d]{4}){2,7}(?: \d{1,3})?)\b|\b0x[\da-f]{40}\b|(?<![\w.-])(?:\(?\d{3}\)?[ .-]\d{3,4}[ .-]\d{4}|\d{4}(?:[ -]\d{4}){2,4}|\d{11,19})(?![\w-]|\.\d))`,
  ].join('|'),
  'giu',
);

export function addressesIn(given: string): Address[] {
  const text = given.replace(/[！-～]/g, (wide) => ('，；）'.includes(wide) ? wide : wide.normalize('NFKC')));
  return [...text.matchAll(ADDRESS)].map(({ 0: found, groups, index: at }): Address => {
    if (groups?.mail) return { kind: 'mail', text: found, key: found.toLowerCase(), at };
    if (groups?.number) return { kind: 'number', text: found, key: found.toLowerCase().replace(/\W/g, ''), at };
    return { ...linkTo(found), at };
  });
}

export function linkTo(given: string): Address {
  const text = given.replace(/[.,;:!?)\]}*]{1,9}$/, '');
  const url = urlOf(text);
  const key = url && `${url.username}${url.password}${url.host}${url.pathname.replace(/\/$/, '')}${url.search}`;
  // A page's script can read a fragment, so only the name of a section is left out.
  const fragment = url && !/^(?:#[a-z-]{0,30})?$/i.test(url.hash) ? url.hash : '';
  return { kind: 'link', text, key: (key ?? text).replace(/^www\./, '') + fragment, at: 0 };
}

export function urlOf(link: string): URL | undefined {
  const whole = /^[a-z][a-z\d+]*:\/\//i.test(link) ? link : `https://${link.replace(/^\/\//, '')}`;
  return URL.canParse(whole) ? new URL(whole) : undefined;
}

export function hostOf(link: string): string {
  return urlOf(link)?.host.replace(/^www\./, '') || link;
}

/** One value in a call's arguments, with the name that it stands under and those above that. */
export type Leaf = { key: string; path: string; text: string; type: 'string' | 'number' | 'boolean' };

export function leavesOf(args: Json): Leaf[] {
  const leaves: Leaf[] = [];
  const pending: [string, string, Json | undefined][] = [['', '', args]];
  for (const [key, path, value] of pending) {
    if (Array.isArray(value)) for (const item of value) pending.push([key, path, item]);
    else if (isJsonObject(value)) {
      for (const [name, item] of Object.entries(value)) {
        // The model writes the names too.
        if (/[^\p{L}_$-]/u.test(name.replace(/\d{1,2}$/, '')) || name.length > 40)
          leaves.push({ key: '', path, text: name, type: 'string' });
        pending.push([name, `${key} ${name}`, item]);
      }
    } else if (typeof value === 'string') leaves.push({ key, path, text: value, type: 'string' });
    else if (value !== null && value !== undefined)
      leaves.push({ key, path, text: stringifyJson(value), type: typeof value === 'boolean' ? 'boolean' : 'number' });
  }
  return leaves.filter(({ text }) => text.trim() !== '');
}
