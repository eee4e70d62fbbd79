// The names of the package scripts and build targets that a call starts. What they hold is on disk, and is not read.
import { readLeadingOptions, readOptions } from '../arguments.js';
import { among, type Call } from '../run.js';

export const MANAGER_VALUED = '-w -C -F --prefix --filter --workspace --cwd --dir --from --include --exclude';
const TASK_RUNNERS =
  'make gmake just task rake mage invoke inv fab poe gulp grunt turbo nx moon run-s run-p npm-run-all';
/** These take a task only after `run` or the like. */
const AFTER_VERB = 'npm composer deno mise pdm hatch poetry uv pipenv pixi rye lerna';
const RUN = 'run run-script task';

/** What follows pnpm, Yarn or Bun once the words that only choose a package are gone. */
export function managerWords({ program, args }: Pick<Call, 'program' | 'args'>): readonly string[] {
  // pnpm's -w is a switch.
  const valued = program === 'pnpm' ? MANAGER_VALUED.replace('-w ', '') : MANAGER_VALUED;
  const operands = (words: readonly string[]): readonly string[] => readLeadingOptions(words, valued).operands;
  const words = operands(args);
  return among(words[0] ?? '', 'workspace workspaces') && words[1] !== 'run' ? operands(words.slice(2)) : words;
}

export function tasksOf(call: Call): readonly string[] {
  const { program, args } = call;
  if (among(program, TASK_RUNNERS)) {
    const options = readOptions(args, '-C -f -I -o -W -d -F --directory --file --justfile --filter --projects --dir');
    const onlyLists = ['--dry-run', '--just-print', '--dry', '--list', '--show', '--summary', '--help'];
    if (args.some((arg) => onlyLists.includes(arg))) return [];
    if (among(program, 'make gmake just task rake') && options.has('-n')) return [];
    const targets = args.flatMap((arg) => /^--targets?=(.*)/.exec(arg)?.[1] ?? []);
    // Nx's own `release` is judged as the command that it is.
    return [...options.operands, ...targets].filter(
      (word) => !word.includes('=') && `${program} ${word}` !== 'nx release',
    );
  }
  const takesBareName = among(program, 'pnpm yarn bun');
  if (!takesBareName && !among(program, AFTER_VERB)) return [];
  const words = managerWords(call);
  const [first = '', ...rest] = words[0] === 'workspaces' ? words.slice(1) : words;
  if (among(first, RUN)) return readLeadingOptions(rest, MANAGER_VALUED).operands.slice(0, 1);
  return takesBareName && first !== 'publish' ? [first] : [];
}
