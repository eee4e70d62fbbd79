import type { Host } from '../../../host.js';
import { sha256 } from '../../../lib/ids.js';
import type { JsonObject } from '../../../lib/json.js';
import { asObject } from '../../../lib/json.js';
import { RpcError } from '../../../mcp/connection/errors.js';
import type { ToolResult } from '../../../types/content.js';
import { CODES } from '../protocol/messages.js';
import type { Client, Exchange, ListKind, Offering, Outlet, ToolDefinition } from '../service.js';
import type { Catalog, HubPrompt, HubTool } from './catalog.js';
import { HubResources } from './resources.js';
import { ClientDoor } from './servers.js';

const NO_ROOM = { contextTokens: 0, maxTools: 0 };

export interface Hub {
  readonly host: Host;
  readonly catalog: Catalog;
  readonly toolSearch: boolean;
  /** Waits for servers that were never seen, and for changes that have been announced. */
  current(signal: AbortSignal): Promise<void>;
}

/** The hub as one client sees it. */
export class HubOffering {
  readonly #hub: Hub;
  readonly #client: Client;
  readonly #outlet: Outlet;
  readonly #door: ClientDoor;
  readonly #resources: HubResources;
  /** What each list was when the client last had it or heard that it changed. */
  readonly #seen = new Map<ListKind, string>();

  constructor(hub: Hub, client: Client, outlet: Outlet) {
    this.#hub = hub;
    this.#client = client;
    this.#outlet = outlet;
    this.#door = new ClientDoor(hub.host, hub.catalog, client);
    this.#resources = new HubResources(hub.host, this.#door, outlet);
    for (const kind of ['tools', 'prompts', 'resources'] as const) this.#note(kind);
  }

  get offering(): Offering {
    const resources = this.#resources;
    const afterStart = async <T>(signal: AbortSignal, work: () => T | Promise<T>): Promise<T> => {
      await this.#hub.current(signal);
      return work();
    };
    const listing = <T>(kind: ListKind, signal: AbortSignal, list: () => T | Promise<T>): Promise<T> =>
      afterStart(signal, () => {
        this.#note(kind);
        return list();
      });
    return {
      tools: {
        list: (signal) => listing('tools', signal, () => this.#listTools()),
        call: (name, args, exchange) => this.#callTool(name, args, exchange),
      },
      prompts: {
        list: (signal) => listing('prompts', signal, () => this.#listPrompts()),
        get: (name, args, exchange) => afterStart(exchange.signal, () => this.#getPrompt(name, args, exchange)),
      },
      resources: {
        list: (exchange) => listing('resources', exchange.signal, () => resources.list('resources', exchange)),
        templates: (exchange) => afterStart(exchange.signal, () => resources.list('resourceTemplates', exchange)),
        read: (uri, exchange) => afterStart(exchange.signal, () => resources.read(uri, exchange)),
        subscribe: (uri, until) => afterStart(until, () => resources.subscribe(uri, until)),
      },
      complete: (params, exchange) => afterStart(exchange.signal, () => this.#complete(params, exchange)),
      instructions: () => this.#instructions(),
    };
  }

  /** Tells of those lists only that differ within the client's scope. */
  announceChanges(): void {
    for (const [kind, seen] of this.#seen) if (this.#note(kind) !== seen) this.#outlet.listChanged(kind);
  }

  #note(kind: ListKind): string {
    const state = this.#door.servers.map(({ server, tools, prompts, resourceLister, resourceChanges, hubs }) => {
      if (kind === 'resources') return resourceLister ? `${server} ${resourceChanges}` : '';
      if (kind === 'prompts') return prompts.length > 0 ? JSON.stringify([server, prompts]) : '';
      return [
        ...hubs,
        ...tools.flatMap(({ offered, spec }) => (offered ? `${server} ${spec.mcp?.definition}` : [])),
      ].join();
    });
    const digest = sha256(state.filter(Boolean).join('\n'));
    this.#seen.set(kind, digest);
    return digest;
  }

  #listTools(): ToolDefinition[] {
    const { host, catalog, toolSearch } = this.#hub;
    const { principal } = this.#door;
    const shown = toolSearch ? host.toolbox.offer(principal, NO_ROOM) : host.toolbox.list(principal);
    const names = new Set(shown.map(({ name }) => name));
    const search = shown
      .filter(({ toolset }) => toolset === 'search')
      .map(({ name, description, inputSchema, hints }) => ({ name, description, inputSchema, annotations: hints }));
    const tools = [...catalog.now.tools].filter(([, { detail }]) => names.has(detail.name));
    return [...search, ...tools.map(([name, tool]) => catalog.describeTool(name, tool))];
  }

  async #callTool(name: string, args: JsonObject, exchange: Exchange): Promise<ToolResult | undefined> {
    if (!this.#tool(name)) await this.#hub.current(exchange.signal);
    const isSearch = this.#hub.toolSearch && ['tool_search', 'tool_describe', 'tool_call'].includes(name);
    const inner = isSearch ? name : this.#tool(name)?.detail.name;
    if (inner === undefined) return undefined;
    const { result, server, cause } = await this.#door.call(inner, args, exchange);
    if (cause instanceof RpcError && cause.rpcCode === CODES.missingCapability) throw cause;
    if (server !== undefined) this.#resources.noteLinks(server, result.content);
    return result;
  }

  #tool(name: string): HubTool | undefined {
    const { may } = this.#client;
    const tool = this.#hub.catalog.now.tools.get(name);
    return tool && may.server(tool.server) && (may.write || tool.detail.spec.hints.readOnlyHint) ? tool : undefined;
  }

  #prompts(): Map<string, HubPrompt> {
    const servers = new Set(this.#door.servers.map(({ server }) => server));
    return new Map([...this.#hub.catalog.now.prompts].filter(([, { server }]) => servers.has(server)));
  }

  #listPrompts(): JsonObject[] {
    return [...this.#prompts()].map(([name, prompt]) => this.#hub.catalog.describePrompt(name, prompt));
  }

  async #getPrompt(name: string, args: JsonObject, exchange: Exchange): Promise<JsonObject | undefined> {
    const found = this.#prompts().get(name);
    return found && this.#door.relay({ ...found, relayed: 'prompt' }, { name: found.own, arguments: args }, exchange);
  }

  /** Many servers cannot complete, and the hub says for all that it can. So a failure is no suggestion. */
  async #complete({ ref, argument, context }: JsonObject, exchange: Exchange): Promise<JsonObject | undefined> {
    const { type, name, uri } = asObject(ref);
    const prompt = type === 'ref/prompt' ? this.#prompts().get(String(name)) : undefined;
    const place = type === 'ref/resource' ? await this.#resources.locate(String(uri), exchange) : undefined;
    const server = prompt?.server ?? place?.server;
    if (server === undefined) return undefined;
    const params = { ref: { type, name: prompt?.own, uri: place?.uri }, argument, context };
    const relayed = prompt ? 'completePrompt' : 'completeResource';
    return this.#door.relay({ server, relayed }, params, exchange).catch(() => undefined);
  }

  #instructions(): string {
    return this.#door.servers
      .filter(({ instructions }) => instructions)
      .map(
        ({ server, instructions }) =>
          `The server ${server} says this about its own tools:\n${instructions.replace(/^/gm, '> ')}`,
      )
      .join('\n\n');
  }
}
