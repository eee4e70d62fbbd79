// Sends spans to a collector, in each of the OTLP protocols.
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { connect, type IncomingHttpHeaders } from 'node:http2';
import { gzipSync } from 'node:zlib';
import { ExportResultCode } from '@opentelemetry/core';
import { JsonTraceSerializer, ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import type { ReadableSpan, SpanExporter } from '@opentelemetry/sdk-trace';
import { abortable, type Clock, sleep } from '../lib/clock.js';
import { errorMessage } from '../lib/errors.js';
import type { Net } from '../net/index.js';
import { retryAfterMs } from '../net/retry-after.js';
import type { Notice } from '../types/events.js';
import type { Collector } from './settings.js';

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

const GRPC_METHOD = '/opentelemetry.proto.collector.trace.v1.TraceService/Export';
/** The answers after which OTLP lets a batch be sent again. */
const PASSING_HTTP = [429, 502, 503, 504];
const PASSING_GRPC = [1, 4, 10, 11, 14, 15];

/** A collector's no. `waitMs` is the pause that it asks for. */
class Refusal extends Error {
  readonly mayPass: boolean;
  readonly waitMs: number | undefined;

  constructor(answer: string, mayPass: boolean, waitMs?: number) {
    super(`It answered with ${answer}.`);
    this.mayPass = mayPass;
    this.waitMs = waitMs;
  }
}

/** Sends one batch, once. */
async function sendSpans(spans: ReadableSpan[], collector: Collector, net: Net, signal: AbortSignal): Promise<void> {
  const { protocol, url, gzip } = collector;
  const isJson = protocol === 'http/json';
  const plain = (isJson ? JsonTraceSerializer : ProtobufTraceSerializer).serializeRequest(spans) ?? new Uint8Array();
  const body = Buffer.from(gzip ? gzipSync(plain) : plain);
  if (protocol === 'grpc') return sendByGrpc(body, collector, signal);

  const headers = {
    ...collector.headers,
    'content-type': isJson ? 'application/json' : 'application/x-protobuf',
    ...(gzip && { 'content-encoding': 'gzip' }),
  };
  const fetch = await net.withTls('The collector', collector.tls);
  const response = await fetch(url, { method: 'POST', headers, body, signal, redirect: 'error' });
  await response.body?.cancel();
  if (response.ok) return;
  const waitMs = retryAfterMs(response.headers, Date.now());
  throw new Refusal(`HTTP ${response.status}`, PASSING_HTTP.includes(response.status), waitMs);
}

/** One unary call is a length-prefixed message over HTTP/2, which does not warrant bundling a gRPC library. */
async function sendByGrpc(message: Buffer, { url, headers, gzip, tls }: Collector, signal: AbortSignal): Promise<void> {
  const [ca, cert, key] = await Promise.all(
    [tls.verify, tls.certFile, tls.keyFile].map((file) => (typeof file === 'string' ? readFile(file) : undefined)),
  );
  const prefix = Buffer.from([gzip ? 1 : 0, 0, 0, 0, 0]);
  prefix.writeUInt32BE(message.length, 1);
  // A session's failure is its stream's too, and is reported from there.
  const session = connect(url.origin, { ca, cert, key }).on('error', () => {});
  try {
    const stream = session.request({
      ...headers,
      ':method': 'POST',
      ':path': GRPC_METHOD,
      'content-type': 'application/grpc',
      te: 'trailers',
      ...(gzip && { 'grpc-encoding': 'gzip' }),
    });
    let status = Number.NaN;
    const note = (fields: IncomingHttpHeaders): void => {
      status = Number(fields['grpc-status'] ?? status);
    };
    stream
      .on('response', note)
      .on('trailers', note)
      .resume()
      .end(Buffer.concat([prefix, message]));
    await abortable(once(stream, 'close'), signal);
    if (status !== 0)
      throw new Refusal(Number.isNaN(status) ? 'no gRPC' : `gRPC status ${status}`, PASSING_GRPC.includes(status));
  } finally {
    session.destroy();
  }
}
