// What every platform needs to call its API: the token, time limits, failures and file transfers.
import { setMaxListeners } from 'node:events';
import { abortable, type Clock } from '../../lib/clock.js';
import { errorCode, errorMessage } from '../../lib/errors.js';
import type { Connect, Environment, Fetch, Log } from '../../lib/runtime.js';
import { oneLine } from '../../lib/text.js';
import { PlatformError, type PlatformFailure, type RemoteFile } from '../../types/platform.js';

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

export interface PlatformOptions {
  readonly fetch: Fetch;
  readonly connect: Connect;
  readonly clock: Clock;
  readonly log: Log;
}

export function readToken(env: Environment, variable: string, source: string): string {
  const token = env[variable]?.trim().replace(/^Bot\s+/, '') ?? '';
  if (/^[\w.:+=/-]+$/.test(token)) return token;
  const problem = token === '' ? 'is not set' : 'holds a character that no token has';
  throw new PlatformError('fatal', `${variable} ${problem}. Copy it from ${source}.`);
}

/** The address in `variable`, or else `usual`, without a trailing slash. A bare host gets the usual path. */
export function readApiRoot(env: Environment, variable: string, usual: string): string {
  const given = env[variable]?.trim() || usual;
  const url = URL.canParse(given) ? new URL(given) : undefined;
  if (url === undefined || !/^https?:$/.test(url.protocol) || url.search || url.hash) {
    throw new PlatformError('fatal', `${variable} is not an address like ${usual}. Correct it or unset it.`);
  }
  if (url.pathname === '/') url.pathname = new URL(usual).pathname;
  return url.href.replace(/\/+$/, '');
}

export const UNKNOWN_TYPE = 'application/octet-stream';

export function refuseOversize(name: string, bytes: number | undefined, maxBytes: number): void {
  if (bytes === undefined || bytes <= maxBytes) return;
  const limit = maxBytes < MEGABYTE ? `${maxBytes} bytes` : `${Math.floor(maxBytes / MEGABYTE)} MB`;
  throw new PlatformError('refused', `${name} is larger than ${limit}.`);
}

/** A name that cannot break out of the header of a multipart upload. */
export function uploadName(name: string): string {
  return name.replace(/[\p{Cc}\p{Cs}";/\\]/gu, '_').trim() || 'file';
}

/** For a transfer that failed. What is `not_sent` is tried for a day, and holds up its chat meanwhile. */
export function failureOf({ status }: Response): PlatformFailure {
  return status === 408 || status === 429 || status >= 500 ? 'not_sent' : 'refused';
}

/** Reads no more than `maxBytes`, whatever size the platform announced. */
export async function readDownload(response: Response, file: RemoteFile, maxBytes: number): Promise<Uint8Array> {
  if (!response.ok) {
    await response.body?.cancel();
    throw new PlatformError(failureOf(response), `Cannot fetch ${file.name}: HTTP ${response.status}.`);
  }
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    bytes += chunk.length;
    refuseOversize(file.name, bytes, maxBytes);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
