// The server's side of MCP, for any `Service`: one client's session, on either transport and in any protocol revision.
//
// This folder does not use the official SDK's server, because clients would lose by it (test/apps/serve/sdk-server.test.js):
// - Its transports round numbers such as 1234567890123456789, and on stdio one oversized request ends the session.
// - Even over a transport of ours, it never answers a batch, or a request with a 64-bit id or progress token.
// - It sends older clients blocks that their revision lacks.
// - In 2026-07-28 a running call cannot ask its client, which an approval has to do without running anything twice.
// Loading it also costs about 90 ms at each start, and even its constants bring its schemas along.
import { setMaxListeners } from 'node:events';
import type { Clock } from '../../../lib/clock.js';
import { newId } from '../../../lib/ids.js';
import { asObject, canonicalJson, isJsonObject, type Json, type JsonObject } from '../../../lib/json.js';
import type { Redactor } from '../../../lib/runtime.js';
import { oneLine } from '../../../lib/text.js';
import type { Permissions } from '../scope.js';
import type { Handlers, Notifier, Service } from '../service.js';
import { LegacyProtocol } from './legacy.js';
import { CODES, failure, idOf, isStateless, type ReplyStream, type Request, refusal } from './messages.js';
import { StatelessProtocol } from './stateless.js';

const MAX_RUNNING = 1_000;

/** What both transports are given. */
export interface ServeContext {
  readonly service: Service;
  readonly clock: Clock;
  readonly redactor: Redactor;
  /** Hears of each request, for `--verbose`. */
  trace?(text: string): void;
}

export interface Identity {
  readonly principalId: string;
  readonly may: Permissions;
}

/** One client's side of the protocol, in any revision, on any transport. */
export class ClientSession {
  readonly #context: ServeContext;
  readonly #principalId: string;
  readonly #handlers: Handlers;
  readonly #legacy: LegacyProtocol;
  readonly #stateless: StatelessProtocol;
  readonly #gone = new AbortController();
  /** With the id by which a notification can cancel each. */
  readonly #running = new Map<AbortController, Json | undefined>();

  /** `push` takes what belongs to no request. */
  constructor(context: ServeContext, { principalId, may }: Identity, push: ReplyStream['send']) {
    const { service, redactor, clock } = context;
    setMaxListeners(0, this.#gone.signal);
    this.#context = context;
    this.#principalId = principalId;
    const principal = { id: principalId, role: 'client', scope: { toolsets: [] } } as const;
    this.#handlers = service.open(
      { principal, may, conversationId: newId(), gone: this.#gone.signal },
      this.#notifier(),
    );
    const served = { service, redactor, handlers: this.#handlers };
    this.#legacy = new LegacyProtocol(served, push);
    this.#stateless = new StatelessProtocol(served, clock);
  }

  get gone(): AbortSignal {
    return this.#gone.signal;
  }

  /** Gives the reply to a message or a batch. There is none to a notification, a reply or a cancelled request. */
  async receive(message: Json, stream: ReplyStream): Promise<Json | undefined> {
    if (!Array.isArray(message) || message.length === 0) return this.#receiveOne(message, stream);
    const replies = await Promise.all(message.map((item) => this.#receiveOne(item, stream)));
    const given = replies.filter((reply) => reply !== undefined);
    return given.length > 0 ? given : undefined;
  }

  end(): void {
    this.#gone.abort();
    for (const running of this.#running.keys()) running.abort();
    this.#legacy.end();
    this.#stateless.end();
  }

  #notifier(): Notifier {
    // A service may speak from within `open`, before there is a protocol to hear it.
    const protocols = (): (LegacyProtocol | StatelessProtocol)[] =>
      this.#stateless ? [this.#legacy, this.#stateless] : [];
    return {
      listChanged(kind) {
        for (const protocol of protocols()) protocol.listChanged(kind);
      },
      resourceUpdated(uri) {
        for (const protocol of protocols()) protocol.resourceUpdated(uri);
      },
      notify: (method, params) => this.#legacy?.notify(method, params),
    };
  }

  async #receiveOne(message: Json, stream: ReplyStream): Promise<JsonObject | undefined> {
    const id = idOf(message);
    const fields = asObject(message);
    const { method } = fields;
    const params = fields.params ?? {};
    if (this.gone.aborted) return undefined;
    if (method === undefined && ('result' in fields || 'error' in fields)) return void this.#legacy.takeReply(fields);
    const hasBadId = id === undefined && 'id' in fields;
    if (fields.jsonrpc !== '2.0' || typeof method !== 'string' || !isJsonObject(params) || hasBadId)
      return refusal(id, CODES.invalidRequest, 'This is not a JSON-RPC 2.0 request.');
    if (id === undefined) return void this.#notice(method, params);
    if (this.#running.size >= MAX_RUNNING)
      return refusal(id, CODES.internal, `${MAX_RUNNING} requests are already running. Try again later.`);
    return this.#run({ id, method, params }, stream);
  }

  #notice(method: string, params: JsonObject): void {
    if (method !== 'notifications/cancelled') this.#handlers.onNotification?.(method, params);
    else
      for (const [running, id] of this.#running)
        if (id !== undefined && canonicalJson(id) === canonicalJson(params.requestId)) running.abort();
  }

  async #run(request: Request, stream: ReplyStream): Promise<JsonObject | undefined> {
    const { id, method, params } = request;
    const { redactor, clock, trace } = this.#context;
    const running = new AbortController();
    const startedAt = clock.now();
    // Requests on streams of their own may share an id.
    this.#running.set(running, stream.closed ? undefined : id);
    stream.closed?.addEventListener('abort', () => running.abort());
    const protocol = stream.closed || isStateless(request) ? this.#stateless : this.#legacy;
    const reply = await protocol.answer(request, stream, running.signal).then(
      (result): JsonObject => ({ jsonrpc: '2.0', id, result }),
      (error: unknown) => failure(id, error, redactor),
    );
    this.#running.delete(running);
    if (trace) {
      const subject = oneLine(
        [method, params.name ?? params.uri].filter((part) => typeof part === 'string').join(' '),
        200,
      );
      const outcome = running.signal.aborted ? 'cancelled' : reply.error ? 'failed' : 'answered';
      trace(redactor.redact(`${this.#principalId}: ${subject}: ${outcome} in ${clock.now() - startedAt} ms`));
    }
    return running.signal.aborted ? undefined : reply;
  }
}
