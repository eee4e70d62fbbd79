// What the protocol needs of stdio and of HTTP.
import type { JSONRPCMessage, RequestId, TransportSendOptions } from '@modelcontextprotocol/client';
import type { Endpoint } from '../../../config/settings.js';

export type Unreadable = 'too_large' | 'not_json';

export interface Listener {
  onMessage(message: JSONRPCMessage): void;
  /** A reply could not be read. `id` is absent while it is not known which request it answers. */
  onUnreadable(id: RequestId | undefined, why: Unreadable): void;
  /** The server's request `id` is about to arrive on the reply stream of our request `during`. */
  onRelated(id: RequestId, during: RequestId): void;
}

/** The way to one server: a process or an address. It knows nothing of the protocol's revisions. */
export interface Transport {
  readonly kind: Endpoint['transport'];
  /** Resolves with the cause if the transport goes down by itself. */
  readonly lost: Promise<Error>;
  /** Hands all that arrives from now on to `listener`. */
  listen(listener: Listener): Promise<void>;
  send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void>;
  setProtocolVersion(version: string): void;
  /** Why the transport is going down, if that becomes known in a moment. */
  ending(): Promise<Error | undefined>;
  /** The server's last lines of output, to be put after a message. */
  lastOutput(): string;
  close(): Promise<void>;
}
