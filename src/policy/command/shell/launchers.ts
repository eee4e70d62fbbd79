// Programs that start other programs, such as `sudo`, `xargs` and `env`.
import { shellQuoted } from '../../../lib/quoting.js';
import { hasAnyForm, readLeadingOptions, readOptions } from '../arguments.js';
import { locate } from '../locations.js';
import { among, type Call, UNKNOWN } from '../run.js';
import { readFind } from './find.js';
import { MANAGER_VALUED, managerWords } from './tasks.js';

/** A command that another one starts. Shell text is given as `sh -c TEXT`. */
export interface Launch {
  readonly words: readonly string[];
  readonly cwd?: string;
}

/** Programs that run the rest of their arguments: the flags that take a value, and how many operands come first. */
const PREFIXES: ReadonlyMap<string, readonly [valued: string, skipped?: number]> = new Map([
  ['arch', ['-arch']],
  ['builtin', ['']],
  ['busybox', ['']],
  ['caffeinate', ['-t -w']],
  ['chronic', ['']],
  ['chroot', ['--userspec --groups', 1]],
  ['chrt', ['', 1]],
  ['corepack', ['']],
  ['cross-env', ['']],
  ['doas', ['-u -C']],
  ['dotenv', ['-e -v -c']],
  ['env-cmd', ['-f -e --file --environments']],
  ['exec', ['-a']],
  ['fakeroot', ['-s -i']],
  ['gosu', ['', 1]],
  ['ionice', ['-c -n --class --classdata']],
  ['ltrace', ['-o -e -p -s -u']],
  ['k3s', ['']],
  ['microk8s', ['']],
  ['nice', ['-n --adjustment']],
  ['nocorrect', ['']],
  ['noglob', ['']],
  ['nohup', ['']],
  ['nsenter', ['-t -S -G --target']],
  ['pkexec', ['--user']],
  ['proxychains', ['-f']],
  ['run0', ['-u -g -D --user']],
  ['setsid', ['']],
  ['shx', ['']],
  ['sshpass', ['-p -f -d -P']],
  ['stdbuf', ['-i -o -e']],
  ['strace', ['-o -e -p -s -u -E -P']],
  ['sudo', ['-u -g -h -p -C -D -R -T -U -r -t --user --group --host --prompt --chdir']],
  ['systemd-run', ['-u -p -E --unit --property']],
  ['taskset', ['', 1]],
  ['time', ['-f -o --format --output']],
  ['timeout', ['-k -s --kill-after --signal', 1]],
  ['toybox', ['']],
  ['unbuffer', ['']],
  ['unshare', ['-S -G -R -w']],
  ['wsl', ['-d -u --distribution --user --cd']],
  ['xvfb-run', ['-n -s -f -e']],
]);

const RUNNER_FORMS = [
  'npm|deno exec|x',
  'uv|poetry|pipenv|pdm|hatch|rye|pipx|pixi|conda|mamba|micromamba|op|doppler|dotenvx|infisical|railway|devbox|volta run',
  'bundle|rbenv|pyenv|asdf|composer exec',
];
/** pnpm, Yarn and Bun start a package's program by its name alone, unless they have a command of that name. */
const MANAGER_COMMANDS =
  'rm remove unlink link install add update patch publish deploy env test init create info list ls';
/** Packages whose program has another name. */
const PROGRAMS: ReadonlyMap<string, string> = new Map([
  ['firebase-tools', 'firebase'],
  ['netlify-cli', 'netlify'],
  ['aws-cdk', 'cdk'],
  ['eas-cli', 'eas'],
  ['awscli', 'aws'],
]);
const RUNNER_VALUED = `${MANAGER_VALUED} -p -c -n -f --package --call --name --with --python --project --directory --extra \
--group --env-file --env --spec`;
const SSH_VALUED = '-B -b -c -D -E -e -F -I -i -J -L -l -m -O -o -p -Q -R -S -W -w';
const CONTAINER_SWITCHES = /^-[ditTPq]+$|^--(?:rm|init|detach|interactive|tty|privileged|read-only|no-deps|build)$|=/;
/** Stands for the folder of a command in a container, which is no folder of this machine. */
const CONTAINER_FOLDER = '/container/folder';

export function launchesOf(call: Call, userHome: string): Launch[] {
  const { program, args } = call;
  const prefix = PREFIXES.get(program);
  if (prefix) return [{ words: readLeadingOptions(args, prefix[0]).operands.slice(prefix[1] ?? 0) }];
  if (hasAnyForm(call, RUNNER_FORMS)) return runner(readLeadingOptions(args, RUNNER_VALUED).operands.slice(1));
  if (hasAnyForm(call, ['uv|dotnet tool run'])) return runner(args.slice(args.indexOf('run') + 1));
  if (/^python[\d.]*$/.test(program) && args[0] === '-m') return [{ words: args.slice(1) }];
  switch (program) {
    case 'npx':
    case 'pnpx':
    case 'bunx':
    case 'uvx':
      return runner(args);
    case 'pnpm':
    case 'yarn':
    case 'bun':
      return managed(call);
    case 'node':
    case 'tsx':
    case 'deno':
      return packaged(args);
    case 'command':
      return among(args[0] ?? '', '-v -V') ? [] : [{ words: readLeadingOptions(args).operands }];
    case 'env':
      return [env(call)];
    case 'xargs':
      return xargs(call);
    case 'parallel':
      return [parallel(call)];
    case 'find':
      return find(args);
    case 'fd':
    case 'fdfind':
      return after(args, '-x -X --exec --exec-batch').flatMap(({ words }) =>
        substituted(words.includes('{}') ? words : [...words, '{}'], '{}', [`./**/${UNKNOWN}`]),
      );
    case 'ssh':
      return ssh(call, userHome);
    case 'docker':
    case 'podman':
    case 'nerdctl':
    case 'docker-compose':
      return container(args);
    case 'kubectl':
    case 'oc':
      return after(args, '--').map(({ words }) => ({ words, cwd: CONTAINER_FOLDER }));
    case 'mise':
    case 'aws-vault':
      return after(args, '--');
    case 'git':
      return git(args);
    default:
      return shellText(call).map(script);
  }
}

/** Programs that hand some of their arguments to a shell. */
function shellText({ program, args }: Call): readonly string[] {
  switch (program) {
    case 'su':
    case 'runuser':
    case 'script':
    case 'sg':
      return readOptions(args, '-c --command').values('-c --command');
    case 'nix-shell':
      return readOptions(args, '--run --command').values('--run --command');
    case 'flock':
      return [readLeadingOptions(args, '-w -E --timeout').operands.slice(1).join(' ').replace(/^-c /, '')];
    case 'watch':
      return [readLeadingOptions(args, '-n --interval').operands.join(' ')];
    case 'screen':
      return [quoted(readLeadingOptions(args, '-S -c -t -p -X').operands)];
    case 'trap':
      return readLeadingOptions(args).operands.slice(0, 1);
    case 'alias':
      return args.map((arg) => arg.slice(arg.indexOf('=') + 1));
    case 'concurrently':
      return readOptions(args, '-n -c -p --names').operands;
    case 'tmux':
      return /^(?:new|split|send|run|respawn)/.test(args[0] ?? '')
        ? [
            readLeadingOptions(args.slice(1), '-s -t -n -c -x -y -e')
              .operands.filter((key) => !among(key, 'Enter C-m'))
              .join(' '),
          ]
        : [];
    default:
      return [];
  }
}

function script(text: string): Launch {
  return { words: text === '' ? [] : ['sh', '-c', text] };
}

function quoted(words: readonly string[]): string {
  return words.map(shellQuoted).join(' ');
}

function after(args: readonly string[], flags: string): Launch[] {
  const at = args.findIndex((arg) => among(arg, flags));
  return at < 0 ? [] : [{ words: args.slice(at + 1) }];
}

function runner(args: readonly string[]): Launch[] {
  const options = readLeadingOptions(args, RUNNER_VALUED);
  const [name, ...rest] = options.operands;
  const words = name === undefined ? [] : [programIn(name), ...rest.filter((arg) => arg !== '--')];
  return [{ words }, ...options.values('-c --call').map(script)];
}

/** The program of a package such as `vercel@latest` or `@railway/cli`. */
function programIn(spec: string): string {
  const name = spec.replace(/(?<=.)(?:@[^@/]*|==[\w.]+)$/, '');
  return PROGRAMS.get(name) ?? /^@([\w-]+)\/cli$/.exec(name)?.[1] ?? name;
}

function managed(call: Call): Launch[] {
  const [verb = '', ...rest] = managerWords(call);
  if (among(verb, 'exec x dlx')) return runner(rest);
  const words = verb === 'run' ? readLeadingOptions(rest, MANAGER_VALUED).operands : [verb, ...rest];
  const [name = ''] = words;
  // A script's name that is not known is no unknown program.
  return /^[\w-]+$/.test(name) && !among(name, MANAGER_COMMANDS) ? runner(words) : [];
}

/** A package's program that is started by its file, or by Deno's name for it. */
function packaged(args: readonly string[]): Launch[] {
  const [file = '', ...rest] = readLeadingOptions(
    args.slice(args[0] === 'run' ? 1 : 0),
    '-r --require --import',
  ).operands;
  const [, name] = /(?:^npm:|node_modules\/(?:\.bin\/)?)((?:@[\w-]+\/)?\w[\w@.-]*)/.exec(file) ?? [];
  return name === undefined ? [] : runner([name, ...rest]);
}

function env({ args, cwd }: Call): Launch {
  const options = readLeadingOptions(args, '-u -C -S -P --unset --chdir --split-string');
  const words = options.operands.slice(options.operands[0] === '-' ? 1 : 0);
  const [folder = '.'] = options.values('-C --chdir');
  const [split] = options.values('-S --split-string');
  return { ...(split === undefined ? { words } : script(`${split} ${quoted(words)}`)), cwd: locate(folder, cwd) };
}

function xargs({ args, stdin = UNKNOWN }: Call): Launch[] {
  const options = readLeadingOptions(args, '-a -d -E -I -J -L -n -P -s --arg-file --delimiter --max-args --max-procs');
  const input = options.has('-a --arg-file') ? UNKNOWN : stdin;
  const items = input.split(/\s+/).filter(Boolean);
  const [placeholder = options.has('-i --replace') ? '{}' : ''] = options.values('-I -J --replace');
  if (options.operands.length === 0) return [];
  if (placeholder === '') return [{ words: [...options.operands, ...items] }];
  const lines = input.split('\n').filter(Boolean);
  return substituted(options.operands, placeholder, lines);
}

const MOST_SUBSTITUTED = 16;
const LONGEST_SUBSTITUTE = 256;
const LONGEST_TEMPLATE = 4096;

function substituted(words: readonly string[], placeholder: string, items: readonly string[]): Launch[] {
  const fit =
    words.join('').length <= LONGEST_TEMPLATE &&
    items.length <= MOST_SUBSTITUTED &&
    items.every((item) => item.length <= LONGEST_SUBSTITUTE);
  return (fit ? items : [UNKNOWN]).map((item) => ({ words: words.map((word) => word.split(placeholder).join(item)) }));
}

function parallel({ args }: Call): Launch {
  const { operands } = readLeadingOptions(args, '-j -n -N -a -S -I --jobs --colsep');
  const end = operands.findIndex((word) => word.startsWith(':::'));
  const text = (end < 0 ? operands : operands.slice(0, end)).join(' ');
  return script(text.includes('{}') ? text.replaceAll('{}', UNKNOWN) : `${text} ${UNKNOWN}`);
}

function find(args: readonly string[]): Launch[] {
  const { commands, found } = readFind(args);
  return commands.flatMap((words) => substituted(words, '{}', found));
}

function ssh({ args, stdin }: Call, userHome: string): Launch[] {
  const first = readLeadingOptions(args, SSH_VALUED);
  const text = readLeadingOptions(first.operands.slice(1), SSH_VALUED).operands.join(' ');
  const local = first.values('-o').flatMap((option) => /^(?:proxy|local)command[= ](.*)/is.exec(option)?.[1] ?? []);
  const remote = text === '' && stdin !== undefined ? { words: ['sh'] } : script(text);
  return [{ ...remote, cwd: userHome }, ...local.map(script)];
}

function container(args: readonly string[]): Launch[] {
  const verb = args.findIndex((arg) => arg === 'exec' || arg === 'run');
  if (verb < 0) return [];
  let at = verb + 1;
  for (let arg = args[at]; arg?.startsWith('-'); arg = args[at]) at += CONTAINER_SWITCHES.test(arg) ? 1 : 2;
  const words = args.slice(at + 1);
  // After `run IMAGE` the words may be arguments of the image's own entry point, so an unknown one is no command.
  return args[verb] === 'run' && words[0]?.includes(UNKNOWN) ? [] : [{ words, cwd: CONTAINER_FOLDER }];
}

const GIT_COMMAND_SETTING = /^(?:alias\.[^=]+=!|core\.(?:pager|editor|sshcommand|fsmonitor)=|diff\.external=)(.*)/is;

function git(args: readonly string[]): Launch[] {
  const options = readLeadingOptions(args, '-c -C --git-dir --work-tree');
  const [verb, ...rest] = options.operands;
  const settings = options.values('-c');
  const alias = settings.find((setting) => setting.startsWith(`alias.${verb}=`))?.replace(/^[^=]*=/, '');
  const texts = settings.flatMap((setting) => GIT_COMMAND_SETTING.exec(setting)?.[1] ?? []);
  if (alias !== undefined && !alias.startsWith('!')) texts.push(`git ${alias} ${quoted(rest)}`);
  if (verb === 'rebase') texts.push(...readOptions(rest, '-x --exec').values('-x --exec'));
  if (verb === 'submodule' && rest.includes('foreach')) {
    texts.push(readLeadingOptions(rest.slice(rest.indexOf('foreach') + 1)).operands.join(' '));
  }
  if (verb === 'bisect' && rest[0] === 'run') texts.push(quoted(rest.slice(1)));
  return texts.map(script);
}
