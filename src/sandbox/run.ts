// Runs a program to its end, within limits of time and output.
import type { Readable } from 'node:stream';
import { within } from '../lib/deadline.js';
import type { Child, Executor, Exit, SpawnRequest } from '../types/executor.js';

export interface RunOptions {
  readonly timeoutMs: number;
  /** Ends the program; the call then rejects with the signal's reason. */
  readonly signal?: AbortSignal;
  readonly input?: string | Uint8Array;
  /** For each of stdout and stderr. What comes after is read and dropped. */
  readonly maxBytes?: number;
}

export type RunResult = Exit & { stdout: string; stderr: string; timedOut: boolean };

const MAX_BYTES = 1 << 20;
const GRACE_MS = 500;
const DRAIN_MS = 100;

/** Runs a program to its end and collects its output. Nothing that it started is left running. */
export async function runProgram(
  executor: Pick<Executor, 'spawn'>,
  request: SpawnRequest,
  options: RunOptions,
): Promise<RunResult> {
  const { signal, maxBytes = MAX_BYTES } = options;
  signal?.throwIfAborted();
  const child = await executor.spawn(request);
  const stdout = collect(child.stdout, maxBytes);
  const stderr = collect(child.stderr, maxBytes);
  child.stdin.end(options.input);
  let exit: Exit | undefined;
  try {
    exit = await within(child.exited, options.timeoutMs, signal);
    if (exit) await drained(child);
  } finally {
    await child.stop(GRACE_MS);
  }
  const ending = exit ?? (await within(child.exited, GRACE_MS)) ?? { code: null, signal: null };
  return { ...ending, stdout: stdout(), stderr: stderr(), timedOut: !exit };
}

/** After an exit, waits for the output that is still in the pipes, but not for a descendant that holds them open. */
export async function drained(child: Child, waitMs = DRAIN_MS): Promise<void> {
  const open = [child.stdout, child.stderr].filter((pipe) => !pipe.closed);
  await within(Promise.all(open.map((pipe) => new Promise((resolve) => pipe.once('close', resolve)))), waitMs);
  // On a busy machine the timer can fire before the pipes have had their turn.
  await new Promise((resolve) => setImmediate(resolve));
}

function collect(pipe: Readable, maxBytes: number): () => string {
  const chunks: Buffer[] = [];
  let room = maxBytes;
  pipe.on('data', (chunk: Buffer) => {
    if (room > 0) chunks.push(chunk.subarray(0, room));
    room -= chunk.length;
  });
  return () => Buffer.concat(chunks).toString();
}
