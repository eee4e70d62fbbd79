import { setMaxListeners } from 'node:events';
import { abortable } from '../../lib/clock.js';
import { errorCode, errorMessage } from '../../lib/errors.js';
import type { Log } from '../../lib/runtime.js';
import { oneLine } from '../../lib/text.js';
import { PlatformError } from '../../types/platform.js';

export const REQUEST_TIMEOUT_MS = 30_000;
export const TRANSFER_TIMEOUT_MS = 300_000;
/** A message waits this long for a name. Slack wants its acknowledgement within three seconds. */
export const LOOKUP_TIMEOUT_MS = 1500;
/** For a 429 that does not say how long to wait. */
export const DEFAULT_WAIT_MS = 1000;
export const MEGABYTE = 1024 * 1024;

const NEVER_LEFT = ['unreachable', 'tls_untrusted', 'tls_refused', 'bad_proxy'];

/** Makes one attempt. It fails with a PlatformError that holds no token, or with the signal's reason. */
export type Attempt = <T>(
  signal: AbortSignal,
  work: (signal: AbortSignal) => Promise<T>,
  timeoutMs?: number,
) => Promise<T>;

export function createAttempt(tokens: readonly string[], classify: (error: unknown) => PlatformError): Attempt {
  return async (signal, work, timeoutMs = REQUEST_TIMEOUT_MS) => {
    signal.throwIfAborted();
    // AbortSignal.any would leak here: on Node 20 a long-lived signal keeps all that were derived from it.
    const own = new AbortController();
    const stop = (): void => own.abort(signal.reason);
    const late = (): void => own.abort(new PlatformError('in_doubt', `No answer came within ${timeoutMs / 1000} s.`));
    const timer = setTimeout(late, timeoutMs);
    setMaxListeners(0, signal);
    signal.addEventListener('abort', stop);
    try {
      return await abortable(work(own.signal), own.signal);
    } catch (error) {
      signal.throwIfAborted();
      const { failure, message, waitMs } = error instanceof PlatformError ? error : classify(error);
      // The cause is left behind, since the libraries' errors carry addresses and headers.
      const masked = tokens.reduce((text, token) => text.replaceAll(token, '[token]'), message);
      throw new PlatformError(failure, oneLine(masked, 400), { waitMs });
    } finally {
      clearTimeout(timer);
      signal.removeEventListener('abort', stop);
    }
  };
}

/** For a request that got no usable answer. Only one that never left is known not to have been carried out. */
export function transportFailure(error: unknown): PlatformError {
  if (error instanceof PlatformError) return error;
  if (error instanceof SyntaxError)
    return new PlatformError('in_doubt', 'The answer was not JSON, as from a proxy or during an outage.');
  return new PlatformError(NEVER_LEFT.includes(errorCode(error) ?? '') ? 'not_sent' : 'in_doubt', errorMessage(error));
}

/** For calls that the bot can do without. */
export async function optional<T>(log: Log, what: string, work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    log('debug', `${what} failed: ${errorMessage(error)}`);
    return undefined;
  }
}
