import { abortable } from '../../../lib/clock.js';
import { newId } from '../../../lib/ids.js';
import { isJsonObject, type JsonObject } from '../../../lib/json.js';
import type { Exchange } from '../service.js';

type Reports = Pick<Exchange, 'progress' | 'log'>;
type Question = { request: JsonObject; answer(response: JsonObject): void };

export type Round = { result: JsonObject } | { inputRequests: JsonObject };

/**
 * One piece of work in the stateless revision, where a server asks by ending the request and the client sends it again
 * with the answers. The work goes on waiting in between, so that nothing is judged or run twice.
 */
export class Rounds {
  readonly #stop = new AbortController();
  readonly #open = new Map<string, Question>();
  /** Answers that came with the first request, before anything was asked. */
  readonly #early: Map<string, unknown>;
  readonly #work: Promise<Round>;
  #reports: Reports | undefined;
  #onQuestion = (): void => {};

  constructor(
    first: { capabilities: JsonObject; responses: JsonObject },
    work: (exchange: Exchange) => Promise<JsonObject>,
  ) {
    this.#early = new Map(Object.entries(first.responses));
    const exchange: Exchange = {
      signal: this.#stop.signal,
      capabilities: first.capabilities,
      progress: (update) => this.#reports?.progress(update),
      log: (message) => this.#reports?.log(message),
      ask: (method, params, signal, key) => this.#ask({ method, params }, signal, key),
    };
    this.#work = Promise.resolve(exchange)
      .then(work)
      .then((result) => ({ result }));
    // It may fail while no request is there to hear of it.
    this.#work.catch(() => {});
  }

  /** Hands over answers, and waits for the result or for more questions. An answer that is missing is asked for again. */
  async next(responses: JsonObject, reports: Reports, signal: AbortSignal): Promise<Round> {
    this.#reports = reports;
    for (const [key, response] of Object.entries(responses)) {
      if (!isJsonObject(response)) continue;
      this.#open.get(key)?.answer(response);
      this.#open.delete(key);
    }
    const asking = new Promise<Round>((resolve) => {
      // Questions that are put together go out together.
      this.#onQuestion = () =>
        void setImmediate(() => {
          const open = [...this.#open].map(([key, { request }]) => [key, request]);
          if (open.length > 0) resolve({ inputRequests: Object.fromEntries(open) });
        });
    });
    if (this.#open.size > 0) this.#onQuestion();
    try {
      return await abortable(Promise.race([this.#work, asking]), signal);
    } catch (error) {
      this.stop();
      throw error;
    } finally {
      this.#reports = undefined;
    }
  }

  stop(): void {
    this.#stop.abort();
  }

  async #ask(request: JsonObject, signal: AbortSignal, wanted: string | undefined): Promise<JsonObject> {
    const key = wanted === undefined || this.#open.has(wanted) ? newId() : wanted;
    const early = this.#early.get(key);
    this.#early.delete(key);
    if (isJsonObject(early)) return early;
    const answered = new Promise<JsonObject>((answer) => this.#open.set(key, { request, answer }));
    this.#onQuestion();
    try {
      return await abortable(answered, AbortSignal.any([signal, this.#stop.signal]));
    } finally {
      this.#open.delete(key);
    }
  }
}
