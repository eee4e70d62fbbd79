// What an HTTP client has open: its sessions, their response streams, and its token's rate limit.
import type { ServerResponse } from 'node:http';
import type { Clock } from '../../../lib/clock.js';
import { newId } from '../../../lib/ids.js';
import { type Json, type JsonObject, stringifyJson } from '../../../lib/json.js';
import { Refused } from '../../../net/inbound.js';
import { MAX_UNREAD_BYTES } from './messages.js';
import { ClientSession, type Identity, type ServeContext } from './session.js';

const MAX_SESSIONS = 256;
const IDLE_LIMIT_MS = 24 * 60 * 60_000;
const MAX_BACKLOG = 100;

/** A session that began with `initialize`, with the stream on which it hears what belongs to no request. */
class HttpSession {
  readonly id = newId() + newId();
  readonly session: ClientSession;
  /** Responses that are still open. */
  busy = 0;
  usedAt = 0;
  #stream: Reply | undefined;
  #backlog: JsonObject[] = [];

  constructor(context: ServeContext, identity: Identity) {
    this.session = new ClientSession(context, identity, (message) => this.push(message));
  }

  push(message: JsonObject): void {
    if (this.#stream?.isOpen) this.#stream.send(message);
    else this.#backlog = [...this.#backlog.slice(1 - MAX_BACKLOG), message];
  }

  /** A new stream replaces the last, which may be dead without our knowing. */
  listen(stream: Reply): void {
    this.#stream?.end(200);
    this.#stream = stream;
    stream.keepAlive();
    for (const message of this.#backlog.splice(0)) stream.send(message);
  }

  end(): void {
    this.session.end();
    this.#stream?.end(200);
  }
}

/** All that one token has open. No other token can reach any of it. */
export class TokenSessions {
  readonly #context: ServeContext;
  readonly #identity: Identity;
  readonly #takeFromRate: () => void;
  readonly #sessions = new Map<string, HttpSession>();
  readonly #responses = new Set<ServerResponse>();
  #stateless: ClientSession | undefined;

  constructor(context: ServeContext, identity: Identity, perMinute: number) {
    this.#context = context;
    this.#identity = identity;
    this.#takeFromRate = rateLimit(perMinute, context.clock);
  }

  get stateless(): ClientSession {
    this.#stateless ??= new ClientSession(this.#context, this.#identity, () => {});
    return this.#stateless;
  }

  admit(response: ServerResponse): void {
    this.#takeFromRate();
    this.#responses.add(response);
    response.once('close', () => this.#responses.delete(response));
  }

  /** Most clients leave without a word, so the sessions that have been idle longest make room. */
  begin(response: ServerResponse): HttpSession {
    const idle = [...this.#sessions.values()].filter(({ busy }) => busy === 0).sort((a, b) => a.usedAt - b.usedAt);
    const staleBefore = this.#context.clock.now() - IDLE_LIMIT_MS;
    for (const { id, usedAt } of idle) if (usedAt < staleBefore || this.#sessions.size >= MAX_SESSIONS) this.close(id);
    if (this.#sessions.size >= MAX_SESSIONS) throw new Refused(429, `This token has ${MAX_SESSIONS} sessions in use.`);
    const begun = new HttpSession(this.#context, this.#identity);
    this.#sessions.set(begun.id, begun);
    response.setHeader('mcp-session-id', begun.id);
    return this.use(begun.id, response);
  }

  use(id: string | undefined, response: ServerResponse): HttpSession {
    if (id === undefined) throw new Refused(400, 'Mcp-Session-Id is missing. Begin with initialize.');
    const found = this.#sessions.get(id);
    if (!found) throw new Refused(404, 'Session not found. Begin again with initialize.');
    found.busy++;
    response.once('close', () => {
      found.busy--;
      found.usedAt = this.#context.clock.now();
    });
    return found;
  }

  close(id: string): void {
    this.#sessions.get(id)?.end();
    this.#sessions.delete(id);
  }

  end(): void {
    for (const response of this.#responses) response.destroy();
    for (const id of this.#sessions.keys()) this.close(id);
    this.stateless.end();
  }
}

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

const MINUTE_MS = 60_000;

/** A bucket that holds a minute's requests and refills evenly. The function throws once it is empty. */
export function rateLimit(perMinute: number, clock: Clock): () => void {
  let left = perMinute;
  let filledAt = clock.now();
  return () => {
    const now = clock.now();
    left = Math.min(perMinute, left + (Math.max(0, now - filledAt) * perMinute) / MINUTE_MS);
    filledAt = now;
    if (left < 1)
      throw new Refused(429, `The limit is ${perMinute} requests a minute.`, {
        'retry-after': String(Math.ceil(60 / perMinute)),
      });
    left--;
  };
}
