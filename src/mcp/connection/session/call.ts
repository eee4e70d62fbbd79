import type { ServerSettings } from '../../../config/settings.js';
import type { Clock } from '../../../lib/clock.js';
import { PosternError } from '../../../lib/errors.js';
import type { Relay } from '../../../types/relay.js';
import { seconds } from '../errors.js';
import type { RequestOptions } from '../types.js';
import { Deadline } from './deadline.js';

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
