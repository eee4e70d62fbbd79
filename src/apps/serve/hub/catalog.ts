import type { Host } from '../../../host.js';
import type { JsonObject } from '../../../lib/json.js';
import type { Exposure } from '../../../mcp/types.js';
import type { ToolDefinition } from '../service.js';
import { toolDefinition, withVettedProse } from './definitions.js';
import { HubNames, type Named } from './names.js';

export type HubTool = Named & { readonly detail: Exposure['tools'][number] };
export type HubPrompt = Named & { readonly prompt: Exposure['prompts'][number] };

/** All servers at one moment, under the names that clients see. */
export interface Snapshot {
  readonly servers: readonly Exposure[];
  readonly tools: ReadonlyMap<string, HubTool>;
  readonly prompts: ReadonlyMap<string, HubPrompt>;
  /** This hub, and every hub behind it. */
  readonly hubs: readonly string[];
}

/** What the hub has to offer, before any client's scope. It is worked out once for all clients after each change. */
export class Catalog {
  readonly #host: Host;
  readonly #id: string;
  readonly #toolNames: HubNames;
  readonly #promptNames: HubNames;
  readonly #definitions = new WeakMap<object, JsonObject>();
  /** For good, since two hubs that each dropped the other would look clean and be taken back. */
  readonly #circular = new Set<string>();
  #snapshot: Snapshot | undefined;

  constructor(host: Host, options: { id: string; keepNames: boolean }) {
    this.#host = host;
    this.#id = options.id;
    this.#toolNames = new HubNames(options.keepNames);
    this.#promptNames = new HubNames(options.keepNames);
  }

  get now(): Snapshot {
    this.#snapshot ??= this.#take();
    return this.#snapshot;
  }

  forget(): void {
    this.#snapshot = undefined;
  }

  describeTool(name: string, { detail }: HubTool): ToolDefinition {
    return this.#described(detail.definition, () => toolDefinition(name, detail, this.#host.redactor));
  }

  describePrompt(name: string, { prompt }: HubPrompt): JsonObject {
    const listed = { ...prompt, name, arguments: [...prompt.arguments] };
    return this.#described(prompt, () => withVettedProse(listed, this.#host.redactor));
  }

  #described<Made extends JsonObject>(source: object, make: () => Made): Made {
    const made = (this.#definitions.get(source) as Made | undefined) ?? make();
    this.#definitions.set(source, made);
    return made;
  }

  #take(): Snapshot {
    const all = this.#host.servers.exposures();
    for (const { server, hubs } of all) if (hubs.includes(this.#id)) this.#refuse(server);
    const servers = all.filter(({ server }) => !this.#circular.has(server));
    const tools = servers.flatMap(({ server, tools }) => tools.map((detail) => ({ server, own: detail.tool, detail })));
    const prompts = servers.flatMap(({ server, prompts }) =>
      prompts.map((prompt) => ({ server, own: prompt.name, prompt })),
    );
    return {
      servers,
      tools: this.#toolNames.assign(tools),
      prompts: this.#promptNames.assign(prompts),
      hubs: [...new Set([this.#id, ...servers.flatMap(({ hubs }) => hubs)])],
    };
  }

  #refuse(server: string): void {
    if (this.#circular.has(server)) return;
    this.#circular.add(server);
    const text = `${server} is refused: it leads back to this hub, and a hub cannot list itself. Run: postern mcp remove ${server}`;
    this.#host.notify({ level: 'warning', text });
  }
}
