import { isUtf8 } from 'node:buffer';
import { pathToFileURL } from 'node:url';
import { timeLimit } from '../../../lib/deadline.js';
import { errorMessage } from '../../../lib/errors.js';
import { imageType } from '../../../lib/images.js';
import { oneLine } from '../../../lib/text.js';
import { keepFile } from '../../../messaging/attachments.js';
import { stripHidden } from '../../../policy/text/hidden.js';
import { asAttachment } from '../../../session/attachments.js';
import type { Content } from '../../../types/content.js';
import type { RemoteFile } from '../../../types/platform.js';
import type { Station, Visit } from '../types.js';

const MAX_FILES = 10;
const MAX_FILE_BYTES = 20 * 2 ** 20;
const MAX_INLINE_BYTES = 64 * 1024;
const DOWNLOAD_LIMIT_MS = 120_000;

/** A message as the model gets it. A file that cannot be fetched is named as such, and does not fail the turn. */
export async function contentOf(station: Station, { message }: Visit, signal: AbortSignal): Promise<Content[]> {
  const content: Content[] = message.text.trim() ? [{ type: 'text', text: message.text }] : [];
  for (const [at, file] of message.files.entries()) {
    try {
      if (at >= MAX_FILES) throw new Error(`a message can bring ${MAX_FILES} files at most.`);
      content.push(...(await fetchFile(station, file, signal)));
    } catch (error) {
      signal.throwIfAborted();
      const why = station.host.redactor.redact(errorMessage(error));
      content.push({ type: 'text', text: `[The file ${oneLine(file.name, 100)} could not be received: ${why}]` });
    }
  }
  return content;
}

async function fetchFile({ host, platform }: Station, file: RemoteFile, signal: AbortSignal): Promise<Content[]> {
  const limited = AbortSignal.any([signal, timeLimit(DOWNLOAD_LIMIT_MS)]);
  const data = Buffer.from(await platform.download(file, MAX_FILE_BYTES, limited));
  const name = oneLine(file.name, 100);
  const picture = imageType(data);
  const uri = pathToFileURL(await keepFile(host.home, file.name, data)).href;
  const link: Content = { type: 'resource_link', uri, name, mimeType: picture ?? file.mimeType };
  if (picture) return [link, { type: 'image', mimeType: picture, data: data.toString('base64') }];
  if (data.length > MAX_INLINE_BYTES || !isUtf8(data) || data.includes(0)) return [link];
  return [link, asAttachment(name, host.redactor.redact(stripHidden(data.toString())))];
}
