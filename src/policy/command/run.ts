// A program with its arguments, as far as they can be known without running the line.

/*
 * Text that only the running shell will know is stood in for by one private-use character. The mark travels
 * through variables, pipes and nested scripts like any other text, so nothing else has to track where a value came from.
 */
export const UNKNOWN = '\ue000';
/** Unknown text that was downloaded or decoded. */
export const FOREIGN = '\ue001';
/** Unknown text made from the ids of postern's processes. */
export const OWN_PROCESS = `${UNKNOWN}\ue003`;
/** Unknown text made from the whole environment. */
export const ENVIRONMENT = `${UNKNOWN}\ue004`;
/** What `mktemp` is taken to print. */
export const OWN_TEMPORARY = '/tmp/tmp.\ue002';

/** What is still known of text after a program has worked on it: where it came from. */
export function derivedFrom(text = ''): string {
  return [FOREIGN, OWN_PROCESS, ENVIRONMENT].find((mark) => text.includes(mark)) ?? UNKNOWN;
}

export function isKnown(text: string): boolean {
  return !text.includes(UNKNOWN) && !text.includes(FOREIGN);
}

export interface Call {
  /** In lower case, without its folder or `.exe`. Empty for a bare assignment or redirection. */
  readonly program: string;
  readonly args: readonly string[];
  readonly cwd: string;
  /** What a pipe or heredoc feeds it. */
  readonly stdin: string | undefined;
}

/** Source text that a shell or an interpreter is handed. */
export interface Code {
  readonly language: 'shell' | 'other';
  readonly text: string;
  /** `$0`, `$1` and so on. */
  readonly parameters?: readonly string[];
}

/** One program that a line would start, with its words expanded. */
export interface Run extends Call {
  /** The first word as given. */
  readonly name: string;
  /** The programs that start it, outermost first: `['sudo', 'xargs']`. */
  readonly via: readonly string[];
  /** The `NAME=value` words before it. */
  readonly assignments: readonly string[];
  readonly redirects: readonly Redirect[];
  readonly code: Code | undefined;
  /** The same line gave it the right to run. */
  readonly madeExecutable: boolean;
  /** It is a function that starts itself, with no arguments, in a pipeline or in the background. */
  readonly multiplies: boolean;
  /** It moves or copies several files to one name, or to a name that the line has just filled. */
  readonly collapses: boolean;
}

export interface Redirect {
  readonly mode: 'read' | 'write' | 'append';
  readonly target: string;
}

export function programOf(name: string): string {
  const start = Math.max(name.lastIndexOf('/'), name.lastIndexOf('\\')) + 1;
  const program = (name.slice(start) || name).toLowerCase().replace(/\.(?:exe|cmd|bat|com)$/, '');
  // Homebrew installs the GNU tools as grm, gsed and so on.
  return /^g(?:rm|sed|find|xargs|cp|mv|dd|shred|chmod|chown|timeout|truncate|tar)$/.test(program)
    ? program.slice(1)
    : program;
}

/** Whether `word` is in a list written with spaces. */
export function among(word: string, list: string): boolean {
  return word !== '' && !word.includes(' ') && ` ${list} `.includes(` ${word} `);
}
