import { randomBytes, timingSafeEqual } from 'node:crypto';
import { sha256 } from '../../lib/ids.js';

const COOKIE = 'postern_dashboard';

/** A link that works once, and the cookie that it is traded for. Both end with the process. */
export class Entrance {
  /**
   * Where the page lives. A browser gives a cookie to every port of its host, such as a dev server that the agent
   * started, so ours is tied to a path that nobody else knows.
   */
  readonly base = `/${newSecret(12)}/`;
  readonly #ticket = newSecret(32);
  readonly #session = newSecret(32);
  #used = false;

  get link(): string {
    return `/?token=${this.#ticket}`;
  }

  /** The value for Set-Cookie, the first time that the ticket is shown. */
  redeem(ticket: string): string | undefined {
    if (this.#used || !isSame(ticket, this.#ticket)) return undefined;
    this.#used = true;
    return `${COOKIE}=${this.#session}; Path=${this.base}; HttpOnly; SameSite=Strict`;
  }

  admits(cookies = ''): boolean {
    return cookies.split(';').some((cookie) => isSame(cookie.trim(), `${COOKIE}=${this.#session}`));
  }
}

function newSecret(bytes: number): string {
  return randomBytes(bytes).toString('hex');
}

function isSame(given: string, secret: string): boolean {
  return timingSafeEqual(Buffer.from(sha256(given)), Buffer.from(sha256(secret)));
}
