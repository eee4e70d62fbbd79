import { PosternError } from '../lib/errors.js';

export function isBatchFile(path: string): boolean {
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
