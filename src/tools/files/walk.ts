// Walks a folder as git would, and matches patterns within a time limit.
import { dirname, sep } from 'node:path';
import { createContext, Script } from 'node:vm';
import ignore, { type Ignore } from 'ignore';
import picomatch from 'picomatch';
import { errorMessage, PosternError } from '../../lib/errors.js';
import { decodeText } from '../../lib/files.js';
import { pathIn } from '../../lib/paths.js';
import type { FileKind, Files } from '../../types/executor.js';
import { badArguments } from '../define.js';

export interface Walk {
  readonly files: Files;
  readonly timed: Timed;
  /** Whether a path may be looked at. */
  admits(path: string): boolean;
  /** Asked before each folder. */
  goesOn(): boolean;
  onUnreadable(): void;
}

/** The rules of one ignore file, and the folder that they start from. */
type Rules = { folder: string; matcher: Ignore };

const MAX_RULES_BYTES = 1 << 20;
const VERSION_CONTROL = new Set(['.git', '.hg', '.svn', '.jj']);

/** The regular files under a folder, a folder at a time and in a stable order. Links are not followed. */
export async function* walk(root: string, options: Walk): AsyncGenerator<string[]> {
  const inherited = await inheritedRules(root, options.files);
  // Whoever names an ignored folder wants to see what is in it.
  const rootIgnored = options.timed(() => isIgnored(root, 'folder', inherited));
  const pending = [{ folder: root, rules: rootIgnored ? [] : inherited }];
  for (let next = pending.pop(); next && options.goesOn(); next = pending.pop()) {
    const { folder } = next;
    const entries = await options.files.list(folder).catch(() => options.onUnreadable());
    if (!entries) continue;
    const has = (name: string): boolean => entries.some((entry) => entry.name === name);
    const outer = has('.git') ? await readRules(folder, '.git/info/exclude', options.files) : next.rules;
    const rules = has('.gitignore') ? [...outer, ...(await readRules(folder, '.gitignore', options.files))] : outer;
    const kept = options.timed(() =>
      entries
        .filter(({ name }) => !VERSION_CONTROL.has(name))
        .map(({ name, kind }) => ({ path: pathIn(folder, name), kind }))
        .filter(({ path, kind }) => !isIgnored(path, kind, rules)),
    );
    const pathsOf = (wanted: FileKind): string[] =>
      kept.flatMap(({ path, kind }) => (kind === wanted && options.admits(path) ? [path] : [])).sort();
    yield pathsOf('file');
    for (const path of pathsOf('folder').reverse()) {
      pending.push({ folder: path, rules: rules.length > 1 ? options.timed(() => entering(path, rules)) : rules });
    }
  }
}

/** The rules from the repository's root down to the folder's parent. Outside a repository there are none. */
async function inheritedRules(root: string, files: Files): Promise<Rules[]> {
  const rules: Rules[] = [];
  for (let folder = root; ; folder = dirname(folder)) {
    if (folder !== root) rules.unshift(...(await readRules(folder, '.gitignore', files)));
    if (await files.facts(pathIn(folder, '.git')).catch(() => undefined)) {
      return folder === root ? [] : [...(await readRules(folder, '.git/info/exclude', files)), ...rules];
    }
    if (dirname(folder) === folder) return [];
  }
}

async function readRules(folder: string, name: string, files: Files): Promise<Rules[]> {
  const bytes = await files.read(pathIn(folder, name), MAX_RULES_BYTES).catch(() => undefined);
  return bytes ? [{ folder, matcher: newMatcher().add(decodeText(bytes)) }] : [];
}

function newMatcher(): Ignore {
  return ignore({ ignorecase: process.platform !== 'linux', allowRelativePaths: true });
}

function asSeenFrom(folder: string, path: string, kind: FileKind): string {
  const inside = path.slice(dirname(folder) === folder ? folder.length : folder.length + 1).replaceAll(sep, '/');
  return kind === 'folder' ? `${inside}/` : inside;
}

/** The innermost file that speaks of a path decides. */
function isIgnored(path: string, kind: FileKind, rules: readonly Rules[]): boolean {
  for (const { folder, matcher } of rules.toReversed()) {
    const { ignored, unignored } = matcher.test(asSeenFrom(folder, path, kind));
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** Where an inner file has brought a folder back, the outer ones must stop ignoring its content for its sake. */
function entering(path: string, rules: readonly Rules[]): Rules[] {
  return rules.map(({ folder, matcher }) => {
    const name = asSeenFrom(folder, path, 'folder');
    const exception = `!/${name.replace(/[\\*?[]/g, '\\$&')}`;
    return { folder, matcher: matcher.ignores(name) ? newMatcher().add(matcher).add(exception) : matcher };
  });
}

/** Runs matching work, and breaks it off if it takes too long. */
export type Timed = <T>(work: () => T) => T;

const MAX_PATTERN_CHARS = 4000;
const STEP_MS = 2000;

const POSIX_CLASSES: Readonly<Record<string, string>> = {
  alnum: 'A-Za-z0-9',
  alpha: 'A-Za-z',
  blank: ' \\t',
  digit: '0-9',
  lower: 'a-z',
  punct: '!-\\/:-@\\[-`\\{-~',
  space: '\\s',
  upper: 'A-Z',
  xdigit: '0-9A-Fa-f',
};

/** A JavaScript expression, with the spellings that models bring from ripgrep and Python. */
export function compileRegex(pattern: string): RegExp {
  requireShort(pattern);
  const [prefix = '', inline = ''] = /^\(\?([ims]+)\)/.exec(pattern) ?? [];
  const flags = inline.includes('i') ? 'i' : '';
  const source = pattern
    .slice(prefix.length)
    .replaceAll('(?P<', '(?<')
    .replace(/\[:([a-z]+):\]/g, (whole, name: string) => POSIX_CLASSES[name] ?? whole);
  try {
    // Unicode mode refuses harmless escapes such as \-, so it is used only where it is needed.
    return new RegExp(source, /\\[pP]\{|\\u\{/.test(source) ? `${flags}u` : flags);
  } catch (error) {
    const why = errorMessage(error).split(': ').at(-1);
    throw badArguments(`pattern is not a regular expression (${why}). Escape ( [ * + ? with \\, or use target=files.`);
  }
}

/** Tests a relative path. A glob without a slash is for the file's name, and a leading `!` turns it round. */
export function compileGlob(glob: string): (path: string) => boolean {
  requireShort(glob);
  if (glob.startsWith('!') && !glob.startsWith('!(')) {
    const matches = compileGlob(glob.replace(/^!+/, '') || '*');
    return (path) => !matches(path);
  }
  return picomatch(glob.includes('/') ? glob : `**/${glob}`, { dot: true });
}

function requireShort(pattern: string): void {
  if (pattern === '' || pattern.length > MAX_PATTERN_CHARS) {
    throw badArguments(`A pattern must have 1 to ${MAX_PATTERN_CHARS} characters.`);
  }
}

/** An expression can backtrack for ever, and only the timeout of `vm` can interrupt one on this thread. */
export function createTimed(): Timed {
  const scope = createContext({});
  const script = new Script('work()');
  return <T>(work: () => T): T => {
    scope.work = work;
    try {
      return script.runInContext(scope, { timeout: STEP_MS });
    } catch (error) {
      if (!isTimeout(error)) throw error;
      throw new PosternError('slow_pattern', 'A pattern is too slow to match. Avoid nested repeats such as (a+)+.');
    }
  };
}

/** The error comes from the other context, so it is no instance of our `Error`. */
function isTimeout(error: unknown): boolean {
  return (
    typeof error === 'object' && error !== null && 'code' in error && error.code === 'ERR_SCRIPT_EXECUTION_TIMEOUT'
  );
}
