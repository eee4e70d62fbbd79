// Receives Discord's events, and reads them as messages and button presses.
import {
  type APIInteraction,
  type APIUser,
  ApplicationCommandOptionType,
  ApplicationCommandType,
  ChannelType,
  GatewayDispatchEvents,
  type GatewayDispatchPayload,
  type GatewayMessageCreateDispatchData,
  type GatewayReadyDispatchData,
  InteractionType,
  MessageFlags,
  MessageType,
} from '@discordjs/core';
import type { Connect, Log } from '../../../lib/runtime.js';
import { oneLine } from '../../../lib/text.js';
import { type Inbound, type Listener, type Person, PlatformError, type Room } from '../../../types/platform.js';
import { openIntake, stayConnected } from '../listening.js';
import { asForwarded } from '../markup/blocks.js';
import { optional, type PlatformOptions, UNKNOWN_TYPE } from '../requests.js';
import type { DiscordClient } from './client.js';
import { DISCORD_MARKDOWN } from './markup.js';
import { type KnownRooms, openRooms } from './rooms.js';
import { readSession, runSocket, type Session, writeSession } from './socket.js';

const LONGEST_DESCRIPTION = 100;

interface Listening {
  readonly client: DiscordClient;
  readonly listener: Listener;
  readonly knownRooms: KnownRooms;
  readonly log: Log;
  readonly connect: Connect;
  readonly signal: AbortSignal;
  session: Session | undefined;
}

export function listen(
  client: DiscordClient,
  listener: Listener,
  options: PlatformOptions,
  signal: AbortSignal,
): Promise<void> {
  const { log, connect } = options;
  const knownRooms = openRooms(client, log, signal);
  const session = readSession(listener.cursor);
  const listening: Listening = { client, listener, knownRooms, log, connect, signal, session };
  return stayConnected((connected) => runConnection(listening, connected), listener, options, signal);
}

async function runConnection(listening: Listening, connected: (account: string) => void): Promise<void> {
  const { client, connect, signal } = listening;
  const gateway = await client.call(signal, (api, own) => api.gateway.getBot(own));
  if (listening.session?.gateway !== gateway.url) listening.session = undefined;
  const starts = gateway.session_start_limit;
  // Discord resets the token of a bot that goes past this limit.
  if (listening.session === undefined && starts?.remaining === 0) {
    throw new PlatformError('rate_limited', "The bot has used up today's connections.", { waitMs: starts.reset_after });
  }

  const unwanted = new AbortController();
  const intake = openIntake((reason) => unwanted.abort(reason));
  const dispatch = (payload: GatewayDispatchPayload): void =>
    intake.add(async () => {
      if (payload.t === GatewayDispatchEvents.Ready) begin(listening, payload.d, gateway.url);
      await store(listening, payload);
      if (listening.session) connected(listening.session.botName);
    });
  const socket = { token: client.token, gatewayUrl: gateway.url, resume: listening.session, connect, dispatch };
  const { error, resumable } = await runSocket(socket, AbortSignal.any([signal, unwanted.signal]));
  const reason: unknown = unwanted.signal.reason ?? error;
  await intake.close();
  if (!resumable) listening.session = undefined;
  throw reason;
}

function begin(listening: Listening, ready: GatewayReadyDispatchData, gateway: string): void {
  const { client, listener, log, signal } = listening;
  const { session_id: sessionId, resume_gateway_url: resumeURL = gateway, user } = ready;
  listening.session = { gateway, sessionId, resumeURL, sequence: 0, botId: user.id, botName: user.username };
  const commands = listener.commands.map(({ name, description }) => ({
    name,
    description: oneLine(description, LONGEST_DESCRIPTION),
    options: [
      { type: ApplicationCommandOptionType.String as const, name: 'text', description: 'What follows the command' },
    ],
  }));
  const listing = client.call(signal, (api, own) =>
    api.applicationCommands.bulkOverwriteGlobalCommands(ready.application.id, commands, own),
  );
  void optional(log, 'discord: listing commands', listing);
}

async function store(listening: Listening, payload: GatewayDispatchPayload): Promise<void> {
  const { listener, log, session } = listening;
  if (session === undefined) return;
  const inbound = await optional(log, 'discord: reading an event', read(payload, session.botId, listening.knownRooms));
  const answer = inbound && (await listener.receive(inbound));
  if (inbound && payload.t === GatewayDispatchEvents.InteractionCreate) {
    void optional(log, 'discord: answering an interaction', respond(listening, payload.d, inbound, answer));
  }
  listening.session = { ...session, sequence: Math.max(session.sequence, payload.s ?? 0) };
  if (inbound || payload.t === GatewayDispatchEvents.Ready) await listener.saveCursor(writeSession(listening.session));
}

async function read(
  payload: GatewayDispatchPayload,
  botId: string,
  knownRooms: KnownRooms,
): Promise<Inbound | undefined> {
  knownRooms.learn(payload, botId);
  if (payload.t === GatewayDispatchEvents.MessageCreate) return readMessage(payload.d, botId, knownRooms);
  return payload.t === GatewayDispatchEvents.InteractionCreate ? readInteraction(payload.d, knownRooms) : undefined;
}

/** A command must be answered with a message. It is shown to the sender alone, and the real reply follows. */
function respond(
  { client, signal }: Listening,
  { id, token }: APIInteraction,
  inbound: Inbound,
  answer: string | undefined,
): Promise<unknown> {
  const text = answer ?? (inbound.kind === 'message' ? inbound.text.split(' ')[0] : undefined);
  if (!text) return client.call(signal, (api, own) => api.interactions.deferMessageUpdate(id, token, {}, own));
  const content = oneLine(text, DISCORD_MARKDOWN.maxLength);
  const reply = { content, flags: MessageFlags.Ephemeral, allowed_mentions: { parse: [] } };
  return client.call(signal, (api, own) => api.interactions.reply(id, token, reply, own));
}

async function readMessage(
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

async function readInteraction(interaction: APIInteraction, knownRooms: KnownRooms): Promise<Inbound | undefined> {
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
