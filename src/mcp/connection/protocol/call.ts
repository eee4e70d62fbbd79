import type { ServerSettings } from '../../../config/settings.js';
import type { Clock } from '../../../lib/clock.js';
import { PosternError } from '../../../lib/errors.js';
import type { Relay } from '../../../types/clients.js';
import { seconds } from '../errors.js';
import type { RequestOptions } from '../types.js';

type Progress = { progress: number; total?: number; message?: string };

/** One request from start to end, which may take several round trips. */
export class Call<Caller> {
  readonly id: number;
  readonly caller: Caller;
  readonly deadline: Deadline;
  /** Set once the server has turned the call into a task. */
  taskId: string | undefined;
  questions = 0;
  readonly #request: RequestOptions<Caller>;
  readonly #controller = new AbortController();
  readonly #cancel = (): void => this.#controller.abort(this.#request.signal.reason);
  /** What to call off when the call ends. */
  readonly onEnd = new Set<() => void>();

  constructor(
    id: number,
    request: RequestOptions<Caller>,
    { server, clock }: { server: ServerSettings; clock: Clock },
  ) {
    this.id = id;
    this.caller = request.caller;
    this.#request = request;
    this.deadline = new Deadline(clock, server, (limit) => {
      const ms = limit === 'timeout' ? server.timeoutMs : Math.max(server.timeoutMs, server.maxTimeoutMs);
      const advice = `It was cancelled, but may have had an effect. To allow longer, raise ${limit}.`;
      this.#controller.abort(
        new PosternError('timeout', `${server.name}: the call timed out after ${seconds(ms)}. ${advice}`),
      );
    });
    request.signal.addEventListener('abort', this.#cancel);
  }

  /** Fires when the caller gives up, time runs out or the session ends. */
  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  get relay(): Relay | undefined {
    return this.#request.relay;
  }

  progress({ progress, total, message }: Progress): void {
    this.deadline.renew();
    this.#request.onProgress?.({
      progress,
      ...(total !== undefined && { total }),
      ...(message !== undefined && { message }),
    });
  }

  abort(reason: unknown): void {
    this.#controller.abort(reason);
  }

  end(): void {
    this.deadline.stop();
    this.#request.signal.removeEventListener('abort', this.#cancel);
    for (const callOff of this.onEnd) callOff();
  }
}

type Limits = { readonly timeoutMs: number; readonly maxTimeoutMs: number };

/** A call's time. Progress renews it up to a cap, and it stands still while a person or a model is being asked. */
class Deadline {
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
