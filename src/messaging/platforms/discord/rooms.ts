import { type APIGuild, ChannelType, GatewayDispatchEvents, type GatewayDispatchPayload } from '@discordjs/core';
import type { Log } from '../../../lib/runtime.js';
import type { Room } from '../../../types/platform.js';
import { createLookups } from '../lookups.js';
import { LOOKUP_TIMEOUT_MS, optional } from '../requests.js';
import type { DiscordClient } from './client.js';

const THREADS = [ChannelType.PublicThread, ChannelType.PrivateThread, ChannelType.AnnouncementThread];
const POSTABLE = [ChannelType.GuildText, ChannelType.GuildAnnouncement];
const PAGE_SIZE = 200;
/** One connection serves 2,500 servers at most. */
const MOST_PAGES = 13;

interface Channel {
  readonly id: string;
  readonly type: ChannelType;
  readonly name?: string | null;
}

export interface Guild {
  readonly name: string;
  /** The role that Discord makes for a bot. It has the bot's name, so people often mention it instead. */
  readonly botRole?: string;
}

/** What a message does not say about its room. Events supply most of it, but a resumed session has to ask. */
export interface KnownRooms {
  learn(payload: GatewayDispatchPayload, botId: string): void;
  guild(id: string): Promise<Guild | undefined>;
  /** `type` is the channel's, where the event names it. */
  room(id: string, guildId: string, type: ChannelType | undefined): Promise<Room>;
}

export function openRooms({ call }: DiscordClient, log: Log, signal: AbortSignal): KnownRooms {
  const channels = createLookups<Channel>((id) =>
    optional(
      log,
      'discord: looking up a channel',
      call(signal, (api, own) => api.channels.get(id, own), LOOKUP_TIMEOUT_MS),
    ),
  );
  const guilds = createLookups<Guild>((id) =>
    optional(
      log,
      'discord: looking up a server',
      call(signal, async (api, own) => guildOf(await api.guilds.get(id, {}, own)), LOOKUP_TIMEOUT_MS),
    ),
  );
  let bot = '';
  const guildOf = ({ name, roles }: Pick<APIGuild, 'name' | 'roles'>): Guild => ({
    name,
    botRole: roles?.find((role) => role.tags?.bot_id === bot)?.id,
  });
  const keep = ({ id, type, name }: Channel): void => channels.set(id, { id, type, name });
  return {
    learn(payload, botId): void {
      bot = botId;
      switch (payload.t) {
        case GatewayDispatchEvents.GuildCreate:
          guilds.set(payload.d.id, guildOf(payload.d));
          for (const channel of [payload.d.channels ?? [], payload.d.threads ?? []].flat()) keep(channel);
          break;
        case GatewayDispatchEvents.ChannelCreate:
        case GatewayDispatchEvents.ChannelUpdate:
        case GatewayDispatchEvents.ThreadCreate:
        case GatewayDispatchEvents.ThreadUpdate:
          keep(payload.d);
      }
    },
    guild: guilds.get,
    async room(id, guildId, type): Promise<Room> {
      const [channel, guild] = await Promise.all([channels.get(id), guilds.get(guildId)]);
      return roomOf({ id, type: channel?.type ?? type ?? ChannelType.GuildText, name: channel?.name }, guild?.name);
    },
  };
}

export async function listRooms({ call }: DiscordClient, signal: AbortSignal): Promise<Room[]> {
  const rooms: Room[] = [];
  const guilds: { id: string; name: string }[] = [];
  for (let page = 0; page < MOST_PAGES && guilds.length === page * PAGE_SIZE; page++) {
    const query = { limit: PAGE_SIZE, after: guilds.at(-1)?.id };
    guilds.push(...(await call(signal, (api, own) => api.users.getGuilds(query, own))));
  }
  for (const guild of guilds) {
    const channels = await call(signal, (api, own) => api.guilds.getChannels(guild.id, own));
    rooms.push(...channels.filter(({ type }) => POSTABLE.includes(type)).map((channel) => roomOf(channel, guild.name)));
  }
  return rooms;
}

function roomOf({ id, type, name }: Channel, server: string | undefined): Room {
  const room = { chatId: id, name: name ?? '', server };
  return THREADS.includes(type) ? { ...room, type: 'thread', threadId: id } : { ...room, type: 'group' };
}
