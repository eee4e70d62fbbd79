import { constants } from 'node:os';
import { requireOwner } from '../../approval/owner.js';
import type { Host } from '../../host.js';
import { errorCode, errorMessage, PosternError } from '../../lib/errors.js';
import { stringifyJson } from '../../lib/json.js';
import { printable } from '../../lib/text.js';
import type { Invocation } from './command.js';
import { noticeText } from './format.js';

/** How long a command may take to wind up after a signal. The watchdog ends whatever children are left. */
const WIND_UP_MS = 5_000;

export interface Begun {
  readonly invocation: Invocation;
  /** The exit code for the signal that stopped the command, if one did. */
  stoppedWith(): number | undefined;
  redact(text: string): string;
  end(): Promise<void>;
}

export function tell(text: string): void {
  process.stderr.write(`${printable(text)}\n`);
}

export function beginInvocation(configFile: string | undefined): Begun {
  const env = { ...process.env };
  const cwd = workingFolder();
  const hosts: Host[] = [];
  const redact = (text: string): string => hosts.reduce((masked, host) => host.redactor.redact(masked), text);
  const { signal, stoppedWith } = watchProcess(redact);
  const invocation: Invocation = {
    env,
    cwd,
    configFile,
    signal,
    tell,
    typedAhead: [],
    get interactive(): boolean {
      return process.stderr.isTTY === true && process.stdin.isTTY === true;
    },
    async openHost(options) {
      const { openHost } = await import('../../host.js');
      const notify: Host['notify'] = (notice) => tell(noticeText(notice));
      const host = await openHost({ env, workspace: cwd, configFile, notify, ...options });
      hosts.push(host);
      // For whatever a library starts by itself. The driver looks for the password file at each connection.
      for (const name of Object.keys(env))
        if (host.storeSecrets.isVariable(name) && name !== 'PGPASSFILE') delete process.env[name];
      return host;
    },
    requireOwner: (what) => requireOwner(env, what),
    print: (text) => void process.stdout.write(`${printable(text)}\n`),
    printJson: (value) => void process.stdout.write(`${terminalSafeJson(value)}\n`),
  };
  return {
    invocation,
    stoppedWith,
    redact,
    end: async () => void (await Promise.allSettled(hosts.map((host) => host.close()))),
  };
}

function workingFolder(): string {
  try {
    return process.cwd();
  } catch (cause) {
    throw new PosternError('no_folder', 'The current folder no longer exists. Change to another and try again.', {
      cause,
    });
  }
}

/** Turns signals, a closed pipe and a stray exception into one orderly stop. A second signal ends postern at once. */
function watchProcess(redact: (text: string) => string): { signal: AbortSignal; stoppedWith(): number | undefined } {
  const stopping = new AbortController();
  let exitCode: number | undefined;
  const stop = (code: number): void => {
    exitCode ??= code;
    stopping.abort();
    setTimeout(() => process.exit(exitCode), WIND_UP_MS);
  };
  // Only Windows sends SIGBREAK, for Ctrl-Break.
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGBREAK'] as const) {
    process.on(name, () => (exitCode === undefined ? stop(128 + constants.signals[name]) : process.exit(exitCode)));
  }
  process.stdout.on('error', (error) => stop(errorCode(error) === 'EPIPE' ? 0 : 1));
  process.stderr.on('error', () => {});
  process.on('uncaughtException', (error) => {
    tell(`postern: internal error: ${redact((process.env.POSTERN_DEBUG && error.stack) || errorMessage(error))}`);
    stop(1);
  });
  return { signal: stopping.signal, stoppedWith: () => exitCode };
}

/** JSON leaves C1 controls and direction overrides as they are, and a terminal would obey them. */
function terminalSafeJson(value: unknown): string {
  return stringifyJson(value).replace(
    /[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
