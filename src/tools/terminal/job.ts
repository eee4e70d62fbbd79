// A running command, and the list of those in the background.
import { constants } from 'node:os';
import type { Writable } from 'node:stream';
import { within } from '../../lib/deadline.js';
import { errorCode, PosternError } from '../../lib/errors.js';
import { isNative } from '../../sandbox/native/types.js';
import { drained } from '../../sandbox/run.js';
import type { Child, Exit, SpawnRequest } from '../../types/executor.js';
import type { ExecutorContext } from '../context.js';
import { createTranscript, type Transcript } from './output.js';

export interface JobRequest {
  readonly command: string;
  readonly cwd: string;
  readonly env: Readonly<Record<string, string>>;
  readonly pty: boolean;
  /** Without it the command reads an empty input. */
  readonly takesInput: boolean;
  onOutput?(text: string): void;
}

export interface Job extends Pick<JobRequest, 'command' | 'cwd' | 'pty'> {
  readonly pid: number;
  readonly startedMs: number;
  readonly input: Writable;
  readonly output: Transcript;
  /** Resolves to the exit code once the output is in. */
  readonly ended: Promise<number>;
  exitCode(): number | undefined;
  blocked: Started['blocked'];
  stop(): Promise<void>;
}

const GRACE_MS = 1000;
const DRAIN_MS = 1000;

/**
 * Joins the two outputs in their true order, in a real pipe: Node gives children sockets, on which a write to
 * /dev/stderr fails. `cat` outlasts a TERM, so that a command can still print while it tidies up.
 */
const THROUGH_PIPE = 'exec > >(trap "" TERM; exec cat) 2>/dev/null';
/** A sandbox kills all that is in it when the shell exits, so there the shell first gives `cat` a second to finish. */
const EXIT_AFTER_CAT = `code=$?; exec >&-
for _ in {1..200}; do kill -0 $! || break; sleep 0.005; done; exit $code`;
const RUN = '"$BASH" --norc -c "$1" bash 2>&1';
/** script(1) lends a terminal. Linux's takes a command line, and BSD's takes words and refuses a socket. */
const RUN_IN_PTY = `type script >/dev/null 2>&1 || { echo "pty needs the program script. Install it, or leave pty out."; exit 127; }
if script -V >/dev/null 2>&1; then SHELL=$BASH script -qefc "$1" /dev/null 2>&1; else script -q /dev/null ${RUN} < <(cat); fi`;

/** `blocked` says in sentences what the sandbox has refused it so far. */
export type Started = Child & { blocked(): readonly string[] };

/** Starts a program of the model's. `shown` stands for it in the questions that its connections raise. */
export async function startProgram(request: SpawnRequest, shown: string, context: ExecutorContext): Promise<Started> {
  const { executor, sandbox, hosts } = context;
  if (!sandbox) return { ...(await executor.spawn(request)), blocked: () => [] };
  const refusals = hosts?.expect(request, shown, context) ?? [];
  const child = await sandbox.spawn(request);
  return { ...child, blocked: () => [...child.blocked().map(({ message }) => message), ...refusals] };
}

export async function startJob(context: ExecutorContext, request: JobRequest): Promise<Job> {
  const child = await startShell(context, request);
  if (!request.takesInput) child.stdin.end();
  const output = createTranscript();
  for (const pipe of [child.stdout, child.stderr]) {
    pipe.setEncoding('utf8').on('data', (text: string) => {
      output.add(text);
      request.onOutput?.(text);
    });
  }
  let exitCode: number | undefined;
  const ended = child.exited.then(async (exit) => {
    await drained(child, DRAIN_MS);
    exitCode = asShellDoes(exit);
    return exitCode;
  });
  const { command, cwd, pty } = request;
  return {
    command,
    cwd,
    pty,
    pid: child.pid,
    startedMs: Date.now(),
    input: child.stdin,
    output,
    ended,
    exitCode: () => exitCode,
    blocked: child.blocked,
    async stop() {
      await child.stop(GRACE_MS);
      await within(ended, 2 * DRAIN_MS);
    },
  };
}

async function startShell(
  context: ExecutorContext,
  { command, cwd, env, pty, takesInput }: JobRequest,
): Promise<Started> {
  const { executor } = context;
  const script = `${THROUGH_PIPE}${takesInput ? '' : ' </dev/null'}\n${pty ? RUN_IN_PTY : RUN}\n${executor.confined && !isNative(executor) ? EXIT_AFTER_CAT : 'exit'}`;
  try {
    // Without --norc, bash takes a socket for a remote login and reads ~/.bashrc, which may export secrets.
    return await startProgram(
      { command: 'bash', args: ['--norc', '-c', script, 'bash', command], env, cwd },
      command,
      context,
    );
  } catch (error) {
    if (errorCode(error) !== 'program_missing') throw error;
    if (pty) throw new PosternError('program_missing', 'pty needs bash. Install it, or leave pty out.');
    return startProgram(
      { command: 'sh', args: ['-c', 'exec sh -c "$1" 2>&1', 'sh', command], env, cwd },
      command,
      context,
    );
  }
}

function asShellDoes({ code, signal }: Exit): number {
  return code ?? 128 + (Object.entries(constants.signals).find(([name]) => name === signal)?.[1] ?? 0);
}

/** A background command. */
export interface Session {
  readonly id: string;
  readonly conversationId: string;
  readonly job: Job;
  /** Whether its end is still to be reported. */
  notify: boolean;
  /** How much of the output the model has had. */
  seen: number;
  /** Input since the last line break, which the next input continues. */
  typed: string;
}

export interface Sessions {
  /** Throws where no more may start. */
  requireRoom(): void;
  add(session: Session): void;
  /** One conversation never reaches another's. */
  of(conversationId: string): Session[];
  close(): Promise<void>;
}

const MAX_RUNNING = 32;
const MAX_KEPT = 64;

export function createSessions(): Sessions {
  const sessions: Session[] = [];
  return {
    requireRoom() {
      if (sessions.filter(({ job }) => job.exitCode() === undefined).length < MAX_RUNNING) return;
      throw new PosternError('too_many', `${MAX_RUNNING} background commands are running. Kill one with process.`);
    },
    add(session) {
      const oldestEnded = sessions.findIndex(({ job }) => job.exitCode() !== undefined);
      if (sessions.length >= MAX_KEPT && oldestEnded >= 0) sessions.splice(oldestEnded, 1);
      sessions.push(session);
    },
    of: (conversationId) => sessions.filter((session) => session.conversationId === conversationId),
    async close() {
      await Promise.all(sessions.splice(0).map(({ job }) => job.stop()));
    },
  };
}
