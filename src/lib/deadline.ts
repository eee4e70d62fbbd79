// Time limits on work.
import { abortable, type Clock, systemClock } from './clock.js';

export interface Limit {
  readonly ms: number;
  readonly signal?: AbortSignal;
  readonly clock?: Clock;
  /** The reason that the signal is given at the limit. */
  error?(): Error;
}

/** Runs `work` with a signal that fires at the limit, or with the outer signal. The work has to heed it. */
export async function withinTime<T>(limit: Limit, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const { ms, signal, clock = systemClock } = limit;
  signal?.throwIfAborted();
  const controller = new AbortController();
  const forward = (): void => controller.abort(signal?.reason);
  const cancel = clock.after(ms, () => controller.abort(limit.error?.() ?? noAnswer(ms)));
  signal?.addEventListener('abort', forward);
  try {
    return await work(controller.signal);
  } finally {
    cancel();
    signal?.removeEventListener('abort', forward);
  }
}

/**
 * A signal that fires after `ms`, and keeps no process alive. Use it in place of Node's own timeout signal, which
 * Node 20 collects as garbage once it is inside `AbortSignal.any`, so that it never fires.
 */
export function timeLimit(ms: number): AbortSignal {
  const controller = new AbortController();
  systemClock.after(ms, () => controller.abort(noAnswer(ms)), { background: true });
  return controller.signal;
}

/** The value of `work`, or undefined once `ms` have passed. Rejects when the signal fires. The work goes on. */
export async function within<T>(
  work: Promise<T>,
  ms: number,
  signal?: AbortSignal,
  clock: Clock = systemClock,
): Promise<T | undefined> {
  let cancel = (): void => {};
  const late = new Promise<undefined>((resolve) => {
    cancel = clock.after(ms, () => resolve(undefined));
  });
  try {
    const first = Promise.race([work, late]);
    return await (signal ? abortable(first, signal) : first);
  } finally {
    cancel();
  }
}

/** As `within`, for work whose value and failure are of no interest. */
export async function waitAtMost(ms: number, work: Promise<unknown>): Promise<void> {
  await within(work, ms).catch(() => {});
}

function noAnswer(ms: number): Error {
  return new Error(`no answer within ${ms / 1000} s`);
}
