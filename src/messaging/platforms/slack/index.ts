// Slack as a `Platform`.
import type { KnownBlock } from '@slack/web-api';
import type { Environment, Fetch } from '../../../lib/runtime.js';
import { oneLine } from '../../../lib/text.js';
import {
  type Address,
  type OutgoingFile,
  type OutgoingText,
  type Platform,
  PlatformError,
  type RemoteFile,
  type Room,
} from '../../../types/platform.js';
import { render } from '../markup/render.js';
import {
  failureOf,
  MEGABYTE,
  type PlatformOptions,
  readDownload,
  refuseOversize,
  TRANSFER_TIMEOUT_MS,
  uploadName,
} from '../requests.js';
import { openClient, type SlackClient } from './client.js';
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

/** Slack takes a gigabyte, but a file is held in memory. */
const UPLOAD_BYTES = 100 * MEGABYTE;

/** Gives the file's id, since Slack does not say which message shows it. */
async function upload(
  client: SlackClient,
  fetch: Fetch,
  to: Address,
  file: OutgoingFile,
  signal: AbortSignal,
): Promise<string> {
  refuseOversize(file.name, file.data.length, UPLOAD_BYTES);
  const id = await stage(client, fetch, file, signal).catch((error) => {
    // Nobody sees a file before the last step, so up to there another attempt is safe.
    throw error instanceof PlatformError && error.failure === 'in_doubt'
      ? new PlatformError('not_sent', error.message)
      : error;
  });
  const where = to.threadId ? { channel_id: to.chatId, thread_ts: to.threadId } : { channel_id: to.chatId };
  await client.call(signal, (web) => web.files.completeUploadExternal({ files: [{ id, title: file.name }], ...where }));
  return id;
}

async function stage(
  client: SlackClient,
  fetch: Fetch,
  { name, data }: OutgoingFile,
  signal: AbortSignal,
): Promise<string> {
  const request = { filename: uploadName(name), length: data.length };
  const { upload_url: url, file_id: id } = await client.call(signal, (web) => web.files.getUploadURLExternal(request));
  if (url === undefined || id === undefined) throw new PlatformError('refused', `Slack gave no address for ${name}.`);
  const post = async (own: AbortSignal): Promise<void> => {
    const headers = { 'content-type': 'application/octet-stream' };
    const response = await fetch(url, { method: 'POST', headers, body: data, signal: own });
    await response.body?.cancel();
    if (!response.ok)
      throw new PlatformError(failureOf(response), `Slack answered the upload with HTTP ${response.status}.`);
  };
  await client.attempt(signal, post, TRANSFER_TIMEOUT_MS);
  return id;
}

export async function download(
  client: SlackClient,
  fetch: Fetch,
  file: RemoteFile,
  maxBytes: number,
  signal: AbortSignal,
): Promise<Uint8Array> {
  refuseOversize(file.name, file.bytes, maxBytes);
  // A shared link to another service is a file too, and that service must not be shown the token.
  if (!isSlacks(file.ref, client.apiRoot)) throw new PlatformError('refused', `${file.name} is not kept by Slack.`);
  const get = async (own: AbortSignal): Promise<Uint8Array> => {
    const response = await fetch(file.ref, { headers: { authorization: `Bearer ${client.token}` }, signal: own });
    const isPage = response.ok && response.headers.get('content-type')?.startsWith('text/html');
    if (isPage && !file.mimeType.startsWith('text/html')) {
      await response.body?.cancel();
      throw new PlatformError('refused', `Slack gave its sign-in page for ${file.name}. Add the scope files:read.`);
    }
    return readDownload(response, file, maxBytes);
  };
  return client.attempt(signal, get, TRANSFER_TIMEOUT_MS);
}

function isSlacks(address: string, apiRoot: string): boolean {
  if (!URL.canParse(address)) return false;
  const { origin } = new URL(address);
  return origin === new URL(apiRoot).origin || /^https:\/\/files\.slack(-gov)?\.com$/.test(origin);
}
