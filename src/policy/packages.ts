// The registry packages that a server's command would fetch.
import { isShell, programName, roughCommands } from './launch.js';
import { wordSet } from './words.js';

export interface Package {
  /** As OSV spells it. */
  readonly ecosystem: 'npm' | 'PyPI';
  readonly name: string;
  /** Only an exact one: a tag or a range is resolved later, by the runner. */
  readonly version?: string;
}

interface Runner {
  readonly ecosystem: Package['ecosystem'];
  /** Each way to start it: a program, then its subcommands. */
  readonly spellings: readonly string[];
  /** Flags that name the package, which makes the first operand a mere program name. */
  readonly instead: ReadonlySet<string>;
  /** Flags that name further packages. */
  readonly besides: ReadonlySet<string>;
  /** Other flags that take a value. */
  readonly valued: ReadonlySet<string>;
}

const RUNNERS: readonly Runner[] = [
  {
    ecosystem: 'npm',
    spellings: ['npx', 'bunx', 'pnpx', 'npm exec', 'npm x', 'bun x', 'pnpm dlx', 'yarn dlx'],
    instead: wordSet('-p --package'),
    besides: new Set(),
    valued: wordSet(`
      -c --call --registry --cache --prefix --userconfig --globalconfig -w --workspace --loglevel --node-options
      --script-shell --shell -C --dir --cwd --reporter --allow-build --proxy --https-proxy --cafile --before --tag
      --omit --include --scope`),
  },
  {
    ecosystem: 'PyPI',
    spellings: ['uvx', 'uv tool run', 'pipx run', 'uv run'],
    instead: wordSet('--from --spec'),
    besides: wordSet('--with -w'),
    valued: wordSet(`
      -p --python -i --index --index-url --default-index --extra-index-url --index-strategy -f --find-links --directory
      --project --cache-dir --config-file --env-file --with-editable --with-requirements -c --constraints --overrides
      -b --build-constraints --prerelease --resolution --exclude-newer --link-mode --color --keyring-provider -P
      --upgrade-package --refresh-package --reinstall-package --python-preference --python-platform -C --config-setting
      --allow-insecure-host --pip-args --backend`),
  },
];

const DEEPEST_SCRIPT = 4;

/** The registry packages that a command would fetch and run, also behind a wrapper or inside a shell's script. */
export function packagesOf(argv: readonly string[], depth = 0): Package[] {
  for (const [index, word] of argv.entries()) {
    const rest = (): string[] => argv.slice(index + 1);
    for (const runner of RUNNERS) {
      for (const words of runner.spellings.map((spelling) => spelling.split(' '))) {
        const specs = words[0] === programName(word) ? specsOf(runner, words, rest()) : undefined;
        if (specs) return specs.flatMap(runner.ecosystem === 'npm' ? npmPackage : pythonPackage);
      }
    }
    const takesScript = isShell(word) || (programName(word) === 'env' && argv[index + 1] === '-S');
    if (takesScript && depth < DEEPEST_SCRIPT) {
      const scripts = rest()
        .filter((argument) => /\s/.test(argument))
        .flatMap(roughCommands);
      return [rest(), ...scripts].flatMap((words) => packagesOf(words, depth + 1));
    }
  }
  return [];
}

/**
 * For `npx` or `uvx`, the arguments that download the same packages into the same place and start none of them.
 * Undefined for any other program, and for code that is named by its path.
 */
export function fetchOnly(command: string, args: readonly string[]): { args: string[]; operand: string } | undefined {
  const runner = RUNNERS.find(({ spellings }) => spellings[0] === programName(command));
  if (!runner) return undefined;
  const takesValue = (flag = ''): boolean =>
    [runner.instead, runner.besides, runner.valued].some((set) => set.has(flag));
  const at = args.findIndex((word, index) => !word.startsWith('-') && !takesValue(args[index - 1]));
  const operand = args[at];
  const flags = args.slice(0, at).filter((word) => word !== '--');
  const named = flags.some((word) => runner.instead.has(word.split('=')[0] ?? ''));
  if (!operand || specsOf(runner, [''], args)?.some((spec) => /^[./]/.test(spec))) return undefined;
  const rest =
    runner.ecosystem === 'npm'
      ? ['--yes', ...(named ? [] : ['--package', operand]), '--', 'true']
      : [...(named ? [] : ['--from', operand]), 'python', '--version'];
  return { args: [...flags, ...rest], operand };
}

function specsOf(
  runner: Runner,
  [program, ...subcommands]: readonly string[],
  args: readonly string[],
): string[] | undefined {
  const specs: string[] = [];
  let matched = 0;
  // `uv run` fetches only what its flags name.
  let named = program === 'uv' && subcommands.length === 1;
  for (let at = 0; at < args.length; at++) {
    const word = args[at] ?? '';
    if (!word.startsWith('-')) {
      if (matched === subcommands.length) return named ? specs : [word, ...specs];
      if (word !== subcommands[matched++]) return undefined;
      continue;
    }
    const [flag = '', attached] = word.split(/=(.*)/s);
    if (![runner.instead, runner.besides, runner.valued].some((flags) => flags.has(flag))) continue;
    const value = attached ?? args[++at] ?? '';
    if (runner.besides.has(flag)) specs.push(...value.split(/,(?=\s*[a-z][^[\]]{0,200}(?:\[|$))/i));
    if (runner.instead.has(flag)) {
      specs.push(value);
      named = true;
    }
  }
  return matched === subcommands.length ? specs : undefined;
}

/** Nothing for a path, a URL or a git repository, of which OSV knows nothing by name. */
function npmPackage(spec: string): Package[] {
  const [, name, range = ''] =
    /^((?:@[\w.~-]+\/)?\w[\w.~-]*)(?:@([^:/]*))?$/.exec(spec.split('npm:').at(-1) ?? '') ?? [];
  if (!name || name.endsWith('.tgz')) return [];
  const version = /^[=v]?(\d+\.\d+\.\d+(?:[-+][\w.+-]+)?)$/.exec(range)?.[1];
  return [{ ecosystem: 'npm', name, ...(version && { version }) }];
}

function pythonPackage(spec: string): Package[] {
  const [, given, range = ''] =
    /^(\w[\w.-]*)(?:\[[^\]]*\])?((?:[@=<>~!;][^:/]*)?)$/.exec(spec.replace(/\s/g, '')) ?? [];
  if (!given || /\.(?:py|whl|tar\.gz)$/.test(given)) return [];
  const version = /^(?:@|===?)(\d[\w.!+-]*)(?:;|$)/.exec(range)?.[1];
  // PEP 503.
  const name = given.toLowerCase().replace(/[-_.]+/g, '-');
  return [{ ecosystem: 'PyPI', name, ...(version && { version }) }];
}
