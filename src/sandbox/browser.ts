// Opens an address in the user's browser.
import { spawn } from 'node:child_process';
import { delimiter } from 'node:path';
import { within } from '../lib/deadline.js';
import type { Environment } from '../lib/runtime.js';
import { CHILD_MARKER } from '../types/executor.js';
import { commandEnvironment } from './env.js';
import { findProgram } from './programs.js';

/** An opener exits at once. A program that still runs after this long is the browser itself. */
const VERDICT_MS = 1000;
/** Those that hold no password still say where the store is. */
const STORE_VARIABLE = /^(?:POSTERN_STORE_\w+|PG[A-Z]+)$/;

/** Shows a web address, or answers false where there is no browser. The browser is the owner's and may outlive postern. */
export async function openBrowser(url: string | URL, env: Environment): Promise<boolean> {
  const address = URL.canParse(String(url)) ? new URL(url) : undefined;
  if (address?.protocol !== 'http:' && address?.protocol !== 'https:') return false;
  for (const [command = '', ...args] of openers(address.href, env)) {
    const program = findProgram(command, env, process.cwd());
    if (program && (await launch(program.path, args, env))) return true;
  }
  return false;
}

function openers(url: string, env: Environment): string[][] {
  if (env.BROWSER) return env.BROWSER.split(delimiter).map((entry) => browserCommand(entry, url, env));
  const remote = Boolean(env.SSH_CONNECTION || env.SSH_TTY);
  if (process.platform === 'darwin') return remote ? [] : [['open', url]];
  if (process.platform === 'win32') return remote ? [] : [['rundll32', 'url.dll,FileProtocolHandler', url]];
  const desktop = env.DISPLAY || env.WAYLAND_DISPLAY ? [['xdg-open', url]] : [];
  if (!env.WSL_DISTRO_NAME) return desktop;
  return [['wslview', url], ['rundll32.exe', 'url.dll,FileProtocolHandler', url], ...desktop];
}

/** An entry of `$BROWSER` is a program's path, or a program with arguments in which `%s` stands for the address. */
function browserCommand(entry: string, url: string, env: Environment): string[] {
  if (findProgram(entry, env, process.cwd())) return [entry, url];
  const words = (entry.match(/"[^"]*"|'[^']*'|\S+/g) ?? []).map((word) => word.replace(/^(["'])(.*)\1$/, '$2'));
  return entry.includes('%s') ? words.map((word) => word.replaceAll('%s', () => url)) : [...words, url];
}

async function launch(program: string, args: string[], env: Environment): Promise<boolean> {
  try {
    const childEnv = {
      ...commandEnvironment(env, [], (_value, name) => STORE_VARIABLE.test(name)),
      [CHILD_MARKER]: '1',
    };
    const child = spawn(program, args, { env: childEnv, detached: true, stdio: 'ignore' });
    child.unref();
    const verdict = new Promise<boolean>((resolve) => {
      child.on('error', () => resolve(false)).on('exit', (code) => resolve(code === 0));
    });
    return (await within(verdict, VERDICT_MS)) ?? true;
  } catch {
    return false;
  }
}
