import { sleep } from '../../../lib/clock.js';
import { withinTime } from '../../../lib/deadline.js';
import { errorCode, errorMessage, PosternError } from '../../../lib/errors.js';
import type { Json, JsonObject } from '../../../lib/json.js';
import { asObject } from '../../../lib/json.js';
import { createQueue } from '../../../lib/queue.js';
import { HUBS_BEHIND } from '../../../types/clients.js';
import { RpcError } from '../errors.js';
import type { Link } from '../links/link.js';
import type { ConnectionOptions, Offer } from '../types.js';
import { readPages } from './pages.js';
import { findMirrored, paramHeaders } from './param-headers.js';
import { isUnknownMethod, type Peer } from './peer.js';

export type ListKind = 'tools' | 'prompts';
type Host = Pick<ConnectionOptions<unknown>, 'server' | 'clock' | 'log' | 'notify' | 'onOffer'>;

/** Tools must not wait long for a list of prompts. */
const PROMPTS_MS = 10_000;
/** After this many refreshes in a second, as when each listing announces another change, the next one waits. */
const BURST = 5;
const MAX_HUBS = 100;
const LONGEST_RESUBSCRIBE_MS = 60_000;

/** Keeps what a server offers up to date, with one refresh at a time. */
export class Lists {
  readonly #host: Host;
  readonly #peer: Peer;
  readonly #transport: Link['transport'];
  readonly #closed: AbortSignal;
  readonly #items: Record<ListKind, Json[]> = { tools: [], prompts: [] };
  readonly #stale = new Set<ListKind>();
  readonly #inTurn = createQueue();
  #offer: Offer;
  #recent: number[] = [];
  #hubs: string[] | undefined;

  constructor(host: Host, peer: Peer, transport: Link['transport'], closed: AbortSignal) {
    this.#host = host;
    this.#peer = peer;
    this.#transport = transport;
    this.#closed = closed;
    this.#offer = this.#describe();
  }

  get offer(): Offer {
    return this.#offer;
  }

  /** Resolves when the refreshes asked for so far are done. Never rejects. */
  get settled(): Promise<void> {
    return this.#inTurn.idle();
  }

  tool(name: Json | undefined): JsonObject {
    return asObject(this.#items.tools.find((tool) => asObject(tool).name === name));
  }

  headersFor({ name, arguments: args }: JsonObject): Record<string, string> | undefined {
    const found = this.#mirrors ? findMirrored(this.tool(name).inputSchema) : undefined;
    return found && 'mirrored' in found ? paramHeaders(found.mirrored, args) : undefined;
  }

  load(signal: AbortSignal): Promise<void> {
    if (this.#peer.stateless) void this.#subscribe();
    return this.#inTurn(() => this.#read(['tools', 'prompts'], signal));
  }

  /** Reads the tools again, and rejects if the server does not answer. */
  reload(): Promise<void> {
    return this.#inTurn(() => this.#read(['tools'], this.#closed));
  }

  /** A failed refresh leaves the old list in place. */
  changed(kind: ListKind): void {
    const queued = this.#stale.size > 0;
    this.#stale.add(kind);
    if (queued) return;
    const { clock, log, server } = this.#host;
    this.#inTurn(async () => {
      this.#recent = [...this.#recent.filter((at) => at > clock.now() - 1000), clock.now()];
      if (this.#recent.length > BURST) await sleep(1000, this.#closed, clock);
      const kinds = [...this.#stale];
      this.#stale.clear();
      await this.#read(kinds, this.#closed);
    }).catch((error: unknown) => {
      if (!this.#closed.aborted) log('warning', `${server.name}: cannot refresh its ${kind}: ${errorMessage(error)}`);
    });
  }

  get #mirrors(): boolean {
    return this.#peer.stateless && this.#transport === 'http';
  }

  async #read(kinds: readonly ListKind[], signal: AbortSignal): Promise<void> {
    await Promise.all(kinds.filter((kind) => this.#has(kind)).map((kind) => this.#readOne(kind, signal)));
    this.#closed.throwIfAborted();
    this.#offer = this.#describe();
    await this.#host.onOffer(this.#offer);
  }

  /** A server that declares nothing at all has most likely forgotten to, so it is asked for tools. */
  #has(kind: ListKind): boolean {
    const { capabilities } = this.#peer;
    return kind in capabilities || (kind === 'tools' && !capabilities.prompts && !capabilities.resources);
  }

  async #readOne(kind: ListKind, outer: AbortSignal): Promise<void> {
    const { server, clock, log, notify } = this.#host;
    const ms = kind === 'tools' ? server.connectTimeoutMs : PROMPTS_MS;
    const error = (): Error => new PosternError('timeout', `${server.name}: no answer to ${kind}/list.`);
    try {
      const { items, cut } = await withinTime({ clock, ms, signal: outer, error }, (signal) =>
        readPages(kind, (params) => this.#readPage(kind, params, signal)),
      );
      this.#items[kind] = items;
      if (cut)
        notify({ level: 'warning', text: `${server.name}: its list of ${kind} is too long. Kept ${items.length}.` });
    } catch (cause) {
      const needed = kind === 'tools' && 'tools' in this.#peer.capabilities && !isUnknownMethod(cause);
      const refused = cause instanceof RpcError || ['http_error', 'too_large'].includes(errorCode(cause) ?? '');
      if (needed || !(refused || (kind === 'prompts' && errorCode(cause) === 'timeout'))) throw cause;
      log('warning', `${server.name}: cannot list its ${kind}: ${errorMessage(cause)}`);
    }
  }

  async #readPage(kind: ListKind, params: JsonObject, signal: AbortSignal): Promise<JsonObject> {
    const page = await this.#peer.send(`${kind}/list`, params, { signal });
    const hubs = asObject(page._meta)[HUBS_BEHIND];
    if (Array.isArray(hubs)) this.#hubs = hubs.slice(0, MAX_HUBS).map((id) => String(id).slice(0, 64));
    return page;
  }

  #describe(): Offer {
    const { protocolVersion, serverInfo, capabilities, instructions, stateless } = this.#peer;
    const unusable: { tool: string; reason: string }[] = [];
    const tools = this.#items.tools.filter((tool) => {
      const { name, inputSchema } = asObject(tool);
      const found = this.#mirrors ? findMirrored(inputSchema) : {};
      if (!('problem' in found) || typeof name !== 'string') return true;
      unusable.push({ tool: name, reason: String(found.problem) });
      return false;
    });
    const text = (value: Json | undefined): string | undefined => (typeof value === 'string' ? value : undefined);
    return {
      protocolVersion,
      transport: this.#transport,
      serverInfo: { name: text(serverInfo.name), version: text(serverInfo.version) },
      capabilities,
      instructions: text(instructions),
      tools,
      prompts: this.#items.prompts,
      unusable,
      ...(this.#hubs && { hubs: this.#hubs }),
      remembered: { era: stateless ? 'stateless' : 'legacy', transport: this.#transport },
    };
  }

  /** A stateless server tells of changes only on a subscription, which is reopened whenever it ends. */
  async #subscribe(): Promise<void> {
    const declared = ['tools', 'prompts', 'resources'].filter(
      (kind) => asObject(this.#peer.capabilities[kind]).listChanged,
    );
    if (declared.length === 0) return;
    const filter = Object.fromEntries(declared.map((kind) => [`${kind}ListChanged`, true]));
    const { clock } = this.#host;
    for (let waitMs = 0; !this.#closed.aborted; ) {
      const openedAt = clock.now();
      try {
        const { closed } = await this.#peer.subscribe(filter, this.#closed);
        if (waitMs > 0) for (const kind of ['tools', 'prompts'] as const) this.changed(kind);
        await closed;
      } catch (error) {
        if (isUnknownMethod(error)) return;
      }
      const lasted = clock.now() - openedAt > LONGEST_RESUBSCRIBE_MS;
      waitMs = lasted || waitMs === 0 ? 1000 : Math.min(waitMs * 2, LONGEST_RESUBSCRIBE_MS);
      await sleep(waitMs, this.#closed, clock).catch(() => {});
    }
  }
}
