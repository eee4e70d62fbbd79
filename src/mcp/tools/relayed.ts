import { isJsonObject, type JsonObject } from '../../lib/json.js';
import type { ToolResult } from '../../types/content.js';
import type { LibraryAccess } from './library.js';
import type { Entry } from './listing.js';
import { readContent } from './result.js';

/**
 * What the hub passes on as it is. Each goes through the door as the library tool named here, so the same filters and
 * approval rules hold, and its result is the server's own, as structured content.
 */
const RELAYED = {
  read: { method: 'resources/read', goesAs: 'resources/read' },
  subscribe: { method: 'resources/subscribe', goesAs: 'resources/read' },
  completeResource: { method: 'completion/complete', goesAs: 'resources/read' },
  prompt: { method: 'prompts/get', goesAs: 'prompts/get' },
  completePrompt: { method: 'completion/complete', goesAs: 'prompts/get' },
} as const;

export type Relayed = keyof typeof RELAYED;

/** The name that `Toolbox.call` takes, with the request's parameters as arguments. Only a call with a relay finds it. */
export function relayedName(server: string, relayed: Relayed): string {
  return `mcp_relay ${relayed} ${server}`;
}

export function readRelayedName(name: string): { server: string; relayed: Relayed } | undefined {
  const [, relayed = '', server = ''] = /^mcp_relay (\w+) (.+)$/s.exec(name) ?? [];
  return Object.hasOwn(RELAYED, relayed) ? { server, relayed: relayed as Relayed } : undefined;
}

export function entryFor(relayed: Relayed, entries: readonly Entry[]): Entry | undefined {
  return entries.find(({ library }) => library?.method === RELAYED[relayed].goesAs);
}

export async function runRelayed(relayed: Relayed, params: JsonObject, access: LibraryAccess): Promise<ToolResult> {
  const { _meta, ttlMs: _ttl, cacheScope: _scope, ...result } = await access.request(RELAYED[relayed].method, params);
  const blocks = [
    ...[result.contents].flat().map((resource) => ({ type: 'resource', resource })),
    ...[result.messages].flat().map((message) => isJsonObject(message) && message.content),
  ];
  // The door leaves base64 alone only where a block shows it to be that.
  const binary = readContent(blocks.filter(isJsonObject)).filter(
    (block) => 'data' in block || (block.type === 'resource' && block.resource.blob !== undefined),
  );
  return { content: binary, structuredContent: result };
}
