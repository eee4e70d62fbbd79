// Runs the program of a `${cmd:...}` reference, which prints a secret.
import { PosternError } from '../lib/errors.js';
import type { Environment, Redactor } from '../lib/runtime.js';
import { oneLine, printable } from '../lib/text.js';
import { ownerEnvironment } from '../sandbox/env.js';
import { runProgram } from '../sandbox/run.js';
import type { Executor } from '../types/executor.js';

/** Long enough to unlock a password store by hand. */
const TIMEOUT_MS = 60_000;
const MAX_BYTES = 64 * 1024;

export interface SecretCommandOptions {
  readonly executor: Executor;
  readonly env: Environment;
  readonly cwd: string;
  readonly redactor: Redactor;
}

/** Runs `${cmd:...}`, without a shell. Those who ask at the same time share one run, and so one prompt to unlock. */
export function createSecretCommands(options: SecretCommandOptions): (argv: readonly string[]) => Promise<string> {
  const running = new Map<string, Promise<string>>();
  return (argv) => {
    const key = JSON.stringify(argv);
    const run = running.get(key) ?? fetchSecret(argv, options).finally(() => running.delete(key));
    running.set(key, run);
    return run;
  };
}

async function fetchSecret(argv: readonly string[], options: SecretCommandOptions): Promise<string> {
  const { executor, env, cwd, redactor } = options;
  const [command, ...args] = argv;
  if (!command) throw new PosternError('secret_command', '${cmd:...} names no program. Write ${cmd:pass show NAME}.');
  const result = await runProgram(
    executor,
    { command, args, cwd, env: ownerEnvironment(env) },
    { timeoutMs: TIMEOUT_MS, maxBytes: MAX_BYTES * 2, input: '' },
  );
  const secret = result.stdout.trim();
  const failure = (what: string): PosternError => {
    const stderr = secret ? result.stderr.replaceAll(secret, '[REDACTED]') : result.stderr;
    const said = oneLine(redactor.redact(printable(stderr)), 300);
    const cause = `The secret command ${command} ${what}${said ? ` (${said})` : ''}`;
    return new PosternError('secret_command', `${cause}. Check that it prints the secret when you run it yourself.`);
  };
  if (result.timedOut) throw failure(`did not finish in ${TIMEOUT_MS / 1000} s`);
  if (Buffer.byteLength(secret) > MAX_BYTES) throw failure(`printed more than ${MAX_BYTES / 1024} KiB`);
  if (result.code !== 0) throw failure(`ended with ${result.signal ?? `exit code ${result.code}`}`);
  if (!secret) throw failure('printed nothing');
  redactor.add(secret);
  return secret;
}
