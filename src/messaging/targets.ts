// Turns a target such as `telegram:42` or a room's name into a chat.
import { timeLimit } from '../lib/deadline.js';
import { errorMessage, PosternError } from '../lib/errors.js';
import type { Log } from '../lib/runtime.js';
import { nearest, oneLine } from '../lib/text.js';
import type { Directory, DirectoryEntry } from '../store/messaging/directory.js';
import { isPlatformName, PLATFORM_NAMES, type PlatformName, type Platforms } from '../types/platform.js';
import type { Destination } from '../types/sending.js';
import { type AccessRules, ownersOf, variable } from './access.js';

export interface TargetOptions {
  readonly config: AccessRules;
  readonly directory: Directory;
  readonly platforms: Platforms;
  readonly log: Log;
}

const LOOK_UP_LIMIT_MS = 20_000;

const ADDRESSES: Readonly<Record<PlatformName, RegExp>> = {
  telegram: /^(-?\d{1,20})(?::(\d{1,20}))?$/,
  discord: /^(\d{1,20})(?::(\d{1,20}))?$/,
  slack: /^([CDGUW][A-Z0-9]{1,20})(?::(\d{1,20}\.\d{1,10}))?$/,
};

export async function resolveTarget(options: TargetOptions, target: string): Promise<Destination> {
  const [, first = '', rest = ''] = /^([^:]*):?(.*)$/s.exec(target.trim()) ?? [];
  const platform = first.toLowerCase();
  if (!isPlatformName(platform)) {
    throw unknown(`"${oneLine(target, 80)}" is no target. It starts with one of: ${PLATFORM_NAMES.join(', ')}.`);
  }
  if (!options.platforms.configured.includes(platform)) {
    const token = variable(platform, 'BOT_TOKEN');
    throw new PosternError('platform_not_set_up', `${token} is not set. Run: postern gateway setup ${platform}`);
  }
  const home = variable(platform, 'HOME_CHANNEL');
  const address = rest.trim() || options.config.env[home]?.trim();
  if (!address) throw unknown(`${platform} has no home channel. Set ${home}, or name a chat: ${platform}:CHAT_ID.`);
  const [, chatId, threadId] = ADDRESSES[platform].exec(address) ?? [];
  return chatId ? byId(options, { platform, chatId, threadId }) : byName(options, platform, address);
}

async function byId({ platforms, directory }: TargetOptions, given: Destination): Promise<Destination> {
  const { platform, chatId, threadId } = given;
  if (platform === 'slack' && /^[UW]/.test(chatId)) return directChat(platforms, platform, chatId);
  if (platform !== 'discord') return given;
  if (threadId) return { platform, chatId: threadId, threadId };
  const entry = (await directory.list(platform)).find((known) => known.chatId === chatId);
  return entry ? destinationOf(entry) : given;
}

async function byName(options: TargetOptions, platform: PlatformName, name: string): Promise<Destination> {
  const wanted = name.toLowerCase().replace(/(^|\/)[#@]/, '$1');
  // `#ada` must never reach a person who has called themself ada, nor `@ada` a channel.
  const fits = (entry: DirectoryEntry): boolean =>
    !name.startsWith(entry.type === 'dm' ? '#' : '@') &&
    [entry.name, `${entry.server}/${entry.name}`].some((known) => known.toLowerCase() === wanted);
  let entries = await options.directory.list(platform);
  if (!entries.some(fits)) {
    await refreshDirectory(options, platform, timeLimit(LOOK_UP_LIMIT_MS));
    entries = await options.directory.list(platform);
  }
  const all = entries.filter(fits);
  const found = all.some(({ threadId }) => !threadId) ? all.filter(({ threadId }) => !threadId) : all;
  const [only] = found;
  if (only && found.length === 1) return destinationOf(only);
  const shown = `${platform}:${oneLine(name, 80)}`;
  if (only) {
    const choices = found.map(({ target, server }) => (server ? `${target} (${server})` : target));
    throw unknown(`${shown} could be any of: ${choices.join(', ')}. Give one of these.`);
  }
  const guess = nearest(wanted, entries.map((entry) => entry.name).filter(Boolean));
  throw unknown(`${shown} is not known.${guess ? ` Did you mean ${guess}?` : ''} See: postern send --list`);
}

/** Asks the platform which rooms there are. If that fails, the stored ones still serve. */
export async function refreshDirectory(options: TargetOptions, name: PlatformName, signal: AbortSignal): Promise<void> {
  try {
    await options.directory.add(name, await (await options.platforms.open(name)).rooms(signal));
  } catch (error) {
    options.log('warning', `${name}: its channels could not be listed: ${errorMessage(error)}`);
  }
}

/** The home channels, or where none is set the owners' private chats. */
export async function findHomes(options: TargetOptions): Promise<Destination[]> {
  const { config, platforms, log } = options;
  const withHome = platforms.configured.filter((name) => config.env[variable(name, 'HOME_CHANNEL')]?.trim());
  const lookUps =
    withHome.length > 0
      ? withHome.map((name) => resolveTarget(options, name))
      : platforms.configured.flatMap((name) => ownersOf(config, name).map((id) => directChat(platforms, name, id)));
  return (await Promise.allSettled(lookUps)).flatMap((result) => {
    if (result.status === 'fulfilled') return result.value;
    log('warning', `A home channel was not found: ${errorMessage(result.reason)}`);
    return [];
  });
}

async function directChat(platforms: Platforms, platform: PlatformName, userId: string): Promise<Destination> {
  const adapter = await platforms.open(platform);
  return { platform, ...(await adapter.directChat(userId, timeLimit(LOOK_UP_LIMIT_MS))) };
}

function destinationOf({ platform, chatId, threadId }: DirectoryEntry): Destination {
  return { platform, chatId, threadId: threadId || undefined };
}

function unknown(message: string): PosternError {
  return new PosternError('unknown_target', message);
}
