// The clock that tests can replace, and ways to wait: for a time, for a signal, and longer each time.
export interface Clock {
  /** Milliseconds since the epoch. */
  now(): number;
  /** Runs once after `ms`, and returns the way to call it off. A `background` timer keeps no process alive. */
  after(ms: number, run: () => void, options?: { background?: boolean }): () => void;
}

/** Node fires a longer timer at once. */
const LONGEST_TIMER_MS = 2 ** 31 - 1;

export const systemClock: Clock = {
  now: () => Date.now(),
  after(ms, run, options) {
    const timer = setTimeout(run, Math.min(ms, LONGEST_TIMER_MS));
    if (options?.background) timer.unref();
    return () => clearTimeout(timer);
  },
};

export async function sleep(ms: number, signal?: AbortSignal, clock: Clock = systemClock): Promise<void> {
  let cancel = (): void => {};
  try {
    const elapsed = new Promise<void>((resolve) => {
      cancel = clock.after(ms, resolve);
    });
    await (signal ? abortable(elapsed, signal) : elapsed);
  } finally {
    cancel();
  }
}

/** Stops waiting when the signal fires. The work itself goes on unless it has the signal too. */
export function abortable<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise<T>((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    if (signal.aborted) abort();
    else signal.addEventListener('abort', abort, { once: true });
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

export interface Backoff {
  readonly firstMs: number;
  readonly longestMs?: number;
  /** By how much each wait is longer than the last. Twice, unless given. */
  readonly factor?: number;
  /** The share of a wait that chance may take off, so that those who failed together do not come back together. */
  readonly jitter?: number;
}

/** How long to wait before trying again, after `earlier` such waits. `random` is from 0 to 1. */
export function backoffMs(earlier: number, backoff: Backoff, random: number = Math.random()): number {
  const { firstMs, longestMs = LONGEST_TIMER_MS, factor = 2, jitter = 0 } = backoff;
  return Math.round(Math.min(firstMs * factor ** earlier, longestMs) * (1 - jitter * random));
}
