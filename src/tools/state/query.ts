import { badArguments } from '../arguments.js';

export type Query = { anyOf: string[][]; without: string[] };

const MAX_TERMS = 12;
const UNSPACED = /[\p{Script=Han}\p{Script=Hiragana}\p{Script=Katakana}\p{Script=Thai}]/u;

/** Words and "phrases" must all be there. `OR` starts another choice, and `NOT word` rules a word out. */
export function parseQuery(text: string): Query {
  const anyOf: string[][] = [[]];
  const without: string[] = [];
  let negated = false;
  for (const [token, phrase] of text.matchAll(/"([^"]*)"|[^\s"，。、？！]+/g)) {
    const term = phrase?.trim() ?? token.replace(/^[(*]+|[)*,.?!:;]+$/g, '');
    if (token === 'OR') anyOf.push([]);
    else if (token !== 'AND' && token !== 'NOT' && term) (negated ? without : anyOf.at(-1))?.push(term);
    negated = token === 'NOT';
  }
  const count = anyOf.flat().length;
  if (count === 0 || count + without.length > MAX_TERMS)
    throw badArguments(`Give 1 to ${MAX_TERMS} words to look for.`);
  return { anyOf: anyOf.filter((terms) => terms.length > 0), without };
}

/** The same query with any one word enough. Text that is written without spaces is broken into words for it. */
export function loosened({ anyOf, without }: Query): Query {
  const wordsOf = (term: string): string[] => {
    if (!UNSPACED.test(term)) return [term];
    const segments = [...new Intl.Segmenter('zh', { granularity: 'word' }).segment(term)];
    const words = segments.map(({ segment }) => segment).filter((word) => word.length > 1);
    return words.length > 0 ? words : [term];
  };
  const words = [...new Set(anyOf.flat().flatMap(wordsOf))].slice(0, MAX_TERMS);
  return { anyOf: words.map((word) => [word]), without };
}
