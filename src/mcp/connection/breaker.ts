import type { Clock } from '../../lib/clock.js';
import { PosternError } from '../../lib/errors.js';
import { oneLine } from '../../lib/text.js';
import { detailOf } from './errors.js';

const FAILURES_TO_OPEN = 3;
const OPEN_MS = 30_000;

/** Stops a model from spending its turn on a server that keeps failing. After the pause, one failure reopens it. */
export class Breaker {
  readonly #server: string;
  readonly #clock: Clock;
  #failures = 0;
  #last: { error: Error; at: number; connecting: boolean } | undefined;

  constructor(server: string, clock: Clock) {
    this.#server = server;
    this.#clock = clock;
  }

  throwIfOpen(): void {
    if (this.#last === undefined || this.#failures < FAILURES_TO_OPEN) return;
    const leftMs = this.#last.at + OPEN_MS - this.#clock.now();
    if (leftMs <= 0) return;
    throw new PosternError(
      'breaker_open',
      `${this.#server}: failed ${this.#failures} times in a row, so this call was not sent. ` +
        `Do not retry for ${Math.ceil(leftMs / 1000)} s; use another tool or tell the user. ` +
        `Last failure: ${oneLine(detailOf(this.#server, this.#last.error), 400)}`,
    );
  }

  /** Calls that fail together, of one cause, count once. */
  failed(error: Error, during: 'connect' | 'call'): void {
    const last = this.#last?.error;
    if (last === undefined || (last.cause ?? last) !== (error.cause ?? error)) this.#failures++;
    this.#last = { error, at: this.#clock.now(), connecting: during === 'connect' };
  }

  answered(): void {
    this.#failures = 0;
    this.#last = undefined;
  }

  /** A handshake shows that a server is back, but not that its calls have stopped crashing it. */
  connected(): void {
    if (this.#last?.connecting) this.answered();
  }
}
