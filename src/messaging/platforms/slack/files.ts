import type { Fetch } from '../../../lib/runtime.js';
import { type Address, type OutgoingFile, PlatformError, type RemoteFile } from '../../../types/platform.js';
import { failureOf, readDownload, refuseOversize, uploadName } from '../files.js';
import { MEGABYTE, TRANSFER_TIMEOUT_MS } from '../requests.js';
import type { SlackClient } from './client.js';

/** Slack takes a gigabyte, but a file is held in memory. */
export const UPLOAD_BYTES = 100 * MEGABYTE;

/** Gives the file's id, since Slack does not say which message shows it. */
export async function upload(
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
