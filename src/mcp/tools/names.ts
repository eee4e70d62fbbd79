import { sha256 } from '../../lib/ids.js';

const MAX_LENGTH = 64;
const TAG_LENGTH = 8;
/** How many names of departed tools stay reserved for each server. */
const MAX_DEPARTED = 10_000;

export interface Claim {
  /** The server's own name for the tool. */
  readonly tool: string;
  /** One of our resource and prompt tools, which gives way to a tool of the server's own. */
  readonly library?: boolean;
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

  /** One name for each claim, in order. `servers` are the names of all that are configured. */
  assign(server: string, claims: readonly Claim[], servers: readonly string[]): string[] {
    const given = this.#given.get(server) ?? new Map<string, string>();
    this.#given.set(server, given);
    if (given.size > claims.length + MAX_DEPARTED) this.#release(given, claims);

    const rivals = new Map<string, Claim[]>();
    for (const claim of claims.filter((claim) => !given.has(keyOf(claim)))) {
      const plain = plainName(server, claim.tool);
      const group = rivals.get(plain);
      if (group) group.push(claim);
      else rivals.set(plain, [claim]);
    }
    const neighbours = servers.filter((other) => outranks(other, server)).map(namePrefix);
    const losers: Claim[] = [];
    for (const [plain, group] of rivals) {
      const whole = namePrefix(server) + clean(group[0]?.tool ?? '');
      const free = !this.#taken.has(plain) && !neighbours.some((prefix) => whole.startsWith(prefix));
      const winner = free ? bestClaim(group) : undefined;
      if (winner) this.#give(given, winner, plain);
      for (const claim of group) if (claim !== winner) losers.push(claim);
    }
    for (const claim of losers.sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1))) {
      this.#give(given, claim, this.#freeName(server, claim));
    }
    return claims.map((claim) => given.get(keyOf(claim)) ?? '');
  }

  #give(given: Map<string, string>, claim: Claim, name: string): void {
    given.set(keyOf(claim), name);
    this.#taken.add(name);
  }

  #freeName(server: string, claim: Claim): string {
    for (let attempt = 0; ; attempt++) {
      const name = tagged(namePrefix(server) + clean(claim.tool), JSON.stringify([server, keyOf(claim), attempt]));
      if (!this.#taken.has(name)) return name;
    }
  }

  #release(given: Map<string, string>, claims: readonly Claim[]): void {
    const present = new Set(claims.map(keyOf));
    for (const [key, name] of given) {
      if (present.has(key)) continue;
      given.delete(key);
      this.#taken.delete(name);
    }
  }
}

/** The one claim with the best right to a plain name. Cleaning leaves nothing of other scripts, so those never win. */
function bestClaim(group: readonly Claim[]): Claim | undefined {
  const own = group.filter((claim) => !claim.library);
  if (own.length === 0) return group[0];
  if (own.length > 1) return own.find((claim) => claim.tool === clean(claim.tool));
  return own.find((claim) => /^[ -~]*$/.test(claim.tool));
}

/** Where the names of two servers overlap (`a` and `a__b`, `a-b` and `a_b`), whether `other` has the better right. */
function outranks(other: string, server: string): boolean {
  const [theirs, ours] = [namePrefix(other), namePrefix(server)];
  if (other === server || !theirs.startsWith(ours)) return false;
  if (theirs !== ours || other === clean(other)) return true;
  return server !== clean(server) && other < server;
}

function keyOf(claim: Claim): string {
  return `${claim.library ? 'library' : 'own'} ${claim.tool}`;
}

function clean(name: string): string {
  return name.replace(/[^A-Za-z0-9_]/gu, '_');
}

function tagged(name: string, source: string): string {
  return `${name.slice(0, MAX_LENGTH - TAG_LENGTH - 1)}_${sha256(source).slice(0, TAG_LENGTH)}`;
}
