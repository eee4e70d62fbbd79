import { homedir } from 'node:os';
import type { SecuritySettings } from '../config/settings.js';
import { errorCode, errorMessage } from '../lib/errors.js';
import { expandTilde } from '../lib/home.js';
import { asObject, isJsonObject, type Json, parseJson } from '../lib/json.js';
import type { Environment } from '../lib/runtime.js';
import { oneLine, printable } from '../lib/text.js';
import { serverEnvironment } from '../sandbox/env.js';
import { type RunResult, runProgram } from '../sandbox/run.js';
import type { Notice } from '../types/events.js';
import type { Executor } from '../types/executor.js';
import type { Finding } from '../types/findings.js';

export interface TirithOptions {
  readonly executor: Executor;
  readonly env: Environment;
  readonly settings: SecuritySettings['tirith'];
  readonly notify: (notice: Notice) => void;
}

const CHECK = ['check', '--json', '--non-interactive', '--offline', '--no-daemon', '--shell', 'posix', '--'];
const MOST_FINDINGS = 10;

/** A second opinion on commands from the program Tirith. Every check stands alone: failures never add up to a pass. */
export function createTirith(options: TirithOptions): (command: string, signal: AbortSignal) => Promise<Finding[]> {
  const { settings, notify } = options;
  let absent = false;
  let warned = false;

  return async (command, signal) => {
    if (!settings.enabled || absent || command.trim() === '') return [];
    try {
      return readVerdict(await check(command, signal, options), settings.timeoutMs);
    } catch (error) {
      signal.throwIfAborted();
      const cause = oneLine(printable(errorMessage(error)), 200);
      if (!settings.failOpen) {
        const reason = `Tirith could not check it (${cause}), and security.tirith_fail_open is false`;
        return [{ rule: 'tirith-failed', reason, level: 'deny' }];
      }
      // Tirith is optional: not having it is worth a word only to an owner who said where it is.
      absent = errorCode(error) === 'program_missing' && settings.path === 'tirith';
      if (!absent && !warned) {
        notify({ level: 'warning', text: `Tirith failed (${cause}). Commands go on under postern's own rules.` });
      }
      warned = true;
      return [];
    }
  };
}

function check(command: string, signal: AbortSignal, { executor, env, settings }: TirithOptions): Promise<RunResult> {
  const userHome = env.HOME || homedir();
  const own = Object.entries(env).filter(([name, value]) => name.startsWith('TIRITH_') && value !== undefined);
  const request = {
    command: expandTilde(settings.path, userHome),
    args: [...CHECK, command.replaceAll('\0', '')],
    // Its log would keep commands, secrets and all, that postern's own record redacts.
    env: { ...serverEnvironment(env), TIRITH_LOG: '0', ...Object.fromEntries(own) },
    // Tirith reads a policy from the folder it starts in, and the agent can write to the project.
    cwd: userHome,
  };
  return runProgram(executor, request, { timeoutMs: settings.timeoutMs, signal });
}

/** The exit code alone says too little: wrong usage also exits with 2, or silently with 0. */
function readVerdict({ code, signal, stdout, timedOut }: RunResult, timeoutMs: number): Finding[] {
  if (timedOut) throw new Error(`no answer in ${timeoutMs / 1000} s`);
  if (code === null || code > 3) throw new Error(`it ended with ${signal ?? `exit code ${code}`}`);
  const report = parseJson(stdout);
  if (!isJsonObject(report)) throw new Error(`it exited with ${code} and printed no JSON`);
  if (code === 0 && (report.action ?? 'allow') === 'allow') return [];
  const listed = Array.isArray(report.findings) ? report.findings.slice(0, MOST_FINDINGS) : [];
  return (listed.length > 0 ? listed : [{ title: report.summary }]).map(toFinding);
}

function toFinding(item: Json): Finding {
  const { rule_id: id, title } = asObject(item);
  const text = (value: Json | undefined, fallback: string): string =>
    typeof value === 'string' && value !== '' ? oneLine(printable(value), 200) : fallback;
  return { rule: `tirith:${text(id, 'unnamed')}`, reason: `Tirith: ${text(title, 'no reason given')}`, level: 'ask' };
}
