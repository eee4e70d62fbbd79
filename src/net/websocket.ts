import { WebSocket } from 'ws';
import { PosternError } from '../lib/errors.js';
import { isJsonObject, type JsonObject, parseJson } from '../lib/json.js';
import type { Connect } from '../lib/runtime.js';
import { oneLine, printable } from '../lib/text.js';

const MAX_MESSAGE_BYTES = 32 * 2 ** 20;

export interface Exchange {
  readonly headers?: Record<string, string>;
  /** Gets each JSON object that arrives. If it throws, the exchange ends with that error. */
  receive(message: JsonObject, send: (message: JsonObject) => void): void;
}

/**
 * Holds a WebSocket on which the other side speaks first, and resolves to the code with which it was closed.
 * The signal drops it without a closing frame.
 */
export async function holdWebSocket(
  url: URL,
  { headers, receive }: Exchange,
  connect: Connect,
  outer: AbortSignal,
): Promise<number> {
  const over = new AbortController();
  const signal = AbortSignal.any([outer, over.signal]);
  const connection = await connect(url, signal);
  return new Promise<number>((resolve, reject) => {
    signal.throwIfAborted();
    signal.addEventListener('abort', () => reject(signal.reason), { once: true });
    const socket = new WebSocket(url, { headers, createConnection: () => connection, maxPayload: MAX_MESSAGE_BYTES });
    const send = (message: JsonObject): void => socket.send(JSON.stringify(message));
    socket.on('close', resolve);
    socket.on('error', (cause) => {
      const detail = oneLine(printable(cause.message), 200);
      reject(new PosternError('connection_lost', `The socket to ${url.host} failed (${detail}).`, { cause }));
    });
    socket.on('message', (data) => {
      const message = signal.aborted ? undefined : parseJson(String(data));
      try {
        if (isJsonObject(message)) receive(message, send);
      } catch (error) {
        over.abort(error);
      }
    });
  }).finally(() => over.abort());
}
