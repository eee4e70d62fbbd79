import type { Host } from '../../host.js';
import { toolsetOf } from '../../mcp/tools/names.js';
import { type Access, judgeAccess, principalId } from '../../messaging/access.js';
import type { Inbound, PlatformName } from '../../types/platform.js';
import type { Principal } from '../../types/tools.js';

/** `who` is absent for someone who is not served. */
export async function identify(
  host: Host,
  platform: PlatformName,
  { from, room }: Inbound,
): Promise<Access & { who?: Principal }> {
  const access = judgeAccess(host.config, { platform, from, room }, await host.store.pairings.has(platform, from.id));
  const { role } = access;
  if (role !== 'owner' && role !== 'guest') return access;
  const scope = { toolsets: toolsetsFor(host, platform, role) };
  return { ...access, who: { id: principalId(platform, from.id), role, scope } };
}

/** A guest's are picked from the MCP servers, so that no built-in toolset, present or future, can reach them. */
function toolsetsFor(host: Host, platform: PlatformName, role: 'owner' | 'guest'): string[] | undefined {
  const { gateway, servers } = host.config.settings;
  const onPlatform = spelledOut(gateway.toolsets[platform]);
  if (role === 'owner') return onPlatform;
  const limits = [onPlatform, spelledOut(gateway.guestToolsets ?? [])];
  const all = servers.map(({ name }) => toolsetOf(name));
  return all.filter((toolset) => limits.every((limit) => limit?.includes(toolset) ?? true));
}

/** Undefined for all, which Hermes' presets (`hermes-telegram`) also mean. A server's name stands for its toolset. */
function spelledOut(names: readonly string[] | undefined): string[] | undefined {
  if (names?.some((name) => /^(all|hermes-(telegram|discord|slack|cli|gateway))$/.test(name))) return undefined;
  return names?.flatMap((name) => [name, toolsetOf(name)]);
}
