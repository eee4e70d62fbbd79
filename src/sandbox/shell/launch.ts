// Starts a program through `sh` in a sandbox, a container or another machine.
import { PassThrough, type Readable, Transform } from 'node:stream';
import { within } from '../../lib/deadline.js';
import { PosternError } from '../../lib/errors.js';
import { newId } from '../../lib/ids.js';
import { oneLine, printable } from '../../lib/text.js';
import { CHILD_MARKER, type Child, type Exit, type SpawnRequest } from '../../types/executor.js';
import { shellVariables } from '../env.js';
import { DEFINE_NEWLINE, quote, quoteAll } from './quote.js';

/**
 * All that a back end ever has to start. The folder, the variables and the program follow as the first line of its
 * input, so none of them is in an argument list, and none can change how the program that confines it runs.
 */
const BOOT = ['sh', '-c', 'IFS= read -r postern_line && eval "$postern_line"'] as const;

/** A way to start a program on the far side of something: a sandbox's wall, a container engine, a connection. */
export interface Launcher {
  /** For messages, such as "The ssh back end". */
  readonly title: string;
  start(argv: readonly string[]): Promise<Child>;
  /** What to try when it fails in these words. */
  advise?(words: string): string | undefined;
}

export interface LaunchOptions {
  /** For launchers that, like `ssh`, stay until the last descendant has closed its output. */
  readonly reportExit?: boolean;
  readonly timeoutMs?: number;
  readonly signal?: AbortSignal;
}

const START_LIMIT_MS = 60_000;
const LAST_WORDS_MS = 1000;

/** Resolves once the program has been found over there. Stopping the child stops the launcher's end of it. */
export async function launch(launcher: Launcher, request: SpawnRequest, options: LaunchOptions = {}): Promise<Child> {
  const mark = newId();
  const line = firstLine(request, mark, options.reportExit);
  const child = await launcher.start(BOOT);
  // Piped at once, because Node drops the output of a child that exits while nobody is reading.
  const { output, greeting, exitCode } = readMarks(child.stdout, mark);
  const stderr = forward(child.stderr, new PassThrough());
  child.stdin.write(line);
  try {
    const { timeoutMs = START_LIMIT_MS, signal } = options;
    const answer = await within(greeting, timeoutMs, signal);
    if (answer === undefined) throw failure(launcher, `no answer in ${timeoutMs / 1000} s`);
    if (answer === 'ready') {
      const exited = Promise.race([child.exited, exitCode.then((code): Exit => ({ code, signal: null }))]);
      return { ...child, stdout: output, stderr, exited };
    }
    if (answer === 'no-program') {
      throw new PosternError('program_missing', `${launcher.title} has no program "${request.command}".`);
    }
    if (answer === 'no-folder') {
      throw new PosternError('folder_missing', `${launcher.title} has no folder ${request.cwd} to work in.`);
    }
    throw failure(launcher, await lastWords(stderr));
  } catch (error) {
    await child.stop(0);
    throw error;
  }
}

export function failure(launcher: Omit<Launcher, 'start'>, words: string): PosternError {
  const cause = oneLine(printable(words.slice(-600)), 600).replace(/\.$/, '') || 'it ended without a word';
  const advice = launcher.advise?.(words) ?? 'See docs/sandboxes.md for what it needs.';
  return new PosternError('backend_unavailable', `${launcher.title} failed, so nothing was run: ${cause}. ${advice}`);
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

/** A program's output, without what the shell around it has added. */
export interface Marked {
  readonly output: Readable;
  /** The word of the line `MARK WORD`, or '' if the output ends first. What a login script prints before it is dropped. */
  readonly greeting: Promise<string>;
  /** From a NUL, the mark and three digits. Never resolves where the shell sends none. */
  readonly exitCode: Promise<number>;
}

const CODE_DIGITS = 3;
const GREETING_ROOM = 200;

export function readMarks(source: Readable, mark: string): Marked {
  const [greeting, exitCode] = [deferred<string>(), deferred<number>()];
  const farewell = Buffer.from(`\0${mark}`);
  let greeted = false;
  let held: Buffer = Buffer.alloc(0);

  const output = new Transform({
    transform(chunk: Buffer, _encoding, done) {
      let bytes = held.length > 0 ? Buffer.concat([held, chunk]) : chunk;
      if (!greeted) {
        const found = new RegExp(`${mark} (\\S+)\\n`).exec(bytes.toString('latin1'));
        held = bytes.subarray(-GREETING_ROOM);
        if (!found) return done();
        greeted = true;
        greeting.resolve(found[1] ?? '');
        bytes = bytes.subarray(found.index + found[0].length);
      }
      const start = startOf(farewell, bytes);
      const end = start + farewell.length + CODE_DIGITS;
      held = end > bytes.length ? bytes.subarray(start) : Buffer.alloc(0);
      this.push(bytes.subarray(0, start));
      if (end <= bytes.length) exitCode.resolve(Number(bytes.toString('latin1', end - CODE_DIGITS, end)));
      done(null, bytes.subarray(end));
    },
    flush(done) {
      greeting.resolve('');
      done(null, greeted ? held : undefined);
    },
  });
  return { output: forward(source, output), greeting: greeting.promise, exitCode: exitCode.promise };
}

/** Pipes so that the end of either stream, however it comes, is the end of the other. */
function forward(source: Readable, target: Transform): Readable {
  source.once('close', () => target.end());
  target.once('close', () => source.destroy());
  return source.pipe(target, { end: false });
}

/** Where `needle` starts, or a first part of it that reaches the end of `bytes`; else their length. */
function startOf(needle: Buffer, bytes: Buffer): number {
  const whole = bytes.indexOf(needle);
  if (whole >= 0) return whole;
  const last = bytes.lastIndexOf(0);
  return last >= 0 && needle.subarray(0, bytes.length - last).equals(bytes.subarray(last)) ? last : bytes.length;
}

function deferred<T>(): { promise: Promise<T>; resolve(value: T): void } {
  let resolve = (_value: T): void => {};
  const promise = new Promise<T>((settle) => {
    resolve = settle;
  });
  return { promise, resolve };
}
