import { PassThrough, type Readable } from 'node:stream';
import { within } from '../../lib/deadline.js';
import { PosternError } from '../../lib/errors.js';
import { newId } from '../../lib/ids.js';
import { oneLine, printable } from '../../lib/text.js';
import { CHILD_MARKER, type Child, type Exit, type SpawnRequest } from '../../types/executor.js';
import { shellVariables } from '../env.js';
import { forward, readMarks } from './marks.js';
import { DEFINE_NEWLINE, quote, quoteAll } from './quote.js';

/**
 * All that a back end ever has to start. The folder, the variables and the program follow as the first line of its
 * input, so none of them is in an argument list, and none can change how the program that confines it runs.
 */
const BOOT = ['sh', '-c', 'IFS= read -r postern_line && eval "$postern_line"'] as const;

/** A way to start a program on the far side of something: a sandbox's wall, a container engine, a connection. */
export interface Carrier {
  /** For messages, such as "The ssh back end". */
  readonly title: string;
  start(argv: readonly string[]): Promise<Child>;
  /** What to try when it fails in these words. */
  advise?(words: string): string | undefined;
}

export interface LaunchOptions {
  /** For carriers that, like `ssh`, stay until the last descendant has closed its output. */
  readonly reportExit?: boolean;
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

const START_LIMIT_MS = 60_000;
const LAST_WORDS_MS = 1000;

/** Resolves once the program has been found over there. Stopping the child stops the carrier's end of it. */
export async function launch(carrier: Carrier, request: SpawnRequest, options: LaunchOptions = {}): Promise<Child> {
  const mark = newId();
  const line = firstLine(request, mark, options.reportExit);
  const child = await carrier.start(BOOT);
  // Piped at once, because Node drops the output of a child that exits while nobody is reading.
  const { output, greeting, exitCode } = readMarks(child.stdout, mark);
  const stderr = forward(child.stderr, new PassThrough());
  child.stdin.write(line);
  try {
    const { timeoutMs = START_LIMIT_MS, signal } = options;
    const answer = await within(greeting, timeoutMs, signal);
    if (answer === undefined) throw failure(carrier, `no answer in ${timeoutMs / 1000} s`);
    if (answer === 'ready') {
      const exited = Promise.race([child.exited, exitCode.then((code): Exit => ({ code, signal: null }))]);
      return { ...child, stdout: output, stderr, exited };
    }
    if (answer === 'no-program') {
      throw new PosternError('program_missing', `${carrier.title} has no program "${request.command}".`);
    }
    if (answer === 'no-folder') {
      throw new PosternError('folder_missing', `${carrier.title} has no folder ${request.cwd} to work in.`);
    }
    throw failure(carrier, await lastWords(stderr));
  } catch (error) {
    await child.stop(0);
    throw error;
  }
}

export function failure(carrier: Omit<Carrier, 'start'>, words: string): PosternError {
  const cause = oneLine(printable(words.slice(-600)), 600).replace(/\.$/, '') || 'it ended without a word';
  const advice = carrier.advise?.(words) ?? 'See docs/sandboxes.md for what it needs.';
  return new PosternError('backend_unavailable', `${carrier.title} failed, so nothing was run: ${cause}. ${advice}`);
}

function firstLine({ command, args, env, cwd }: SpawnRequest, mark: string, reportExit = false): string {
  const settable = shellVariables(env);
  const odd = Object.keys(env).find((name) => !(name in settable));
  if (odd !== undefined) {
    throw new PosternError('spawn_failed', `Cannot start ${command}: a sandbox cannot set a variable named "${odd}".`);
  }
  const variables = Object.entries({ ...env, [CHILD_MARKER]: '1' }).map(([name, value]) => `${name}=${value}`);
  const reporter = reportExit ? ['/bin/sh', '-c', `"$@"; printf '\\000${mark}%03d' $?`, 'sh'] : [];
  const line = [
    DEFINE_NEWLINE,
    `command export ${quoteAll(variables)} 2>/dev/null`,
    `cd ${quote(cwd)} 2>/dev/null || { echo ${mark} no-folder; exit 1; }`,
    'unset OLDPWD',
    `command -v ${quote(command)} >/dev/null || { echo ${mark} no-program; exit 1; }`,
    `echo ${mark} ready`,
    `exec ${quoteAll([...reporter, command, ...args])}\n`,
  ].join('; ');
  if (!line.includes('\0')) return line;
  throw new PosternError('spawn_failed', `Cannot start ${command}: an argument or a variable holds a NUL character.`);
}

async function lastWords(stderr: Readable): Promise<string> {
  let words = '';
  stderr.setEncoding('utf8').on('data', (text: string) => {
    words = (words + text).slice(-4000);
  });
  await within(new Promise((resolve) => stderr.once('close', resolve)), LAST_WORDS_MS);
  return words;
}
