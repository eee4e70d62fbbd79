import type { JsonObject } from '../../lib/json.js';
import type { ToolResult } from '../../types/content.js';
import type { Relay } from '../../types/relay.js';
import type { Principal } from '../../types/tools.js';
import type { Trace } from '../../types/trace.js';
import type { Permissions } from './scope.js';

/** One MCP client: the process on stdio, an HTTP session, or whoever holds a token in the stateless revision. */
export interface Client {
  /** Its role is `client`. */
  readonly principal: Principal;
  readonly may: Permissions;
  /** What its audit records, grants and connections of its own are kept under. */
  readonly conversationId: string;
  /** Fires when the client leaves, its token is revoked or the server stops. */
  readonly gone: AbortSignal;
}

/** One request of a client, from its arrival to its result. */
export interface Exchange extends Omit<Relay, 'clientId' | 'subscriber'> {
  /** Fires when the request is cancelled or the client is gone. */
  readonly signal: AbortSignal;
  /** The client's own span, if it named one. */
  readonly trace?: Trace;
  /** Dropped unless the client asked for it. */
  progress(update: { progress: number; total?: number; message?: string }): void;
}

export type ToolDefinition = {
  name: string;
  title?: string;
  description?: string;
  inputSchema: JsonObject;
  outputSchema?: JsonObject;
  annotations?: JsonObject;
};

export type ListKind = 'tools' | 'prompts' | 'resources';

/** What a service can tell its client unasked. The frame drops what the client has not subscribed to. */
export interface Outlet {
  listChanged(kind: ListKind): void;
  resourceUpdated(uri: string): void;
  /** Any other notification. Only a client of the `initialize` era gets it. */
  notify(method: string, params: JsonObject): void;
}

/**
 * What one client is served. A method gives undefined for a name or address that it does not have, or that is out of
 * scope, so that the two look alike and several offerings can be combined. An error thrown by `tools.call` becomes an
 * error result, and any other a JSON-RPC error. The frame checks no arguments.
 */
export interface Offering {
  readonly tools?: {
    list(signal: AbortSignal): Promise<readonly ToolDefinition[]>;
    call(name: string, args: JsonObject, exchange: Exchange): Promise<ToolResult | undefined>;
  };
  readonly resources?: {
    list(exchange: Exchange): Promise<readonly JsonObject[]>;
    templates(exchange: Exchange): Promise<readonly JsonObject[]>;
    /** The result of `resources/read`: `{contents}`. */
    read(uri: string, exchange: Exchange): Promise<JsonObject | undefined>;
    /** False for an address that it does not have. Updates are wanted until `until` fires. */
    subscribe(uri: string, until: AbortSignal): Promise<boolean>;
  };
  readonly prompts?: {
    list(signal: AbortSignal): Promise<readonly JsonObject[]>;
    get(name: string, args: JsonObject, exchange: Exchange): Promise<JsonObject | undefined>;
  };
  /** Takes the parameters of `completion/complete`. */
  complete?(params: JsonObject, exchange: Exchange): Promise<JsonObject | undefined>;
  instructions?(): string;
  /** Every notification that the frame does not handle itself, `notifications/initialized` included. */
  onNotification?(method: string, params: JsonObject): void;
}

/** The bridge or the hub. One serves all clients of a process. */
export interface Service {
  /** Refuses the stateless revision, so that a client falls back to `initialize`. */
  readonly legacyOnly?: boolean;
  /** For `capabilities.experimental`. */
  readonly experimental?: JsonObject;
  /** For the `_meta` of a tool list. */
  toolListMeta?(): JsonObject;
  /** Must be cheap. Whatever it starts ends with `client.gone`. */
  open(client: Client, outlet: Outlet): Offering;
}

/** Several services as one. Lists are joined, and a request goes to the first that has what it names. */
export function combine(services: readonly Service[]): Service {
  return {
    legacyOnly: services.some((service) => service.legacyOnly),
    experimental: Object.assign({}, ...services.map((service) => service.experimental)),
    toolListMeta: () => Object.assign({}, ...services.map((service) => service.toolListMeta?.())),
    open: (client, outlet) => combineOfferings(services.map((service) => service.open(client, outlet))),
  };
}

function combineOfferings(parts: readonly Offering[]): Offering {
  const tools = parts.flatMap((part) => part.tools ?? []);
  const resources = parts.flatMap((part) => part.resources ?? []);
  const prompts = parts.flatMap((part) => part.prompts ?? []);
  const completing = parts.filter((part) => part.complete);
  return {
    tools: tools[0] && {
      list: (signal) => all(tools, (part) => part.list(signal)),
      call: (...request) => first(tools, (part) => part.call(...request)),
    },
    resources: resources[0] && {
      list: (exchange) => all(resources, (part) => part.list(exchange)),
      templates: (exchange) => all(resources, (part) => part.templates(exchange)),
      read: (...request) => first(resources, (part) => part.read(...request)),
      subscribe: async (...request) => (await first(resources, (part) => part.subscribe(...request))) ?? false,
    },
    prompts: prompts[0] && {
      list: (signal) => all(prompts, (part) => part.list(signal)),
      get: (...request) => first(prompts, (part) => part.get(...request)),
    },
    complete: completing[0] && ((...request) => first(completing, async (part) => part.complete?.(...request))),
    instructions: () => parts.flatMap((part) => part.instructions?.() || []).join('\n\n'),
    onNotification(method, params) {
      for (const part of parts) part.onNotification?.(method, params);
    },
  };
}

async function all<Part, Item>(parts: Part[], list: (part: Part) => Promise<readonly Item[]>): Promise<Item[]> {
  return (await Promise.all(parts.map(list))).flat(1);
}

async function first<Part, Found>(parts: Part[], look: (part: Part) => Promise<Found>): Promise<Found | undefined> {
  for (const part of parts) {
    const found = await look(part);
    if (found) return found;
  }
  return undefined;
}
