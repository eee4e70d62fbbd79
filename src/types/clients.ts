// The MCP clients that postern serves: what each may do, and how a server's questions reach it.
import type { JsonObject } from '../lib/json.js';
import type { Principal } from './tools.js';

/** What an MCP client of `postern mcp serve` may see and do. An absent list means all. */
export interface ClientScope {
  readonly readOnly: boolean;
  /** Globs. A conversation must match one of them. */
  readonly conversations?: readonly string[];
  /** The hub's servers. */
  readonly servers?: readonly string[];
  /** Pending approvals are neither shown nor answered. */
  readonly noApprovals: boolean;
  /** A yes may outlast the conversation. */
  readonly allowAlways: boolean;
  /** A token may answer pending approvals through the bridge. */
  readonly approveOverHttp: boolean;
  /** A token's own calls are put to its user as elicitations. */
  readonly elicitApprovals: boolean;
}

/** Whether an MCP client is behind this principal, however many sub-agents lie between. */
export function actsForClient({ role, parent }: Principal): boolean {
  return role === 'client' || (parent !== undefined && actsForClient(parent));
}

/** 0, or for a sub-agent how many others are above it. */
export function depthOf({ parent }: Principal): number {
  return parent ? 1 + depthOf(parent) : 0;
}

/** The hubs that a process was started under, by id, with commas between. Local servers inherit it. */
export const HUBS_ABOVE = 'POSTERN_HUBS';

/** In the `_meta` of a hub's tool list: its own id, and those of all hubs behind it. */
export const HUBS_BEHIND = 'postern/hubs';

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
