import type { ServerResponse } from 'node:http';
import type { Clock } from '../../../../lib/clock.js';
import { type Json, stringifyJson } from '../../../../lib/json.js';
import { MAX_UNREAD_BYTES } from '../messages.js';

/** Proxies and clients give up on a response that stays silent. */
const KEEP_ALIVE_MS = 15_000;

export function sendJson(
  response: ServerResponse,
  status: number,
  body: Json,
  headers: Record<string, string> = {},
): void {
  const text = stringifyJson(body);
  response.writeHead(status, {
    ...headers,
    'content-type': 'application/json',
    'content-length': Buffer.byteLength(text),
  });
  response.end(text);
}

/** One HTTP response: plain JSON if the result is all there is to say, and otherwise a stream of events. */
export class Reply {
  readonly #response: ServerResponse;
  readonly #clock: Clock;
  #stopTimer: () => void;

  constructor(response: ServerResponse, clock: Clock) {
    this.#response = response;
    this.#clock = clock;
    this.#stopTimer = clock.after(KEEP_ALIVE_MS, () => this.keepAlive());
    response.once('close', () => this.#stopTimer());
  }

  get isOpen(): boolean {
    return !this.#response.writableEnded && !this.#response.destroyed;
  }

  /** Begins the stream, if it has not begun. */
  keepAlive(): void {
    this.#stopTimer();
    if (this.isOpen) this.#stopTimer = this.#clock.after(KEEP_ALIVE_MS, () => this.keepAlive());
    this.#write(':\n\n');
  }

  send(message: Json): void {
    this.#write(`event: message\ndata: ${stringifyJson(message)}\n\n`);
  }

  end(status: number, message?: Json): void {
    const response = this.#response;
    if (!this.isOpen) return;
    if (response.headersSent) {
      if (message !== undefined) this.send(message);
      response.end();
    } else if (message === undefined) response.writeHead(status).end();
    else sendJson(response, status, message);
  }

  #write(text: string): void {
    const response = this.#response;
    if (!this.isOpen) return;
    if (!response.headersSent)
      response.writeHead(200, {
        'content-type': 'text/event-stream',
        'cache-control': 'no-store',
        'x-accel-buffering': 'no',
      });
    if (response.writableLength > MAX_UNREAD_BYTES) response.destroy();
    else response.write(text);
  }
}
