import {
  type APIInteraction,
  type APIUser,
  ApplicationCommandOptionType,
  ApplicationCommandType,
  ChannelType,
  type GatewayMessageCreateDispatchData,
  InteractionType,
  MessageType,
} from '@discordjs/core';
import type { Inbound, Person, Room } from '../../../types/platform.js';
import { UNKNOWN_TYPE } from '../files.js';
import { asForwarded } from '../forwarded.js';
import type { KnownRooms } from './rooms.js';

export async function readMessage(
  message: GatewayMessageCreateDispatchData,
  botId: string,
  knownRooms: KnownRooms,
): Promise<Inbound | undefined> {
  const { id, author, guild_id: guildId, content, type = MessageType.Default } = message;
  if (author.id === botId || (type !== MessageType.Default && type !== MessageType.Reply)) return undefined;
  const forwarded = message.message_snapshots?.[0]?.message;
  const files = ((forwarded ?? message).attachments ?? []).map(({ url, filename, content_type, size }) => ({
    ref: url,
    name: filename,
    mimeType: content_type?.split(';')[0] ?? UNKNOWN_TYPE,
    bytes: size,
  }));
  if (!content && !forwarded?.content && files.length === 0) return undefined;

  const from = personOf(author, message.member?.roles, message.webhook_id !== undefined);
  const room = guildId
    ? await knownRooms.room(message.channel_id, guildId, message.channel_type)
    : directRoom(message.channel_id, from);
  const botRole = guildId && (await knownRooms.guild(guildId))?.botRole;
  const text = content.replace(/<@[!&]?(\d+)>[,:]? ?/g, (mention, who) =>
    who === botId || who === botRole ? '' : mention,
  );
  const addressed = [...(message.mentions ?? []), message.referenced_message?.author];
  const mentioned = text !== content || addressed.some((user) => user?.id === botId);
  const said = forwarded ? asForwarded(forwarded.content) : text.trim();
  return { kind: 'message', id, messageId: id, room, from, text: said, files, mentioned };
}

export async function readInteraction(
  interaction: APIInteraction,
  knownRooms: KnownRooms,
): Promise<Inbound | undefined> {
  const { id, channel, member, guild_id: guildId } = interaction;
  const user = member?.user ?? interaction.user;
  const chatId = channel?.id ?? interaction.channel_id;
  if (user === undefined || chatId === undefined || channel?.type === ChannelType.GroupDM) return undefined;
  const from = personOf(user, member?.roles, false);
  const room = guildId ? await knownRooms.room(chatId, guildId, channel?.type) : directRoom(chatId, from);
  if (interaction.type === InteractionType.MessageComponent) {
    return { kind: 'press', id, messageId: interaction.message.id, room, from, data: interaction.data.custom_id };
  }
  if (interaction.type !== InteractionType.ApplicationCommand) return undefined;
  const { data } = interaction;
  if (data.type !== ApplicationCommandType.ChatInput) return undefined;
  const rest = (data.options ?? []).flatMap((option) =>
    option.type === ApplicationCommandOptionType.String ? option.value : [],
  );
  const text = [`/${data.name}`, ...rest].join(' ');
  return { kind: 'message', id, messageId: id, room, from, text, files: [], mentioned: true };
}

function directRoom(chatId: string, { name }: Person): Room {
  return { chatId, type: 'dm', name };
}

function personOf(user: APIUser, roles: string[] | undefined, isWebhook: boolean): Person {
  return { id: user.id, name: user.global_name ?? user.username, isBot: user.bot === true || isWebhook, roles };
}
