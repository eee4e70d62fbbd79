// A server's lists of tools and prompts: their pages, their refreshes, and the headers that a tool asks for.
import { backoffMs, sleep } from '../../../lib/clock.js';
import { withinTime } from '../../../lib/deadline.js';
import { errorCode, errorMessage, PosternError } from '../../../lib/errors.js';
import { asObject, isJsonObject, type Json, type JsonObject, stringifyJson } from '../../../lib/json.js';
import { isExactNumber, isNumeric } from '../../../lib/numbers.js';
import { createQueue } from '../../../lib/queue.js';
import { HUBS_BEHIND } from '../../../types/clients.js';
import { RpcError } from '../errors.js';
import type { Transport } from '../transports/transport.js';
import type { ConnectionOptions, Offer } from '../types.js';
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
  readonly #transport: Transport['kind'];
  readonly #closed: AbortSignal;
  readonly #items: Record<ListKind, Json[]> = { tools: [], prompts: [] };
  readonly #stale = new Set<ListKind>();
  readonly #inTurn = createQueue();
  #offer: Offer;
  #recent: number[] = [];
  #hubs: string[] | undefined;

  constructor(host: Host, peer: Peer, transport: Transport['kind'], closed: AbortSignal) {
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
    for (let waits = 0; !this.#closed.aborted; waits++) {
      const openedAt = clock.now();
      try {
        const { closed } = await this.#peer.subscribe(filter, this.#closed);
        if (waits > 0) for (const kind of ['tools', 'prompts'] as const) this.changed(kind);
        await closed;
      } catch (error) {
        if (isUnknownMethod(error)) return;
      }
      if (clock.now() - openedAt > LONGEST_RESUBSCRIBE_MS) waits = 0;
      const waitMs = backoffMs(waits, { firstMs: 1000, longestMs: LONGEST_RESUBSCRIBE_MS });
      await sleep(waitMs, this.#closed, clock).catch(() => {});
    }
  }
}

const MAX_PAGES = 1000;
const MAX_ITEMS = 10_000;

/**
 * All items of a paged list, as the server sent them. It stops at a cursor that it has seen, and leaves out a name
 * that an earlier page had. `cut` says that a limit was reached.
 */
export async function readPages(
  key: string,
  page: (params: JsonObject) => Promise<JsonObject>,
): Promise<{ items: Json[]; cut: boolean }> {
  const items: Json[] = [];
  const seen = new Set<string>();
  const cursors = new Set<Json>();
  let params: JsonObject = {};
  while (cursors.size < MAX_PAGES) {
    const { [key]: listed, nextCursor } = await page(params);
    const fresh = (Array.isArray(listed) ? listed : []).filter((item) => !seen.has(identity(item)));
    for (const item of fresh) {
      if (items.length === MAX_ITEMS) return { items, cut: true };
      seen.add(identity(item));
      items.push(item);
    }
    const isCursor = typeof nextCursor === 'string' || isNumeric(nextCursor);
    if (!isCursor || cursors.has(String(nextCursor))) return { items, cut: false };
    // An empty cursor is a legal one, but some servers mean "no more" by it, and refuse it when it comes back.
    if (nextCursor === '') return { items, cut: false };
    cursors.add(String(nextCursor));
    params = { cursor: nextCursor };
  }
  return { items, cut: true };
}

function identity(item: Json): string {
  return isJsonObject(item) && typeof item.name === 'string' ? `name ${item.name}` : stringifyJson(item);
}

/** An argument that a stateless HTTP server wants mirrored in a header, by `x-mcp-header` in the tool's schema. */
export type Mirrored = { readonly path: readonly string[]; readonly header: string };

const KEY = 'x-mcp-header';
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const MAX_DEPTH = 64;
/** Keywords whose values are data, not schemas. */
const DATA_KEYWORDS = ['default', 'const', 'enum', 'examples'];

/** The mirrored arguments of a tool, or why the protocol forbids calling it. */
function findMirrored(inputSchema: Json | undefined): { mirrored: Mirrored[] } | { problem: string } {
  const mirrored: Mirrored[] = [];
  for (const { schema, path } of marked(inputSchema, [], 0)) {
    const header = schema[KEY];
    if (path === undefined || path.length === 0) return { problem: `${KEY} is not on a plain property` };
    const at = `${KEY} of "${path.join('.')}"`;
    if (typeof header !== 'string' || !TOKEN.test(header)) return { problem: `${at} is not a header name` };
    if (!['string', 'integer', 'boolean'].some((type) => type === schema.type)) {
      return { problem: `${at} is not on a string, an integer or a boolean` };
    }
    if (mirrored.some((other) => other.header.toLowerCase() === header.toLowerCase()))
      return { problem: `${at} is used twice` };
    mirrored.push({ path, header });
  }
  return { mirrored };
}

/** `path` is absent once the way down has left `properties`. */
function* marked(
  node: Json | undefined,
  path: string[] | undefined,
  depth: number,
): Generator<{ schema: JsonObject; path?: string[] }> {
  if (typeof node !== 'object' || node === null || depth > MAX_DEPTH) return;
  if (isJsonObject(node) && KEY in node) yield { schema: node, path };
  for (const [keyword, value] of Object.entries(node)) {
    if (keyword === 'properties' && isJsonObject(value)) {
      for (const [name, schema] of Object.entries(value)) yield* marked(schema, path && [...path, name], depth + 1);
    } else if (!DATA_KEYWORDS.includes(keyword)) yield* marked(value, undefined, depth + 1);
  }
}

function paramHeaders(mirrored: readonly Mirrored[], args: Json | undefined): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const { path, header } of mirrored) {
    const value = path.reduce(
      (node, key) => (isJsonObject(node) && Object.hasOwn(node, key) ? node[key] : undefined),
      args,
    );
    if (value === undefined || (typeof value === 'object' && !isExactNumber(value))) continue;
    const text = String(value);
    const isPlain = /^[\t\x20-\x7e]+$/.test(text) && text === text.trim() && !/^=\?base64\?.*\?=$/.test(text);
    headers[`Mcp-Param-${header}`] = isPlain ? text : `=?base64?${Buffer.from(text).toString('base64')}?=`;
  }
  return headers;
}
