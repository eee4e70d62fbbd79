// Waiting out a database that cannot be reached.
import { type Clock, sleep } from '../lib/clock.js';
import { errorCode } from '../lib/errors.js';

const PAUSE_MS = 250;

export function isAway(error: unknown): boolean {
  return errorCode(error) === 'store_away';
}

/** Repeats `work` while the database is away, until the signal fires. A try that failed may have been committed. */
export async function retryWhileAway<T>(
  work: (isRepeat: boolean) => Promise<T>,
  signal: AbortSignal,
  clock: Clock,
): Promise<T> {
  for (let isRepeat = false; ; isRepeat = true) {
    try {
      return await work(isRepeat);
    } catch (error) {
      if (!isAway(error)) throw error;
      await sleep(PAUSE_MS, signal, clock).catch(() => Promise.reject(error));
    }
  }
}
