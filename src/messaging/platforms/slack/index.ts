import type { KnownBlock } from '@slack/web-api';
import type { Environment } from '../../../lib/runtime.js';
import { oneLine } from '../../../lib/text.js';
import { type OutgoingText, type Platform, PlatformError, type Room } from '../../../types/platform.js';
import { render } from '../markup/render.js';
import type { PlatformOptions } from '../options.js';
import { openClient, type SlackClient } from './client.js';
import { download, UPLOAD_BYTES, upload } from './files.js';
import { listen } from './listen.js';
import { SLACK_MRKDWN } from './markup.js';

const LONGEST_LABEL = 75;
const MOST_PAGES = 20;

export function openSlack(env: Environment, options: PlatformOptions): Platform {
  const client = openClient(env, options.fetch);
  const { call } = client;
  return {
    name: 'slack',
    limits: {
      editIntervalMs: 1500,
      uploadBytes: UPLOAD_BYTES,
      textLength: SLACK_MRKDWN.maxLength,
      textBytes: SLACK_MRKDWN.maxBytes,
    },
    listen: (listener, signal) => listen(client, env, listener, options, signal),
    render: (markdown) => render(markdown, SLACK_MRKDWN),
    async send(to, message, _nonce, signal): Promise<string> {
      if (message.kind === 'file') return upload(client, options.fetch, to, message, signal);
      const { ts } = await call(signal, (web) =>
        web.chat.postMessage({
          channel: to.chatId,
          thread_ts: to.threadId,
          text: message.text,
          ...(message.buttons?.length && { blocks: blocksOf(message) }),
          mrkdwn: !message.plain,
          unfurl_links: false,
          unfurl_media: false,
        }),
      );
      if (ts === undefined) throw new PlatformError('in_doubt', 'Slack did not name the message that it took.');
      return ts;
    },
    async edit(to, ts, message, signal): Promise<void> {
      // Unlike a post, an update is searched for names to ping unless `parse` says otherwise.
      const content = { text: message.text, blocks: blocksOf(message), parse: 'none' } as const;
      await call(signal, (web) => web.chat.update({ channel: to.chatId, ts, ...content }));
    },
    async remove(to, ts, signal): Promise<void> {
      await call(signal, (web) => web.chat.delete({ channel: to.chatId, ts }));
    },
    // Slack has no such sign for an app.
    typing: async () => {},
    download: (file, maxBytes, signal) => download(client, options.fetch, file, maxBytes, signal),
    rooms: (signal) => listRooms(client, signal),
    async directChat(userId, signal): Promise<{ chatId: string }> {
      const { channel } = await call(signal, (web) => web.conversations.open({ users: userId }));
      return { chatId: channel?.id ?? userId };
    },
    account: async (signal) => (await call(signal, (web) => web.auth.test())).user ?? '',
  };
}

function blocksOf({ text, plain, buttons = [] }: OutgoingText): KnownBlock[] {
  if (buttons.length === 0) return [];
  const elements = buttons.map(({ label, data, style }, index) => ({
    type: 'button' as const,
    action_id: `button-${index}`,
    text: { type: 'plain_text' as const, text: oneLine(label, LONGEST_LABEL) },
    value: data,
    style,
  }));
  return [
    // Without `verbatim`, Slack turns the word @channel into a ping.
    { type: 'section', text: plain ? { type: 'plain_text', text } : { type: 'mrkdwn', text, verbatim: true } },
    { type: 'actions', elements },
  ];
}

async function listRooms({ call }: SlackClient, signal: AbortSignal): Promise<Room[]> {
  const { team_id: workspace } = await call(signal, (web) => web.auth.test());
  const rooms: Room[] = [];
  let cursor: string | undefined;
  for (let page = 0; page < MOST_PAGES && cursor !== ''; page++) {
    const query = { types: 'public_channel,private_channel', exclude_archived: true, limit: 999, cursor };
    const { channels = [], response_metadata } = await call(signal, (web) => web.conversations.list(query));
    for (const { id, name = '', is_member } of channels) {
      if (id !== undefined && is_member !== false) rooms.push({ chatId: id, type: 'group', name, workspace });
    }
    cursor = response_metadata?.next_cursor ?? '';
  }
  return rooms;
}
