import { readLeadingOptions } from '../arguments.js';
import { among, type Call, type Code } from '../run.js';

const SHELLS = 'sh bash zsh dash ksh ash mksh fish csh tcsh';

/** For each interpreter, the flags whose value is code, then its other flags that take a value. */
const INTERPRETERS: ReadonlyMap<string, readonly [inline: string, valued: string]> = new Map([
  ['python', ['-c', '-m -W -X']],
  ['pypy', ['-c', '-m -W -X']],
  ['py', ['-c', '-m -W -X']],
  ['node', ['-e -p -pe --eval --print', '-r --require --import --loader --input-type']],
  ['nodejs', ['-e -p -pe --eval --print', '-r --require --import']],
  ['bun', ['-e -p --eval --print', '']],
  ['tsx', ['-e -p --eval', '']],
  ['ts-node', ['-e -p --eval', '']],
  ['perl', ['-e -E', '-I -M -m']],
  ['ruby', ['-e', '-r -I']],
  ['php', ['-r', '-d']],
  ['lua', ['-e', '-l']],
  ['rscript', ['-e', '']],
  ['julia', ['-e -E', '']],
  ['osascript', ['-e', '-l']],
]);

/** Gives a file's text, where the line itself wrote it. */
type Contents = (path: string) => string | undefined;

/** The source text that a call executes, where the line holds it. */
export function codeOf(call: Call, contents: Contents): Code | undefined {
  const { program, args } = call;
  if (program === 'eval') return code('shell', args.join(' '));
  if (among(program, 'source .')) return code('shell', scriptText(args[0], call, contents));
  if (among(program, 'at batch')) return code('shell', call.stdin);
  if (among(program, SHELLS)) return shellCode(call, contents);
  if (among(program, 'cmd powershell pwsh iex invoke-expression')) return windowsCode(call);
  if (among(program, 'awk gawk mawk nawk')) return code('other', readLeadingOptions(args, '-F -v -f').operands[0]);
  if (program === 'deno')
    return code('other', args[0] === 'eval' ? args.at(-1) : args.includes('-') ? call.stdin : undefined);

  const [inline, valued] = INTERPRETERS.get(/^([a-z-]+)[\d.]*$/.exec(program)?.[1] ?? '') ?? [];
  if (inline === undefined) return undefined;
  const options = readLeadingOptions(args, `${inline} ${valued}`);
  if (options.has(inline)) return code('other', options.values(inline).join('\n'));
  if (program.startsWith('py') && options.has('-m')) return undefined;
  return code('other', scriptText(options.operands[0], call, contents));
}

/** A script that is started by its path is taken for shell unless its first line names something else. */
export function codeOfScript(text: string): Code {
  const interpreter = /^#!.*/.exec(text)?.[0];
  return { language: interpreter === undefined || /sh\b/.test(interpreter) ? 'shell' : 'other', text };
}

function code(language: Code['language'], text: string | undefined): Code | undefined {
  return text === undefined ? undefined : { language, text };
}

function shellCode(call: Call, contents: Contents): Code | undefined {
  const args = call.args.map((arg) => (/^\+[a-zA-Z]$/.test(arg) ? arg.replace('+', '-') : arg));
  const options = readLeadingOptions(args, '-o -O --rcfile --init-file');
  if (options.has('-n') && !call.args.includes('+n')) return undefined;
  const [first, ...rest] = options.operands;
  if (options.has('-c --command')) return { language: 'shell', text: first ?? '', parameters: rest };
  const text = options.has('-s') ? call.stdin : scriptText(first, call, contents);
  return text === undefined ? undefined : { language: 'shell', text, parameters: options.operands };
}

function scriptText(file: string | undefined, { stdin }: Call, contents: Contents): string | undefined {
  if (file === undefined || among(file, '- /dev/stdin /dev/fd/0 /proc/self/fd/0')) return stdin;
  return contents(file);
}

/** cmd and PowerShell are read as if they were bash, which is near enough to find the commands in a line. */
function windowsCode({ program, args, stdin }: Call): Code | undefined {
  const flag = args.findIndex((arg) => /^(?:\/\/?[ck]|-c(?:ommand)?)$/i.test(arg));
  if (flag < 0 && args.some((arg) => /^-(?:f|file|e|ec|enc\w*)$/i.test(arg))) return undefined;
  const words = flag < 0 && program !== 'cmd' ? args.filter((arg) => !arg.startsWith('-')) : args.slice(flag + 1);
  return code('shell', (words.join(' ').replace(/^-$/, '') || stdin)?.replaceAll('\\', '/'));
}

const SHELL_CALL =
  /\b(?:system|popen|exec|execSync|shell_exec|passthru|getoutput|check_output|check_call|run|call|Popen|shell script)[ (]{1,4}f?(?:"([^"\n]{1,2000})"|'([^'\n]{1,2000})')/g;

/** The literal command lines in calls such as `os.system("...")`. */
export function shellLinesIn(text: string): string[] {
  return Array.from(text.matchAll(SHELL_CALL), (match) => match[1] ?? match[2] ?? '');
}
