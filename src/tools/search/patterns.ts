import { createContext, Script } from 'node:vm';
import picomatch from 'picomatch';
import { errorMessage, PosternError } from '../../lib/errors.js';
import { badArguments } from '../arguments.js';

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
