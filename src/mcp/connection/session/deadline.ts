import type { Clock } from '../../../lib/clock.js';

type Limits = { readonly timeoutMs: number; readonly maxTimeoutMs: number };

/** A call's time. Progress renews it up to a cap, and it stands still while a person or a model is being asked. */
export class Deadline {
  readonly #clock: Clock;
  readonly #timeoutMs: number;
  readonly #onExpiry: (limit: 'timeout' | 'max_timeout') => void;
  #quietEnd: number;
  #hardEnd: number;
  #pauses = 0;
  #pausedAt = 0;
  #stopped = false;
  #cancel = (): void => {};

  constructor(clock: Clock, limits: Limits, onExpiry: (limit: 'timeout' | 'max_timeout') => void) {
    this.#clock = clock;
    this.#timeoutMs = limits.timeoutMs;
    this.#onExpiry = onExpiry;
    const now = clock.now();
    this.#quietEnd = now + limits.timeoutMs;
    this.#hardEnd = now + Math.max(limits.timeoutMs, limits.maxTimeoutMs);
    this.#arm();
  }

  renew(): void {
    this.#quietEnd = (this.#pauses > 0 ? this.#pausedAt : this.#clock.now()) + this.#timeoutMs;
    this.#arm();
  }

  /** Returns the way to go on. */
  pause(): () => void {
    if (this.#pauses++ === 0) this.#pausedAt = this.#clock.now();
    this.#cancel();
    return () => {
      if (--this.#pauses > 0) return;
      const pausedMs = this.#clock.now() - this.#pausedAt;
      this.#quietEnd += pausedMs;
      this.#hardEnd += pausedMs;
      this.#arm();
    };
  }

  stop(): void {
    this.#stopped = true;
    this.#cancel();
  }

  #arm(): void {
    this.#cancel();
    if (this.#stopped || this.#pauses > 0) return;
    const limit = this.#hardEnd < this.#quietEnd ? 'max_timeout' : 'timeout';
    const leftMs = Math.min(this.#quietEnd, this.#hardEnd) - this.#clock.now();
    this.#cancel = this.#clock.after(Math.max(0, leftMs), () => this.#onExpiry(limit));
  }
}
