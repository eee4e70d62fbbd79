import type { Clock } from '../../lib/clock.js';
import type { Connect, Environment, Fetch, Log } from '../../lib/runtime.js';
import { PlatformError } from '../../types/platform.js';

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
