// Discord as a `Platform`.
import { ButtonStyle, ComponentType, MessageFlags, type RESTPostAPIChannelMessageJSONBody } from '@discordjs/core';
import type { Environment } from '../../../lib/runtime.js';
import { oneLine } from '../../../lib/text.js';
import type { Address, OutgoingText, Platform } from '../../../types/platform.js';
import { render } from '../markup/render.js';
import type { PlatformOptions } from '../requests.js';
import { MEGABYTE, optional, readDownload, refuseOversize, TRANSFER_TIMEOUT_MS, uploadName } from '../requests.js';
import { openClient } from './client.js';
import { listen } from './listen.js';
import { DISCORD_MARKDOWN } from './markup.js';
import { listRooms } from './rooms.js';

const UPLOAD_BYTES = 10 * MEGABYTE;
const LONGEST_LABEL = 80;
const STYLES = { primary: ButtonStyle.Primary, danger: ButtonStyle.Danger, usual: ButtonStyle.Secondary } as const;

export function openDiscord(env: Environment, options: PlatformOptions): Platform {
  const client = openClient(env, options.fetch);
  const { call } = client;
  return {
    name: 'discord',
    limits: { editIntervalMs: 1200, uploadBytes: UPLOAD_BYTES, textLength: DISCORD_MARKDOWN.maxLength },
    listen: (listener, signal) => listen(client, listener, options, signal),
    render: (markdown) => render(markdown, DISCORD_MARKDOWN),
    async send(to, message, nonce, signal): Promise<string> {
      const once = { nonce, enforce_nonce: true };
      if (message.kind === 'text') {
        const body = { ...bodyOf(message), ...once };
        return (await call(signal, (api, own) => api.channels.createMessage(channelOf(to), body, own))).id;
      }
      refuseOversize(message.name, message.data.length, UPLOAD_BYTES);
      const files = [{ name: uploadName(message.name), contentType: message.mimeType, data: message.data }];
      const body = { files, allowed_mentions: { parse: [] }, ...once };
      return (
        await call(signal, (api, own) => api.channels.createMessage(channelOf(to), body, own), TRANSFER_TIMEOUT_MS)
      ).id;
    },
    async edit(to, messageId, message, signal): Promise<void> {
      await call(signal, (api, own) => api.channels.editMessage(channelOf(to), messageId, bodyOf(message), own));
    },
    remove: (to, messageId, signal) =>
      call(signal, (api, own) => api.channels.deleteMessage(channelOf(to), messageId, own)),
    typing: (to, signal) =>
      optional(
        options.log,
        'discord: typing',
        call(signal, (api, own) => api.channels.showTyping(channelOf(to), own)),
      ),
    async download(file, maxBytes, signal): Promise<Uint8Array> {
      refuseOversize(file.name, file.bytes, maxBytes);
      const fetchFile = async (own: AbortSignal): Promise<Uint8Array> =>
        readDownload(await options.fetch(file.ref, { signal: own }), file, maxBytes);
      return client.attempt(signal, fetchFile, TRANSFER_TIMEOUT_MS);
    },
    rooms: (signal) => listRooms(client, signal),
    directChat: async (userId, signal) => ({
      chatId: (await call(signal, (api, own) => api.users.createDM(userId, own))).id,
    }),
    account: async (signal) => (await call(signal, (api, own) => api.users.getCurrent(own))).username,
  };
}

function channelOf({ chatId, threadId }: Address): string {
  return threadId ?? chatId;
}

function bodyOf({ text, buttons = [] }: OutgoingText): RESTPostAPIChannelMessageJSONBody {
  const row = buttons.map(({ label, data, style }) => ({
    type: ComponentType.Button as const,
    label: oneLine(label, LONGEST_LABEL),
    custom_id: data,
    style: STYLES[style ?? 'usual'],
  }));
  return {
    content: text,
    allowed_mentions: { parse: [] },
    flags: MessageFlags.SuppressEmbeds,
    components: row.length > 0 ? [{ type: ComponentType.ActionRow, components: row }] : [],
  };
}
