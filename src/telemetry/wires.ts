import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { connect, type IncomingHttpHeaders } from 'node:http2';
import { gzipSync } from 'node:zlib';
import { JsonTraceSerializer, ProtobufTraceSerializer } from '@opentelemetry/otlp-transformer';
import type { ReadableSpan } from '@opentelemetry/sdk-trace';
import { abortable } from '../lib/clock.js';
import type { Net } from '../net/index.js';
import { retryAfterMs } from '../net/retry-after.js';
import type { Collector } from './settings.js';

const GRPC_METHOD = '/opentelemetry.proto.collector.trace.v1.TraceService/Export';
/** The answers after which OTLP lets a batch be sent again. */
const PASSING_HTTP = [429, 502, 503, 504];
const PASSING_GRPC = [1, 4, 10, 11, 14, 15];

/** A collector's no. `waitMs` is the pause that it asks for. */
export class Refusal extends Error {
  readonly mayPass: boolean;
  readonly waitMs: number | undefined;

  constructor(answer: string, mayPass: boolean, waitMs?: number) {
    super(`It answered with ${answer}.`);
    this.mayPass = mayPass;
    this.waitMs = waitMs;
  }
}

/** Sends one batch, once. */
export async function sendSpans(
  spans: ReadableSpan[],
  collector: Collector,
  net: Net,
  signal: AbortSignal,
): Promise<void> {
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
