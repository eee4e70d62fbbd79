import { hasAnyForm, readOptions } from '../arguments.js';
import { locate } from '../locations.js';
import {
  among,
  type Call,
  derivedFrom,
  ENVIRONMENT,
  FOREIGN,
  isKnown,
  OWN_PROCESS,
  OWN_TEMPORARY,
  UNKNOWN,
} from '../run.js';
import { readFind } from './find.js';

const FOREIGN_FORMS = [
  'curl|wget|fetch|http|https|xh|aria2c|lynx|nc|ncat|netcat|socat|iwr|irm|invoke-webrequest|invoke-restmethod',
  'base64|base32|basenc -d|-D|--decode',
  'xxd -r',
  'openssl -d',
  'uudecode',
  'gh api',
];
/** What these print is meant for `eval`, and only sets up the shell. */
const SETUP_FORMS = [
  'ssh-agent|dircolors',
  'pyenv|rbenv|nodenv|goenv|jenv init',
  'brew shellenv',
  'fnm|opam|mise env|activate',
  'conda|mamba|micromamba shell* hook',
];
const MOST_FORMATS = 32;

/** What a call prints, as far as the line tells. */
export function outputOf(call: Call, contents: (path: string) => string | undefined, project?: string): string {
  const { program, args, stdin, cwd } = call;
  if (hasAnyForm(call, FOREIGN_FORMS)) return FOREIGN;
  if (hasAnyForm(call, SETUP_FORMS)) return '';
  const operands = args.filter((arg) => !arg.startsWith('-'));
  const [first = UNKNOWN] = operands;
  switch (program) {
    case '':
      return stdin ?? UNKNOWN;
    case 'echo':
      return `${decodeEscapes(args.slice(/^-[neE]+$/.test(args[0] ?? '') ? 1 : 0).join(' '))}\n`;
    case 'printf':
      return printf(args);
    case 'cat':
      return operands.length === 0 ? (stdin ?? UNKNOWN) : operands.map((file) => contents(file) ?? UNKNOWN).join('');
    case 'tee':
      return stdin ?? UNKNOWN;
    case 'pwd':
      return cwd;
    case 'mktemp':
      return OWN_TEMPORARY;
    case 'which':
      return first;
    case 'realpath':
      return locate(first, cwd);
    case 'dirname':
      return isKnown(first) ? locate(`${first}/..`, cwd) : UNKNOWN;
    case 'date':
    case 'nproc':
    case 'uname':
    case 'hostname':
      // Unknown, but never a path or a flag.
      return program;
    case 'find':
      return args.includes('-printf') ? UNKNOWN : readFind(args).found.join('\n');
    case 'pgrep':
    case 'pidof':
    case 'grep':
      return /postern/i.test(first) ? OWN_PROCESS : derivedFrom(stdin);
    case 'env':
    case 'printenv':
      return operands.length === 0 ? ENVIRONMENT : UNKNOWN;
    default:
      if (program === 'command' && args[0] === '-v') return first;
      if (program === 'git' && args.join(' ') === 'rev-parse --show-toplevel') return project ?? UNKNOWN;
      return derivedFrom(stdin);
  }
}

/** The files that a call saves a download in. */
export function downloadsOf({ program, args }: Call): string[] {
  if (!among(program, 'curl wget')) return [];
  const flags = program === 'curl' ? '-o --output' : '-O --output-document';
  const options = readOptions(args, `${flags} -H -X -d -u -A -w -F`);
  const named = options.values(flags);
  if (named.length > 0 || (program === 'curl' && !options.has('-O --remote-name'))) {
    return named.filter((file) => file !== '-');
  }
  return options.operands.map((url) => url.split('?', 1)[0]?.split('/').at(-1) ?? '').filter(Boolean);
}

function printf([format = '', ...values]: readonly string[]): string {
  if (values.length > MOST_FORMATS) return UNKNOWN;
  let text = '';
  let next = 0;
  do text += format.replace(/%[-\d.]{0,8}[a-z]/g, () => values[next++] ?? '');
  while (next > 0 && next < values.length);
  return decodeEscapes(text);
}

function decodeEscapes(text: string): string {
  return text.replace(
    /\\(?:x([\da-f]{1,2})|0?([0-7]{1,3})|([nt]))/gi,
    (_all, hex?: string, octal?: string, letter?: string) => {
      if (letter) return letter === 'n' ? '\n' : '\t';
      return String.fromCharCode(hex ? Number.parseInt(hex, 16) : Number.parseInt(octal ?? '', 8));
    },
  );
}
