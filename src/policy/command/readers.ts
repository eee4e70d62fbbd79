// The programs that only read, each with the flags under which that holds. A flag that is not listed needs a yes.
import { among } from './run.js';

export interface Reader {
  /** Flags of one letter. One that takes a value is followed by a colon, as for getopt. */
  readonly short?: string;
  /** Long flags without their dashes, never abbreviated. A value must follow `=`. */
  readonly long?: string;
  /** Whether it reads all that is in a folder, with these flags. */
  searches?(flags: readonly string[]): boolean;
  accepts?(operands: readonly string[], flags: readonly string[]): boolean;
}

/** Stands for a glob that matches files, and so for any number of operands. */
export const MATCHES = '\0';

/** These open no file, whatever their arguments. `printf` is not among them, since `%n` sets a variable. */
export const PRINTERS = 'echo true false pwd whoami uname nproc basename dirname seq sleep tr';

const none = (operands: readonly string[]): boolean => operands.length === 0;
const listsOnly: Reader['accepts'] = (operands, flags) => none(operands) || flags.includes('--list');
const SEARCH = `line-number ignore-case word-regexp fixed-strings invert-match count files-with-matches
  files-without-match only-matching quiet no-filename with-filename max-count context after-context before-context color`;
const GREP: Reader = {
  short: 'EFGHILPUZabchilnoqrsvwxA:B:C:e:m:',
  long: `${SEARCH} extended-regexp recursive include exclude exclude-dir`,
  searches: (flags) => flags.includes('-r') || flags.includes('--recursive'),
};
const VERSION: Reader = { long: 'version', accepts: (operands, flags) => none(operands) && flags.length === 1 };
const SED_LINE = String.raw`(?:\d+|\$|/[\w .:=()^-]+/)`;
const SED_SCRIPT = new RegExp(
  String.raw`^(?:${SED_LINE}(?:,${SED_LINE})?[pdq](?:;|$))+$|^s/[^/\\[\n]+/[^/\\\n]*/[gp]*$`,
);
const HISTORY: Reader = {
  short: 'bpsuwzMRiEn:U:S:G:',
  long: `oneline graph all decorate no-decorate stat shortstat numstat name-only name-status summary patch no-patch
    cached staged check quiet exit-code color no-color word-diff unified diff-filter ignore-all-space merge-base follow
    format pretty abbrev-commit date since until after before author grep max-count skip reverse merges no-merges
    first-parent left-right count branches tags remotes no-ext-diff`,
};

const READERS: Readonly<Record<string, Reader>> = {
  ls: { short: 'AFGRSadhilnprst', long: 'all almost-all color human-readable group-directories-first' },
  // It takes `-Lo` for two flags, so no letter may pass as a value.
  tree: { short: 'adfFLIP', long: 'dirsfirst gitignore noreport' },
  cat: { short: 'AETbensv' },
  head: { short: 'qvc:n:', long: 'lines bytes' },
  tail: { short: 'fqvc:n:', long: 'lines bytes' },
  wc: { short: 'Lclmw', long: 'lines words bytes' },
  nl: { short: 'b:n:w:' },
  cut: { short: 'sb:c:d:f:' },
  sort: { short: 'Vbfghnruk:t:', long: 'reverse unique numeric-sort' },
  // A second operand is written to.
  uniq: { short: 'cdiu', accepts: (operands) => operands.length < 2 && !operands.includes(MATCHES) },
  diff: { short: 'BbiqruwyU:', long: 'brief unified color', searches: () => true },
  cmp: { short: 'ls' },
  stat: { short: 'c:' },
  file: { short: 'bi', long: 'mime mime-type' },
  du: { short: 'achkmsd:', long: 'max-depth' },
  df: { short: 'hik' },
  realpath: {},
  readlink: { short: 'f' },
  md5sum: {},
  sha256sum: {},
  shasum: { short: 'a:' },
  test: { short: 'defnrswxz' },
  which: { short: 'a' },
  command: { short: 'v', accepts: (_operands, flags) => flags.length === 1 },
  id: { short: 'gnu' },
  date: { short: 'u', accepts: (operands) => operands.every((operand) => operand.startsWith('+')) },
  grep: GREP,
  egrep: GREP,
  rg: {
    short: 'FHINSUcilnoqsuvwxA:B:C:T:e:g:m:t:',
    long: `${SEARCH} files hidden no-ignore no-heading smart-case glob type json`,
    searches: () => true,
  },
  sed: { short: 'Enr', accepts: ([script = '']) => SED_SCRIPT.test(script) },
  // A filter can load a module from any folder.
  jq: { short: 'MScejnrs', accepts: ([filter = MATCHES]) => !/\0|import|include|modulemeta/.test(filter) },
  node: VERSION,
  python: VERSION,
  python3: VERSION,
  git: VERSION,
  'git status': { short: 'bsvzu:', long: 'short branch porcelain untracked-files ignored' },
  'git diff': HISTORY,
  'git log': HISTORY,
  'git show': HISTORY,
  'git rev-list': HISTORY,
  'git shortlog': { short: 'ens', long: 'all no-merges since' },
  'git blame': { short: 'elswL:', long: 'porcelain date' },
  'git grep': { short: 'EFIPchilnvwA:B:C:e:', long: SEARCH },
  'git ls-files': { short: 'cdmosz', long: 'cached modified deleted others exclude-standard' },
  'git ls-tree': { short: 'dlrt', long: 'name-only' },
  'git merge-base': { long: 'is-ancestor' },
  'git rev-parse': { short: 'q', long: 'abbrev-ref short verify show-toplevel git-dir is-inside-work-tree' },
  'git describe': { long: 'tags always abbrev long' },
  'git branch': { short: 'arv', long: 'all remotes list show-current merged no-merged sort', accepts: listsOnly },
  'git tag': { short: 'l', long: 'list sort', accepts: listsOnly },
  'git remote': { short: 'v', accepts: none },
  // After `--`, `list` is a file to stash.
  'git stash': { accepts: (operands, flags) => operands.join() === 'list' && flags.length === 0 },
  'git worktree': { accepts: (operands) => operands.join() === 'list' },
};

const FIND_TESTS =
  `-name -iname -path -ipath -regex -type -maxdepth -mindepth -mtime -mmin -newer -size -empty -not -o -or
  -a -and -prune -print -print0 -quit`.split(/\s+/);

export function isReader(name: string): boolean {
  return Object.hasOwn(READERS, name) || name === 'find' || among(name, PRINTERS);
}

/** What a call reads beyond the files that it names. Undefined unless it is known only to read. */
export type Reading = { readonly searches: 'nothing' | 'operands' | 'working-folder' };

export function readingOf(name: string, args: readonly string[]): Reading | undefined {
  if (name === 'find') {
    const isTest = (arg: string): boolean => !arg.startsWith('-') || /^-\d+\w?$/.test(arg) || FIND_TESTS.includes(arg);
    return args.every(isTest) ? { searches: 'nothing' } : undefined;
  }
  const reader = Object.hasOwn(READERS, name) ? READERS[name] : undefined;
  const given = reader && readArguments(reader, args);
  if (!given || reader.accepts?.(given.operands, given.flags) === false) return undefined;
  // After an operand, `-v` is an argument of the program that `command` runs.
  if (name === 'command' && args[0] !== '-v') return undefined;
  if (!reader.searches?.(given.flags)) return { searches: 'nothing' };
  return { searches: given.operands.length > 1 ? 'operands' : 'working-folder' };
}

/** Every word with a dash must be a listed flag, also where this system's program would take it for a value or a file. */
function readArguments(
  { short = '', long = '' }: Reader,
  args: readonly string[],
): { flags: string[]; operands: string[] } | undefined {
  const [flags, operands]: [string[], string[]] = [[], []];
  let [isValue, hasEnded] = [false, false];
  for (const arg of args) {
    const wasValue = isValue;
    isValue = false;
    if (!arg.startsWith('-') || arg === '-') {
      if (!wasValue) operands.push(arg);
      continue;
    }
    // From here on it would be an operand.
    if (hasEnded || wasValue) return undefined;
    if (arg === '--') {
      hasEnded = true;
      flags.push(arg);
    } else if (arg.startsWith('--')) {
      const [flag = ''] = arg.split('=', 1);
      if (!long.split(/\s+/).includes(flag.slice(2)) || flag === '--') return undefined;
      flags.push(flag);
      isValue = flag === arg && among(flag, SEPARATE_VALUES);
    } else if (!/^-\d+$/.test(arg)) {
      for (const [at, letter] of [...arg.slice(1)].entries()) {
        if (letter === ':' || !short.includes(letter)) return undefined;
        flags.push(`-${letter}`);
        if (!short.includes(`${letter}:`)) continue;
        isValue = at === arg.length - 2;
        break;
      }
    }
  }
  return { flags, operands };
}

/** Long flags of the searching programs whose value can be the next word, which is then no folder to search. */
const SEPARATE_VALUES =
  '--include --exclude --exclude-dir --glob --type --max-count --context --after-context --before-context --color --sort';
