import type { ServerResponse } from 'node:http';
import { newId } from '../../../lib/ids.js';
import type { JsonObject } from '../../../lib/json.js';
import { Refused } from '../../../net/inbound.js';
import { rateLimit } from './http/guard.js';
import type { Reply } from './http/reply.js';
import { type Frame, type Identity, Session } from './session.js';

const MAX_SESSIONS = 256;
const IDLE_LIMIT_MS = 24 * 60 * 60_000;
const MAX_BACKLOG = 100;

/** A session of the `initialize` era, with the stream on which it hears what belongs to no request. */
class HttpSession {
  readonly id = newId() + newId();
  readonly session: Session;
  /** Responses that are still open. */
  busy = 0;
  usedAt = 0;
  #stream: Reply | undefined;
  #backlog: JsonObject[] = [];

  constructor(frame: Frame, identity: Identity) {
    this.session = new Session(frame, identity, (message) => this.push(message));
  }

  push(message: JsonObject): void {
    if (this.#stream?.isOpen) this.#stream.send(message);
    else this.#backlog = [...this.#backlog.slice(1 - MAX_BACKLOG), message];
  }

  /** A new stream takes the place of the last, which may be dead without our knowing. */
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
export class Holder {
  readonly #frame: Frame;
  readonly #identity: Identity;
  readonly #takeFromRate: () => void;
  readonly #sessions = new Map<string, HttpSession>();
  readonly #responses = new Set<ServerResponse>();
  #stateless: Session | undefined;

  constructor(frame: Frame, identity: Identity, perMinute: number) {
    this.#frame = frame;
    this.#identity = identity;
    this.#takeFromRate = rateLimit(perMinute, frame.clock);
  }

  get stateless(): Session {
    this.#stateless ??= new Session(this.#frame, this.#identity, () => {});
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
    const staleBefore = this.#frame.clock.now() - IDLE_LIMIT_MS;
    for (const { id, usedAt } of idle) if (usedAt < staleBefore || this.#sessions.size >= MAX_SESSIONS) this.close(id);
    if (this.#sessions.size >= MAX_SESSIONS) throw new Refused(429, `This token has ${MAX_SESSIONS} sessions in use.`);
    const begun = new HttpSession(this.#frame, this.#identity);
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
      found.usedAt = this.#frame.clock.now();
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
