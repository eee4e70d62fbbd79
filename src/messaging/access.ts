// Who may talk to a bot, and whether as an owner or a guest.
import type { GatewaySettings } from '../config/settings.js';
import type { Environment } from '../lib/runtime.js';
import type { Person, PlatformName, Room } from '../types/platform.js';

export interface AccessRules {
  readonly env: Environment;
  readonly settings: { readonly gateway: GatewaySettings };
}

/** `rule` names what decided, for the log. Only a `stranger` may be offered a pairing code. */
export type Access = { readonly role: 'owner' | 'guest' | 'stranger' | 'ignored'; readonly rule: string };

export function variable(platform: PlatformName, suffix: string): string {
  return `${platform.toUpperCase()}_${suffix}`;
}

export function principalId(platform: PlatformName, userId: string): string {
  return `${platform}:${userId}`;
}

/** Only being listed by id makes an owner. A role, a room or a bot that is open to all makes a guest. */
export function judgeAccess(
  { env, settings }: AccessRules,
  { platform, from, room }: { platform: PlatformName; from: Person; room: Room },
  paired: boolean,
): Access {
  if (from.isBot) return { role: 'ignored', rule: 'bots are never answered' };
  const inGroup = room.type !== 'dm';
  const closed = inGroup && whyClosed(env, platform, room);
  if (closed) return { role: 'ignored', rule: closed };
  const lists = userLists(platform);
  const list = lists.find((name) => listed(env, name).includes(from.id));
  if (list && isNamedOwner(settings.gateway, platform, from.id)) return { role: 'owner', rule: list };
  if (list) return { role: 'guest', rule: `in ${list}, but not in gateway.owners` };
  if (paired) return { role: 'guest', rule: 'paired' };

  const among = (name: string, ids: readonly string[]): string | false =>
    listed(env, name).some((id) => ids.includes(id)) && name;
  const isOn = (name: string): string | false => /^(1|true|yes|on)$/i.test(env[name]?.trim() ?? '') && name;
  const rule = [
    ...lists.map((name) => among(name, ['*'])),
    ...[variable(platform, 'ALLOW_ALL_USERS'), 'GATEWAY_ALLOW_ALL_USERS'].map(isOn),
    platform === 'telegram' && inGroup && among('TELEGRAM_GROUP_ALLOWED_USERS', [from.id]),
    platform === 'telegram' && inGroup && among('TELEGRAM_GROUP_ALLOWED_CHATS', [room.chatId]),
    platform === 'discord' && among('DISCORD_ALLOWED_ROLES', from.roles ?? []),
  ].find(Boolean);
  return rule ? { role: 'guest', rule } : { role: 'stranger', rule: `not in ${lists.join(' or ')}, and not paired` };
}

function whyClosed(env: Environment, platform: PlatformName, { chatId }: Room): string | undefined {
  const names = (list: string): boolean => listed(env, list).some((id) => id === chatId || id === '*');
  const allowed = variable(platform, platform === 'telegram' ? 'ALLOWED_CHATS' : 'ALLOWED_CHANNELS');
  if (listed(env, allowed).length > 0 && !names(allowed)) return `the channel is not in ${allowed}`;
  const ignored = 'DISCORD_IGNORED_CHANNELS';
  return platform === 'discord' && names(ignored) ? `the channel is in ${ignored}` : undefined;
}

export function ownersOf({ env, settings }: AccessRules, platform: PlatformName): string[] {
  const ids = userLists(platform).flatMap((name) => listed(env, name));
  return [...new Set(ids)].filter((id) => id !== '*' && isNamedOwner(settings.gateway, platform, id));
}

function userLists(platform: PlatformName): string[] {
  return [variable(platform, 'ALLOWED_USERS'), 'GATEWAY_ALLOWED_USERS'];
}

function isNamedOwner({ owners }: GatewaySettings, platform: PlatformName, userId: string): boolean {
  return owners?.some((entry) => entry === userId || entry === principalId(platform, userId)) ?? true;
}

/** Commas or spaces, with or without the brackets and quotes of a pasted list. */
export function listed(env: Environment, name: string): string[] {
  return (env[name] ?? '').split(/[\s,;[\]"']+/).filter(Boolean);
}
