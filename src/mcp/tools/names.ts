import { sha256 } from '../../lib/ids.js';

const MAX_LENGTH = 64;
const TAG_LENGTH = 8;
/** How many names of departed tools stay reserved for each server. */
const MAX_DEPARTED = 10_000;

export interface NameRequest {
  /** The server's own name for the tool. */
  readonly tool: string;
  /** One of our resource and prompt tools, which gives way to a tool of the server's own. */
  readonly utility?: boolean;
}

/** Hermes' name for a tool. Two tools can share one. */
export function plainName(server: string, tool: string): string {
  const name = namePrefix(server) + clean(tool);
  return name.length > MAX_LENGTH ? tagged(name, name) : name;
}

export function namePrefix(server: string): string {
  return `mcp__${clean(server)}__`;
}

export function toolsetOf(server: string): string {
  return `mcp-${server}`;
}

/** The spelling that Hermes used before it doubled the underscores. */
export function olderName(server: string, tool: string): string {
  return `mcp_${clean(server)}_${clean(tool)}`;
}

/**
 * Gives out the names that a model sees. They depend neither on the order of a list nor on which server answers first,
 * and while the process lives a name never passes from one tool to another.
 */
export class ToolNames {
  readonly #given = new Map<string, Map<string, string>>();
  readonly #taken = new Set<string>();

  /** One name for each request, in order. `servers` are the names of all that are configured. */
  assign(server: string, requests: readonly NameRequest[], servers: readonly string[]): string[] {
    const given = this.#given.get(server) ?? new Map<string, string>();
    this.#given.set(server, given);
    if (given.size > requests.length + MAX_DEPARTED) this.#release(given, requests);

    const rivals = new Map<string, NameRequest[]>();
    for (const request of requests.filter((request) => !given.has(keyOf(request)))) {
      const plain = plainName(server, request.tool);
      const group = rivals.get(plain);
      if (group) group.push(request);
      else rivals.set(plain, [request]);
    }
    const neighbours = servers.filter((other) => outranks(other, server)).map(namePrefix);
    const losers: NameRequest[] = [];
    for (const [plain, group] of rivals) {
      const whole = namePrefix(server) + clean(group[0]?.tool ?? '');
      const free = !this.#taken.has(plain) && !neighbours.some((prefix) => whole.startsWith(prefix));
      const winner = free ? bestRequest(group) : undefined;
      if (winner) this.#give(given, winner, plain);
      for (const request of group) if (request !== winner) losers.push(request);
    }
    for (const request of losers.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1))) {
      this.#give(given, request, this.#freeName(server, request));
    }
    return requests.map((request) => given.get(keyOf(request)) ?? '');
  }

  #give(given: Map<string, string>, request: NameRequest, name: string): void {
    given.set(keyOf(request), name);
    this.#taken.add(name);
  }

  #freeName(server: string, request: NameRequest): string {
    for (let attempt = 0; ; attempt++) {
      const name = tagged(namePrefix(server) + clean(request.tool), JSON.stringify([server, keyOf(request), attempt]));
      if (!this.#taken.has(name)) return name;
    }
  }

  #release(given: Map<string, string>, requests: readonly NameRequest[]): void {
    const present = new Set(requests.map(keyOf));
    for (const [key, name] of given) {
      if (present.has(key)) continue;
      given.delete(key);
      this.#taken.delete(name);
    }
  }
}

/** The one request with the best right to a plain name. Cleaning leaves nothing of other scripts, so those never win. */
function bestRequest(group: readonly NameRequest[]): NameRequest | undefined {
  const own = group.filter((request) => !request.utility);
  if (own.length === 0) return group[0];
  if (own.length > 1) return own.find((request) => request.tool === clean(request.tool));
  return own.find((request) => /^[ -~]*$/.test(request.tool));
}

/** Where the names of two servers overlap (`a` and `a__b`, `a-b` and `a_b`), whether `other` has the better right. */
function outranks(other: string, server: string): boolean {
  const [theirs, ours] = [namePrefix(other), namePrefix(server)];
  if (other === server || !theirs.startsWith(ours)) return false;
  if (theirs !== ours || other === clean(other)) return true;
  return server !== clean(server) && other < server;
}

/** Part of what a renamed tool's tag is made from, so its words cannot change. */
function keyOf(request: NameRequest): string {
  return `${request.utility ? 'library' : 'own'} ${request.tool}`;
}

function clean(name: string): string {
  return name.replace(/[^A-Za-z0-9_]/gu, '_');
}

function tagged(name: string, source: string): string {
  return `${name.slice(0, MAX_LENGTH - TAG_LENGTH - 1)}_${sha256(source).slice(0, TAG_LENGTH)}`;
}
