// How a program is started on Windows, batch files included.
import { win32 } from 'node:path';
import { PosternError } from '../lib/errors.js';
import { shellQuoted } from '../lib/quoting.js';
import type { SpawnRequest } from '../types/executor.js';
import { isWslLauncher } from './programs.js';

export interface WindowsLaunch extends Omit<SpawnRequest, 'cwd'> {
  /** The arguments are quoted already. */
  readonly verbatim: boolean;
}

const LINE = 'POSTERN_SHELL_LINE';

export function systemProgram(name: string): string {
  return win32.join(process.env.SystemRoot ?? 'C:\\Windows', 'System32', name);
}

/** Windows hands a program one line, which Node quotes for the C runtime. cmd.exe and Git Bash read it otherwise. */
export function windowsLaunch({ command, args, env }: SpawnRequest): WindowsLaunch {
  if (isBatchFile(command)) {
    // Else the `node` that npx.cmd calls is first looked for in the working folder, which may be a stranger's project.
    const safe = { ...env, NoDefaultCurrentDirectoryInExePath: '1' };
    return { command: systemProgram('cmd.exe'), args: batchArguments(command, args), env: safe, verbatim: true };
  }
  const program = win32.basename(command).toLowerCase();
  if (program === 'cmd.exe' && args.length === 4 && args.slice(0, 3).join(' ') === '/d /s /c') {
    return { command, args: [...args.slice(0, 3), `"${args[3]}"`], env, verbatim: true };
  }
  if (/^(?:ba)?sh\.exe$/.test(program) && !isWslLauncher(command)) {
    // Git Bash halves backslashes and cuts a long argument, so it would not run the command that was judged.
    const line = `unset ${LINE}; exec "$BASH" ${args.map(shellQuoted).join(' ')}`;
    return { command, args: ['--norc', '-c', `eval "$${LINE}"`], env: { ...env, [LINE]: line }, verbatim: false };
  }
  return { command, args, env, verbatim: false };
}

/** One variable for each name, the last. Of `Path` and `PATH`, Node would pass on whichever sorts first. */
export function withoutTwins(env: SpawnRequest['env']): SpawnRequest['env'] {
  return Object.fromEntries(new Map(Object.entries(env).map((entry) => [entry[0].toUpperCase(), entry])).values());
}

function isBatchFile(path: string): boolean {
  return /\.(?:cmd|bat)$/i.test(path);
}

/**
 * The arguments, to be passed verbatim, with which cmd.exe runs a batch file such as `npx.cmd`.
 * Each is escaped twice: cmd.exe parses it on this line, and again where the batch file expands `%*`.
 */
export function batchArguments(path: string, args: readonly string[]): string[] {
  if (args.some((arg) => /[\r\n]/.test(arg))) {
    throw new PosternError('spawn_failed', `Windows cannot pass a line break in an argument to ${path}. Remove it.`);
  }
  const line = [withCarets(path), ...args.map((arg) => withCarets(withCarets(quoted(arg))))].join(' ');
  return ['/d', '/v:off', '/s', '/c', `"${line}"`];
}

/** As the C runtime reads it: backslashes are special only before a quote. */
function quoted(arg: string): string {
  return `"${arg.replace(/(?<!\\)(\\*)"/g, '$1$1\\"').replace(/(?<!\\)\\+$/, '$&$&')}"`;
}

function withCarets(text: string): string {
  return text.replace(/[()[\]%!^"`<>&|;,=*? \t]/g, '^$&');
}
