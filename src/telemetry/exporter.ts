import { ExportResultCode } from '@opentelemetry/core';
import type { ReadableSpan, SpanExporter } from '@opentelemetry/sdk-trace';
import { type Clock, sleep } from '../lib/clock.js';
import { errorMessage } from '../lib/errors.js';
import type { Net } from '../net/index.js';
import type { Notice } from '../types/events.js';
import type { Collector } from './settings.js';
import { Refusal, sendSpans } from './wires.js';

const RETRY_WAITS_MS = [1_000, 3_000];
const LONGEST_WAIT_MS = 20_000;
const LAST_FLUSH_MS = 1_000;

export interface ExporterOptions {
  readonly net: Net;
  readonly clock: Clock;
  notify(notice: Notice): void;
}

/** Sends through postern's own network layer, so that proxies and private CAs hold for the collector too. */
export class OtlpExporter implements SpanExporter {
  readonly #collector: Collector;
  readonly #options: ExporterOptions;
  readonly #underWay = new Set<Promise<void>>();
  readonly #leaving = new AbortController();
  readonly #outOfTime = new AbortController();
  #isFailing = false;

  constructor(collector: Collector, options: ExporterOptions) {
    this.#collector = collector;
    this.#options = options;
  }

  /** A lost batch is reported here, and not to the SDK, which would only stop short at it when it flushes. */
  export(spans: ReadableSpan[], done: Parameters<SpanExporter['export']>[1]): void {
    const sending = this.#deliver(spans)
      .catch((error: unknown) => this.#report(error))
      .finally(() => {
        this.#underWay.delete(sending);
        done({ code: ExportResultCode.SUCCESS });
      });
    this.#underWay.add(sending);
  }

  async shutdown(): Promise<void> {
    await Promise.all(this.#underWay);
  }

  /** Runs the last flush, in which no retry is waited for and whatever takes too long is dropped. */
  async leave(flush: () => Promise<void>): Promise<void> {
    this.#leaving.abort();
    await flush().finally(this.#options.clock.after(LAST_FLUSH_MS, () => this.#outOfTime.abort(noAnswer())));
  }

  async #deliver(spans: ReadableSpan[]): Promise<void> {
    const { net, clock } = this.#options;
    for (const waitMs of [...RETRY_WAITS_MS, undefined]) {
      const attempt = new AbortController();
      const signal = AbortSignal.any([attempt.signal, this.#outOfTime.signal]);
      const stopTimer = clock.after(this.#collector.timeoutMs, () => attempt.abort(noAnswer()));
      try {
        await sendSpans(spans, this.#collector, net, signal).finally(stopTimer);
        this.#isFailing = false;
        return;
      } catch (error) {
        const { mayPass = true, waitMs: askedMs = 0 } = error instanceof Refusal ? error : {};
        if (waitMs === undefined || !mayPass || askedMs > LONGEST_WAIT_MS || this.#leaving.signal.aborted) throw error;
        await sleep(Math.max(waitMs, askedMs), this.#leaving.signal, clock).catch(() => {});
      }
    }
  }

  /** Once for each outage. */
  #report(error: unknown): void {
    if (this.#isFailing) return;
    this.#isFailing = true;
    const { url, protocol } = this.#collector;
    const text = `Traces did not reach ${url.origin} by ${protocol}, as OTEL_EXPORTER_OTLP_* asks. ${errorMessage(error)}`;
    this.#options.notify({ level: 'warning', text });
  }
}

function noAnswer(): Error {
  return new Error('It did not answer in time.');
}
