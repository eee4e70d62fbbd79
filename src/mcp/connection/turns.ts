import { abortable } from '../../lib/clock.js';
import { PosternError } from '../../lib/errors.js';

const MAX_WAITING = 1000;

/** Lets a fixed number of calls run at once, and the rest in the order they came. */
export class Turns {
  readonly #server: string;
  readonly #waiting = new Set<() => void>();
  #free: number;

  constructor(server: string, atOnce: number) {
    this.#server = server;
    this.#free = atOnce;
  }

  async run<T>(signal: AbortSignal, work: () => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    if (this.#free > 0) this.#free--;
    else await this.#wait(signal);
    try {
      return await work();
    } finally {
      this.#passOn();
    }
  }

  async #wait(signal: AbortSignal): Promise<void> {
    if (this.#waiting.size >= MAX_WAITING) {
      throw new PosternError('busy', `${this.#server}: ${MAX_WAITING} calls are already waiting. Try again later.`);
    }
    let admit = (): void => {};
    const admitted = new Promise<void>((resolve) => {
      admit = resolve;
    });
    this.#waiting.add(admit);
    await abortable(admitted, signal).catch((reason: unknown) => {
      const stillWaiting = this.#waiting.delete(admit);
      if (!stillWaiting) this.#passOn();
      throw reason;
    });
  }

  #passOn(): void {
    const [next] = this.#waiting;
    if (next === undefined) this.#free++;
    else {
      this.#waiting.delete(next);
      next();
    }
  }
}
