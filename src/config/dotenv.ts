// The syntax of .env files.
import type { Environment } from '../lib/runtime.js';
import { isUnescapedPath } from './encoding.js';

const ASSIGNMENT = /[ \t]*(?:(?:export|set)[ \t]+)?([A-Za-z_][\w.-]*)[ \t]*=/y;
const QUOTED = /[ \t]*(?:"((?:[^"\\]|\\[\s\S])*)"|'([^']*)')(?=[ \t]*(?:#|\r|\n|$))/y;
const REST_OF_LINE = /([^\r\n]*)(?:\r\n?|\n|$)/y;
const ESCAPES: Readonly<Record<string, string>> = { n: '\n', r: '\r', t: '\t', '"': '"', '\\': '\\', $: '$' };
/** A backslash and a line break stand for nothing, as in a shell. After the opening quote they rule out a path. */
const CONTINUATION = '\\\n';
const REFERENCE = /\$\{([A-Za-z_]\w*)(?::-([^{}]*))?\}/.source;

/** One `NAME=value`, with the offsets of its lines and of its value as written. */
export interface Assignment {
  readonly name: string;
  readonly value: string;
  readonly lines: readonly [number, number];
  readonly written: readonly [number, number];
}

export interface EnvFile {
  readonly assignments: readonly Assignment[];
  /** The last assignment of a name wins. */
  readonly values: Readonly<Record<string, string>>;
  /** The numbers of the lines that are neither an assignment, a comment nor empty. */
  readonly unread: readonly number[];
}

/**
 * Reads `.env` as people write it: `export`, spaces around `=`, comments, quotes and quoted values over several lines.
 * Outside single quotes, `${NAME}` is an earlier line's value or one from `env`, and stays as written if neither is set.
 */
export function parseEnvFile(text: string, env: Environment = {}): EnvFile {
  const assignments: Assignment[] = [];
  const values = new Map<string, string>();
  const unread: number[] = [];
  const lookUp = (name: string): string | undefined =>
    values.get(name) ?? (Object.hasOwn(env, name) ? env[name] : undefined);
  for (let at = text.startsWith('\ufeff') ? 1 : 0, line = 1; at < text.length; ) {
    const head = matchAt(ASSIGNMENT, text, at);
    const found = head && readValue(text, at + head[0].length, lookUp);
    const restStart = found ? found.written[1] : at;
    const [rest = '', content = ''] = matchAt(REST_OF_LINE, text, restStart) ?? [];
    const end = restStart + rest.length;
    if (head?.[1] && found) {
      assignments.push({ ...found, name: head[1], lines: [at, end] });
      values.set(head[1], found.value);
    } else if (!/^\s*(?:#|$)/.test(content)) unread.push(line);
    line += text.slice(at, end).match(/\r\n?|\n/g)?.length ?? 0;
    at = end;
  }
  return { assignments, values: Object.fromEntries(values), unread };
}

function readValue(
  text: string,
  start: number,
  lookUp: (name: string) => string | undefined,
): Pick<Assignment, 'value' | 'written'> | undefined {
  const fill = (whole: string, name?: string, fallback?: string, escaped = ''): string =>
    name ? lookUp(name) || (fallback ?? lookUp(name) ?? whole) : (ESCAPES[escaped] ?? whole);
  const quoted = matchAt(QUOTED, text, start);
  if (quoted) {
    const [whole, double, single = ''] = quoted;
    const value = (double ?? single).replaceAll('\r\n', '\n');
    // "C:\tools\new" is a path, not a tab and a line break.
    const isContinued = value.startsWith(CONTINUATION);
    const escapes = !isContinued && isUnescapedPath(value) ? '' : '|\\\\(.)';
    const spelt = value.slice(isContinued ? CONTINUATION.length : 0).replace(/^([A-Za-z])\\:(?=\\)/, '$1:');
    return {
      value: double === undefined ? value : spelt.replace(new RegExp(REFERENCE + escapes, 'g'), fill),
      written: [start + whole.length - whole.trimStart().length, start + whole.length],
    };
  }
  const bare = (matchAt(REST_OF_LINE, text, start)?.[1] ?? '').split(/[ \t]#/, 1)[0]?.trimEnd() ?? '';
  const value = bare.trimStart();
  if (/^["']/.test(value)) return undefined;
  const end = start + bare.length;
  return { value: value.replace(new RegExp(REFERENCE, 'g'), fill), written: [end - value.length, end] };
}

function matchAt(pattern: RegExp, text: string, at: number): RegExpExecArray | null {
  const sticky = new RegExp(pattern);
  sticky.lastIndex = at;
  return sticky.exec(text);
}

/** A value spelt so that it reads back exactly. */
export function quoteEnvValue(value: string): string {
  if (/^[\w@%+=:,./-]*$/.test(value)) return value;
  if (!/['\r\n]/.test(value)) return `'${value}'`;
  const escaped = value
    .replace(/["\\$]/g, '\\$&')
    .replaceAll('\n', '\\n')
    .replaceAll('\r', '\\r');
  return `"${isUnescapedPath(escaped) ? CONTINUATION : ''}${escaped}"`;
}
