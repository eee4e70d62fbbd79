import type { JsonObject } from '../lib/json.js';

/** The MCP client behind a call. It answers a server's questions in place of postern's own user and model. */
export interface Relay {
  /** The same for all sessions of one token. */
  readonly clientId: string;
  /** As the client declared them. */
  readonly capabilities: JsonObject;
  /**
   * Puts `elicitation/create`, `sampling/createMessage` or `roots/list` to the client, in the way of its revision.
   * `key` is what a stateless server called the question.
   */
  ask(method: string, params: JsonObject, signal: AbortSignal, key?: string): Promise<JsonObject>;
  /** Takes the parameters of `notifications/message`. Dropped unless the client wants that level. */
  log(message: JsonObject): void;
  /** Only for `resources/subscribe`. */
  readonly subscriber?: Subscriber;
}

export interface Subscriber {
  readonly until: AbortSignal;
  onUpdate(): void;
}

/** A client that names no mode shows forms. */
export function canElicit({ elicitation }: JsonObject, mode: 'form' | 'url'): boolean {
  if (typeof elicitation !== 'object' || elicitation === null) return false;
  return mode in elicitation || (mode === 'form' && !('url' in elicitation));
}
