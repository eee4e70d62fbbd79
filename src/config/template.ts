// The syntax of `${...}` references. expand.ts fills them in.
import { PosternError } from '../lib/errors.js';

const MAX_NESTING = 8;
const VARIABLE = /^(?:env:)?([A-Za-z_]\w*|\/)(?::-(.*))?$/s;

/** One piece of a string in the config. `source` is the piece as written. */
export type Part =
  | { readonly kind: 'text'; readonly text: string }
  | { readonly kind: 'variable'; readonly source: string; readonly name: string; readonly fallback?: readonly Part[] }
  | { readonly kind: 'command'; readonly source: string; readonly line: string };

/** `$${` stands for `${`. A reference of no known form, such as a shell's `${1%.txt}`, stays text. */
export function parseTemplate(template: string, depth = 0): Part[] {
  const parts: Part[] = [];
  let done = 0;
  for (let start = template.indexOf('${'); start >= 0; start = template.indexOf('${', done)) {
    if (start > done && template[start - 1] === '$') {
      parts.push({ kind: 'text', text: `${template.slice(done, start)}{` });
      done = start + 2;
      continue;
    }
    const end = closingBrace(template, start + 2);
    if (end < 0) break;
    parts.push(
      { kind: 'text', text: template.slice(done, start) },
      parseReference(template.slice(start, end + 1), depth),
    );
    done = end + 1;
  }
  return [...parts, { kind: 'text', text: template.slice(done) }];
}

function closingBrace(template: string, from: number): number {
  for (let at = from, open = 1; at < template.length; at++) {
    if (template[at] === '{') open++;
    else if (template[at] === '}' && --open === 0) return at;
  }
  return -1;
}

function parseReference(source: string, depth: number): Part {
  const body = source.slice(2, -1);
  const [, name, fallback] = VARIABLE.exec(body) ?? [];
  if (name && depth < MAX_NESTING) {
    return {
      kind: 'variable',
      source,
      name,
      fallback: fallback === undefined ? undefined : parseTemplate(fallback, depth + 1),
    };
  }
  return body.startsWith('cmd:') ? { kind: 'command', source, line: body.slice(4) } : { kind: 'text', text: source };
}

/** Text that expands to exactly itself. */
export function escapeTemplate(text: string): string {
  return text.replaceAll('${', '$$$${');
}

/** Whether `${cmd:...}` occurs anywhere in a value. Only the owner may write one: imports and manifests may not. */
export function usesCommand(value: unknown): boolean {
  return /\$\{cmd:/.test(JSON.stringify(value) ?? '');
}

/**
 * Splits a command line at spaces, honouring quotes; nothing else that a shell would do is done.
 * A backslash escapes only a space or a quote, so that Windows paths need no doubling.
 */
export function splitWords(line: string): string[] {
  const words: string[] = [];
  let word: string | undefined;
  let quote: string | undefined;
  for (const [piece] of line.matchAll(/\\["' ]|[\s\S]/g)) {
    const character = piece.at(-1) ?? '';
    const escaped = piece.length > 1 && (quote === undefined || (quote === '"' && character === '"'));
    if (piece.length > 1 && !escaped) word = `${word ?? ''}\\`;
    if (escaped) word = (word ?? '') + character;
    else if (character === quote) quote = undefined;
    else if (!quote && (character === '"' || character === "'")) [quote, word] = [character, word ?? ''];
    else if (quote || !/\s/.test(character)) word = (word ?? '') + character;
    else if (word !== undefined) {
      words.push(word);
      word = undefined;
    }
  }
  if (quote) throw new PosternError('config_invalid', `A command in the config opens a ${quote} and never closes it.`);
  return word === undefined ? words : [...words, word];
}
