import type { IncomingMessage } from 'node:http';
import { pipeline, type Readable } from 'node:stream';
import { PosternError } from '../lib/errors.js';
import { requestFailure } from './failure.js';

type Asked = { url: URL; method: string; signal: AbortSignal | undefined; redirected: boolean };

const WITHOUT_BODY = [204, 205, 304];

export async function toResponse(reply: IncomingMessage, asked: Asked): Promise<Response> {
  const status = reply.statusCode ?? 0;
  if (status < 200 || status > 599) {
    reply.destroy();
    throw new PosternError('bad_reply', `${asked.url.host} answered with the unknown HTTP status ${status}.`);
  }
  const headers = Object.entries(reply.headersDistinct).flatMap(([name, values = []]) =>
    values.map((value): [string, string] => [name, value]),
  );
  const empty = asked.method === 'HEAD' || WITHOUT_BODY.includes(status) || reply.headers['content-length'] === '0';
  if (empty) reply.resume();
  const body = empty ? null : toStream(await decoded(reply), asked);
  const statusText = reply.statusMessage?.replace(/[^\x20-\x7e]/g, '');
  return Object.defineProperties(new Response(body, { status, statusText, headers }), {
    url: { value: asked.url.href },
    redirected: { value: asked.redirected },
  });
}

/** Compression is never asked for, but some servers use it anyway. */
async function decoded(reply: IncomingMessage): Promise<Readable> {
  const encoding = reply.headers['content-encoding']?.toLowerCase() ?? '';
  if (!['gzip', 'x-gzip', 'deflate', 'br'].includes(encoding)) return reply;
  const zlib = await import('node:zlib');
  // A failure destroys the last stream too, which is where the reader sees it.
  return pipeline(reply, encoding === 'br' ? zlib.createBrotliDecompress() : zlib.createUnzip(), () => {});
}

function toStream(source: Readable, { url, signal }: Asked): ReadableStream<Uint8Array> {
  const chunks: AsyncIterator<Uint8Array> = source[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(controller): Promise<void> {
      const next = await chunks.next().catch((cause: unknown) => {
        throw signal?.aborted ? signal.reason : requestFailure(cause, url, true);
      });
      if (next.done) controller.close();
      else controller.enqueue(next.value);
    },
    cancel: () => void source.destroy(),
  });
}
