import { isUtf8 } from 'node:buffer';
import { realpath } from 'node:fs/promises';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { PosternError } from '../../../lib/errors.js';
import { expandTilde } from '../../../lib/home.js';
import { oneLine } from '../../../lib/text.js';
import { attachmentsFolder, loadFile } from '../../../messaging/attachments.js';
import { isGuardedFromReading, isInside } from '../../../policy/paths.js';
import type { Content } from '../../../types/content.js';
import type { Visit } from './client.js';

/** The real path of a file that the client may send. Whether a refused file exists is not told. */
export async function sendablePath(visit: Visit, given: string): Promise<string> {
  const { attachFrom, host } = visit;
  const path = await locate(visit, given, attachFrom);
  if (path && !isGuardedFromReading(path, host.knownPaths)) return path;
  const why = path
    ? 'it may hold secrets.'
    : attachFrom.length > 0
      ? `it is no file inside ${attachFrom.join(' or ')}.`
      : 'no folder is allowed. The owner can allow one with: postern mcp serve --attach-from DIR';
  throw new PosternError('attachment_refused', `Cannot attach ${oneLine(given, 200)}: ${why}`);
}

/** Anyone in a chat can get a model to write `MEDIA:/any/path`, so a message naming a file is no right to read it. */
export async function loadAttachment(
  visit: Visit,
  given: string,
  maxBytes: number,
): Promise<{ block: Content; bytes: number } | undefined> {
  const { host } = visit;
  const path =
    (await locate(visit, given, [attachmentsFolder(host.home)])) ?? (await sendablePath(visit, given).catch(() => ''));
  const file = path && (await loadFile(path, maxBytes).catch(() => undefined));
  if (!file) return undefined;
  const { mimeType } = file;
  const data = Buffer.from(file.data);
  const [uri, bytes] = [pathToFileURL(path).href, data.length];
  if (mimeType.startsWith('image/'))
    return { bytes, block: { type: 'image', mimeType, data: data.toString('base64') } };
  const body =
    isUtf8(data) && !data.includes(0)
      ? { text: host.redactor.redact(data.toString()) }
      : { blob: data.toString('base64') };
  return { bytes, block: { type: 'resource', resource: { uri, mimeType, ...body } } };
}

async function locate({ host }: Visit, given: string, folders: readonly string[]): Promise<string | undefined> {
  const real = (path: string): Promise<string | undefined> =>
    realpath(resolve(host.workspace, expandTilde(path, host.home.userHome))).catch(() => undefined);
  const [path, ...roots] = await Promise.all([given, ...folders].map(real));
  return path && roots.some((root) => root && isInside(root, path)) ? path : undefined;
}
