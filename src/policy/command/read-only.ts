// Decides what may run with no sandbox: a line that only reads the project, or one whose other programs have a yes.
// The guard looks for what is dangerous. This looks for what is safe, so it follows only the plainest syntax.

import type { Dirent } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { type Command, parse, type Redirection, type SyntaxNode, type Word, type WordPart } from 'unbash';
import type { DISK } from '../../lib/paths.js';
import { matchesGlob } from '../../lib/text.js';
import type { KnownPaths } from '../../types/findings.js';
import { guardsOn, isInside } from '../paths.js';
import { Budget } from './limits.js';
import { isReader, MATCHES, PRINTERS, readingOf } from './readers.js';
import { among } from './run.js';

export interface LineFacts {
  readonly cwd: string;
  readonly knownPaths: KnownPaths;
  readonly disk: typeof DISK;
}

const MOST_CHARACTERS = 10_000;
/** Names looked at for one line, in globs and in the folders that it searches. */
const MOST_ENTRIES = 5_000;
const MOST_FOLDERS = 8;
const HARMLESS_VARIABLE = /^(?:CI|LANG|LC_ALL|TZ|NO_COLOR|FORCE_COLOR|NODE_ENV|RUST_BACKTRACE|RUST_LOG|PORT)=[\w.-]*$/;

/**
 * The programs of a line that do more than read the project, each with its subcommand, as in `npm test`. None means
 * that the line is read-only. Undefined means that only a yes to the exact line will do. Pure, and never throws.
 */
export function programsToAllow(text: string, facts: LineFacts): string[] | undefined {
  // The parser and bash could differ on these.
  if (text.length > MOST_CHARACTERS || /[^\P{C}\n\t]|\\\n|`/u.test(text)) return undefined;
  try {
    new Budget().script(text);
    const line = new Line(facts);
    line.visit(parse(text));
    return [...line.programs];
  } catch {
    return undefined;
  }
}

function insist(condition: unknown): asserts condition {
  if (!condition) throw new Error('Not known to be safe');
}

type Argument = { readonly text: string; readonly isGlob: boolean };

class Line {
  readonly programs = new Set<string>();
  readonly #facts: LineFacts;
  /** Every folder that the shell may be in, since a `cd` can fail or be skipped. */
  readonly #folders: Set<string>;
  #entries = 0;

  constructor(facts: LineFacts) {
    this.#facts = facts;
    this.#folders = new Set([facts.cwd]);
  }

  visit(node: SyntaxNode | undefined): void {
    if (node?.type === 'Statement') this.visit(node.command);
    else if (node?.type === 'Subshell') this.visit(node.body);
    else if (node?.type === 'Command') this.#command(node);
    else {
      insist(node && among(node.type, 'Script AndOr Pipeline CompoundList') && 'commands' in node);
      insist(!('errors' in node && node.errors?.length));
      for (const command of node.commands) this.visit(command);
    }
  }

  #command({ name, prefix, args, redirects }: Command): void {
    insist(name && prefix.every((item) => item.type !== 'Assignment' || HARMLESS_VARIABLE.test(item.text)));
    for (const redirect of redirects) this.#redirect(redirect);
    const program = argumentOf(name);
    insist(!program.isGlob);
    const words = args.flatMap((arg) => (arg.type === 'Word' ? [arg] : []));
    insist(words.length === args.length);
    const given = words.map((word) => (program.text === 'echo' ? this.#printed(word) : argumentOf(word)));
    if (program.text === 'cd') this.#changeFolder(given);
    else for (const cwd of this.#folders) this.#call(program.text, given, cwd);
  }

  /** What a variable or a substitution gives is unknown, so it may only be printed. */
  #printed(word: Word): Argument {
    const isUnknown = (part: WordPart): boolean => among(part.type, 'SimpleExpansion CommandExpansion');
    const parts = word.parts?.flatMap<WordPart>((part) => (part.type === 'DoubleQuoted' ? part.parts : [part])) ?? [];
    if (!parts.some(isUnknown)) return argumentOf(word);
    // Outside quotes, the shell would take what a command prints for a glob.
    insist(word.parts?.every((part) => part.type === 'DoubleQuoted' || /^(?:\$[\w?]+|[\w:=-]+)$/.test(part.text)));
    for (const part of parts) {
      if (part.type === 'CommandExpansion') this.visit(part.script);
      else insist(part.type === 'SimpleExpansion' || (part.type === 'Literal' && !part.text.includes('$')));
    }
    return { text: '', isGlob: false };
  }

  #redirect(node: Redirection): void {
    insist(node.type === 'Redirect' && node.target && node.descriptor?.type !== 'FileDescriptorVariable');
    const { text, isGlob } = argumentOf(node.target);
    if (text === '/dev/null' || (node.operator === '>&' && /^[12]$/.test(text))) return;
    // Bash makes a connection of /dev/tcp, which is on no disk.
    insist(node.operator === '<' && !isGlob);
    for (const cwd of this.#folders) this.#checkPath('read', pathFrom(cwd, text));
  }

  #changeFolder([folder, ...others]: readonly Argument[]): void {
    insist(folder && others.length === 0 && !folder.isGlob && !/^-|^$|\.\./.test(folder.text));
    for (const cwd of [...this.#folders]) {
      const path = pathFrom(cwd, folder.text);
      this.#checkPath('read', path);
      this.#folders.add(this.#resolve(path));
    }
    insist(this.#folders.size <= MOST_FOLDERS);
  }

  #call(program: string, given: readonly Argument[], cwd: string): void {
    const matches = given.map(({ text, isGlob }) => (isGlob ? this.#expand(text, cwd) : []));
    insist(!matches.flat().some((match) => match.startsWith('-')));
    const all = given.map(({ text }, at) => (matches[at]?.length ? MATCHES : text));
    const named = [...all.filter((arg) => arg !== MATCHES), ...matches.flat()];
    if (among(program, PRINTERS)) {
      for (const match of matches.flat()) this.#checkPath('read', pathFrom(cwd, match));
      return;
    }
    this.#checkPath('read', cwd);
    const words = program === 'git' && all[0] === '--no-pager' ? all.slice(1) : all;
    const isGit = program === 'git' && !words[0]?.startsWith('-');
    if (isGit) this.#checkRepository(cwd);
    const [name, args] = isGit ? [`git ${words[0]}`, words.slice(1)] : [program, words];
    const reading = readingOf(name, args);
    if (!reading) {
      const allowed = programWithSubcommand(program, words);
      insist(allowed);
      // A path can also follow a flag, as in `--out=FILE` and `-oFILE`.
      const paths = named.flatMap((arg) => [arg, arg.replace(/^[^=]*=|^-\w/, '')]);
      for (const path of paths) this.#checkPath('write', pathFrom(cwd, path));
      this.programs.add(allowed);
      return;
    }
    const { disk, knownPaths } = this.#facts;
    for (const arg of named) {
      // A word such as `/api/users` is a pattern where there is no `/api`. Windows' bash has names of its own for drives.
      const path = pathFrom(cwd, arg);
      const start = /^\/+[^/]*/.exec(arg)?.[0] ?? path;
      if (disk.resolve(start) !== undefined || /\.\.[\\/]/.test(arg) || !cwd.startsWith('/'))
        this.#checkPath('read', path);
      if (isGit) insist(guardsOn('read', join(cwd, arg.replace(/^.*:/, '')), knownPaths).length === 0);
      if (reading.searches !== 'nothing') this.#checkSearch(path, program === 'diff');
    }
    if (reading.searches === 'working-folder') this.#checkSearch(cwd, false);
  }

  #resolve(path: string): string {
    const found = this.#facts.disk.resolve(path);
    if (found !== undefined) return found;
    const [folder, name] = [dirname(path), basename(path)];
    // What is listed and leads nowhere is a link.
    insist(folder !== path && name !== '..' && !this.#facts.disk.list(folder).some((entry) => entry.name === name));
    return join(this.#resolve(folder), name);
  }

  #checkPath(access: 'read' | 'write', path: string): void {
    const { knownPaths } = this.#facts;
    const real = this.#resolve(path);
    insist(knownPaths.project && isInside(knownPaths.project, real));
    insist([path, real].every((each) => guardsOn(access, each, knownPaths).length === 0));
  }

  #list(folder: string): readonly Dirent[] {
    const entries = this.#facts.disk.list(folder);
    this.#entries += entries.length;
    insist(this.#entries <= MOST_ENTRIES);
    return entries;
  }

  #checkSearch(folder: string, followsLinks: boolean): void {
    for (const entry of this.#list(folder)) {
      const path = `${folder}/${entry.name}`;
      insist(guardsOn('read', path, this.#facts.knownPaths).length === 0 && !(followsLinks && entry.isSymbolicLink()));
      if (entry.isDirectory() && entry.name !== '.git') this.#checkSearch(path, followsLinks);
    }
  }

  /** Git takes any folder with a HEAD for a repository, and runs the programs that a `config` beside it names. */
  #checkRepository(cwd: string): void {
    const { disk, knownPaths } = this.#facts;
    for (let folder = this.#resolve(cwd); ; folder = dirname(folder)) {
      insist(!disk.list(folder).some(({ name }) => name.toUpperCase() === 'HEAD'));
      if (folder === knownPaths.project || folder === dirname(folder)) break;
    }
  }

  /** At least all that bash would match, under any locale. */
  #expand(glob: string, cwd: string): string[] {
    let found = [''];
    for (const [at, part] of glob.split('/').entries()) {
      const pattern = part.toLowerCase().replaceAll('?', '*');
      found = found.flatMap((before) => {
        const folder = at === 0 ? '' : `${before}/`;
        if (!pattern.includes('*')) return [folder + part];
        insist(!/[[\\]/.test(pattern));
        const names = ['..', ...this.#list(pathFrom(cwd, folder)).map(({ name }) => name)];
        const matching = names.filter(
          (name) => (part.startsWith('.') || !name.startsWith('.')) && matchesGlob(pattern, name.toLowerCase()),
        );
        // A name that is not UTF-8 cannot be looked at.
        insist(!matching.some((name) => name.includes('\ufffd')));
        return matching.map((name) => folder + name);
      });
    }
    return found;
  }
}

/** Not normalised, since `..` after a link leads elsewhere. */
function pathFrom(cwd: string, path: string): string {
  return isAbsolute(path) ? path : `${cwd}/${path}`;
}

/** A word whose text is known before the line runs. */
function argumentOf(word: Word): Argument {
  let unquoted = word.parts ? '' : word.text;
  for (const part of word.parts ?? []) {
    if (part.type === 'DoubleQuoted') {
      insist(part.parts.every(({ type, text }) => type === 'Literal' && !/\$[[({\w]/.test(text)));
    } else if (part.type !== 'SingleQuoted') insist(among(part.type, 'Literal Glob'));
    unquoted += part.type.endsWith('Quoted') ? '"' : part.text;
  }
  unquoted = unquoted.replace(/\\./gs, '"');
  insist(!/[$[(]|(?:^|[=:])~|\{.*(?:,|\.\.)/s.test(unquoted));
  return { text: word.value, isGlob: /[*?]/.test(unquoted) };
}

/** They run the code or the program that they are given, or send what they are given, so no yes covers them whole. */
const NEVER_WHOLE =
  /^(?:(?:ba|z|da|k|a|mk|fi|c|tc|tcl|wi|pw|s)?sh|cmd|powershell|py|pypy|python|node|nodejs|deno|tsx|ts-node|perl|ruby|php|lua|luajit|r|rscript|julia|java|osascript|[gmn]?awk|sqlite|psql|mysql|eval|exec|source|trap|alias|export|declare|typeset|local|readonly|set|shopt|unset|read|let|hash|enable|printf|pushd|popd|builtin|env|sudo|doas|su|xargs|parallel|time|timeout|nice|nohup|setsid|stdbuf|watch|flock|script|busybox|tmux|screen|at|tar|curl|wget|nc|ncat|socat|scp|sftp|rsync|ln|cp|mv|rm|dd|tee|postern)[\d.]*$/;
/** These take files and no subcommand. */
const WITHOUT_SUBCOMMAND = 'mkdir touch rmdir make pytest mypy black tsc eslint prettier jest vitest mocha';
/** These come before another program, whose own subcommand then counts. */
const LAUNCHERS = /^(?:npx|bunx|uvx|python[\d.]* -m|(?:uv|poetry|pipenv|pdm) run|(?:npm|pnpm|yarn|bundle) exec)$/;
const RUNS_ANYTHING = /^(?:exec|eval|x|dlx|shell|config|env|explore|submodule|bisect|difftool|filter-branch)$/;
const NAMES_A_PROGRAM =
  /^--?(?:\w*exec|eval|config|script-shell|node-options|(?:upload|receive)-pack|open-files|template|ldflags|call)/;

function programWithSubcommand(program: string, args: readonly string[]): string | undefined {
  const [first = '', second = ''] = args;
  for (const count of [0, 1]) {
    const launcher = [program, ...args.slice(0, count)].join(' ');
    const inner = LAUNCHERS.test(launcher) && programWithSubcommand(args[count] ?? '', args.slice(count + 1));
    if (inner !== false) return inner && `${launcher} ${inner}`;
  }
  const name = basename(program)
    .toLowerCase()
    .replace(/\.exe$/, '');
  if (!/^[\w./][\w./-]*$/.test(program) || program === '.' || NEVER_WHOLE.test(name)) return undefined;
  if (args.some((arg) => NAMES_A_PROGRAM.test(arg))) return undefined;
  if (among(name, WITHOUT_SUBCOMMAND))
    return name === 'make' && args.some((arg) => /=|^-\w*E/.test(arg)) ? undefined : program;
  if (name !== 'git' && isReader(name)) return undefined;
  const isWord = (arg: string): boolean => /^[a-z][\w:-]*$/.test(arg);
  if (!isWord(first) || RUNS_ANYTHING.test(first)) return undefined;
  if (name === 'git' && among(first, 'rebase clone grep') && args.some((arg) => /^-(?:\w*[xucO]|-[eucot])/.test(arg)))
    return undefined;
  if (first !== 'run' || among(name, 'cargo go')) return `${program} ${first}`;
  return among(name, 'npm pnpm yarn bun') && isWord(second) ? `${program} run ${second}` : undefined;
}
