import type {
  JSONRPCMessage,
  JSONRPCRequest,
  RequestId,
  Transport as SdkTransport,
  TransportSendOptions,
} from '@modelcontextprotocol/client';
import type { JsonObject } from '../../../lib/json.js';
import { NumberWrapper } from '../../../lib/numbers.js';
import { connectionLost, notJson, tooLarge } from '../errors.js';
import type { Listener, Transport, Unreadable } from '../transports/transport.js';

/** Results cross the SDK wrapped under this type, since it would refuse a whole list or result for one odd item. */
export const WRAPPED = 'postern/wrapped';

interface Pending {
  readonly method: string;
  /** The call that the request is a part of. */
  readonly call: RequestId | undefined;
  readonly stream: AbortController | undefined;
  fail(error: unknown): void;
}

/**
 * What the SDK takes for a transport. It fails single requests whose reply cannot come, which the SDK would leave to
 * time out. Closing it leaves the transport open, so that another greeting can be tried on the same process.
 */
export class Channel implements SdkTransport, Listener {
  onmessage: SdkTransport['onmessage'];
  onclose: SdkTransport['onclose'];
  onerror: SdkTransport['onerror'];
  readonly hasPerRequestStream: boolean;
  /** The server's answer to the greeting, as it sent it. */
  hello: JsonObject = {};
  readonly #server: string;
  readonly #transport: Transport;
  readonly #pending = new Map<string, Pending>();
  readonly #related = new Map<RequestId, RequestId>();
  /** The SDK refuses a request whose id is not a safe integer or a string. */
  readonly #ids = new NumberWrapper();
  #closed = false;

  constructor(server: string, transport: Transport) {
    this.#server = server;
    this.#transport = transport;
    this.hasPerRequestStream = transport.kind === 'http';
  }

  start(): Promise<void> {
    return this.#transport.listen(this);
  }

  setProtocolVersion(version: string): void {
    this.#transport.setProtocolVersion(version);
  }

  send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    if ('method' in message && 'id' in message) return this.#request(message, options);
    if ('method' in message && message.method === 'notifications/cancelled') {
      this.#take(String(message.params?.requestId))?.stream?.abort();
    }
    return this.#transport.send(
      'method' in message ? message : { ...message, id: this.#ids.unwrap(message.id as RequestId) },
    );
  }

  async close(): Promise<void> {
    if (this.#closed) return;
    this.#closed = true;
    for (const { stream } of this.#pending.values()) stream?.abort();
    this.#pending.clear();
    this.onclose?.();
  }

  /** The call on whose stream the server's request came. It can be asked once. */
  callOf(id: RequestId): RequestId | undefined {
    const call = this.#related.get(id);
    this.#related.delete(id);
    return call;
  }

  onMessage(message: JSONRPCMessage): void {
    if (this.#closed) return;
    const method = 'method' in message ? undefined : this.#take(message.id)?.method;
    if ('method' in message && 'id' in message) this.onmessage?.({ ...message, id: this.#ids.wrap(message.id) });
    else if (!('result' in message)) this.onmessage?.(message);
    else if (method !== undefined)
      this.onmessage?.({ ...message, result: this.#forSdk(method, message.result as JsonObject) });
  }

  onUnreadable(id: RequestId | undefined, why: Unreadable): void {
    const calls = [...this.#pending].filter(([, { method }]) => method !== 'subscriptions/listen');
    this.#fail(
      id ?? (calls.length === 1 ? calls[0]?.[0] : undefined),
      (why === 'too_large' ? tooLarge : notJson)(this.#server),
    );
  }

  onRelated(id: RequestId, during: RequestId): void {
    const call = this.#pending.get(String(during))?.call;
    if (call !== undefined && this.#related.size < 1000) this.#related.set(this.#ids.wrap(id), call);
  }

  /** The SDK fails a request with whatever `send` rejects with, however late. So this never resolves. */
  #request(request: JSONRPCRequest, options: TransportSendOptions = {}): Promise<void> {
    const { id, method } = request;
    return new Promise((_resolve, fail) => {
      const stream = this.hasPerRequestStream ? new AbortController() : undefined;
      this.#pending.set(String(id), { method, call: options.relatedRequestId, stream, fail });
      options.requestSignal?.addEventListener('abort', () => this.#take(id)?.stream?.abort());
      const onRequestStreamEnd = (): void => this.#fail(id, connectionLost('the reply was cut off.'));
      this.#transport
        .send(request, { headers: options.headers, requestSignal: stream?.signal, onRequestStreamEnd })
        .catch((error: unknown) => this.#fail(id, error));
    });
  }

  /** Of a greeting's answer the SDK gets only the versions, so that a slip elsewhere in it does no harm. */
  #forSdk(method: string, result: JsonObject): JsonObject {
    if (method !== 'initialize' && method !== 'server/discover') return { resultType: WRAPPED, result };
    this.hello = result;
    const { protocolVersion, supportedVersions } = result;
    return method === 'initialize'
      ? { protocolVersion, capabilities: {}, serverInfo: { name: this.#server, version: '' } }
      : { supportedVersions, capabilities: {}, resultType: 'complete', ttlMs: 0, cacheScope: 'private' };
  }

  #fail(id: RequestId | undefined, error: unknown): void {
    const pending = this.#take(id);
    pending?.fail(error);
    pending?.stream?.abort();
  }

  #take(id: RequestId | undefined): Pending | undefined {
    const pending = this.#pending.get(String(id));
    this.#pending.delete(String(id));
    return pending;
  }
}
