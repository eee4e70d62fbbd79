import { isUtf8 } from 'node:buffer';
import { realpath } from 'node:fs/promises';
import { resolve } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { PosternError } from '../../../lib/errors.js';
import { expandTilde } from '../../../lib/home.js';
import type { JsonObject } from '../../../lib/json.js';
import { oneLine } from '../../../lib/text.js';
import { attachmentsFolder, loadFile } from '../../../messaging/attachments.js';
import { isGuardedFromReading, isInside } from '../../../policy/paths.js';
import type { Content } from '../../../types/content.js';
import { type Message, replyText } from '../../../types/model.js';
import { takeMedia } from '../../../types/sending.js';
import { type BridgeClient, requireChat } from './client.js';
import { type BridgeTool, type Call, defineTool, flag, SESSION_KEY, text } from './tool.js';

/** As base64 it stays under the 10 MiB that MCP clients take in one message. */
const MAX_MIB = 7;

type Attachment = { listed: JsonObject; path?: string; inline?: Content & { data: string } };

export const attachmentsFetch: BridgeTool = defineTool({
  name: 'attachments_fetch',
  title: 'Fetch attachments',
  description: 'Lists the pictures and files of one message, and on request returns their contents.',
  parameters: {
    session_key: SESSION_KEY,
    message_id: text('From messages_read, or from an event'),
    include_data: flag(`Also return the contents, up to ${MAX_MIB} MiB in all, as blocks after the JSON`),
  },
  async run({ session_key, message_id, include_data }, call) {
    const { transcripts, chats } = call.host.store;
    const { sessionKey } = await requireChat(call, session_key);
    const stored = await transcripts.whole(message_id);
    if (!stored || (await chats.ofConversation(stored.conversationId))?.sessionKey !== sessionKey) {
      throw new PosternError('not_found', `Message not found: ${oneLine(message_id, 100)}`);
    }
    const found = attachmentsOf(stored.message);
    const attachments = include_data ? await withData(found, call) : found.map(({ listed }) => listed);
    return { message_id, count: attachments.length, attachments };
  },
});

function attachmentsOf(message: Message): Attachment[] {
  if (message.role === 'tool') return [];
  if (message.role === 'assistant') {
    return takeMedia(replyText(message)).paths.map((path) => ({ path, listed: { type: 'media', path } }));
  }
  const files = message.content.flatMap(linkedFile);
  if (files.length > 0) return files;
  return message.content.flatMap((block): Attachment[] => {
    if (block.type === 'text') return [];
    // Only an import keeps a link that is no file, and then it is a picture's.
    if (block.type === 'resource_link') return [{ listed: { type: 'image', url: block.uri } }];
    const listed = { type: block.type, data: 'mimeType' in block ? { mimeType: block.mimeType } : {} };
    return [{ listed, inline: block.type === 'image' ? block : undefined }];
  });
}

function linkedFile(block: Content): Attachment[] {
  if (block.type !== 'resource_link' || !block.uri.startsWith('file:///')) return [];
  const { uri: url, name, mimeType } = block;
  const path = fileURLToPath(url);
  const source = mimeType?.startsWith('image/') ? { type: 'image', url } : { type: 'media', path };
  return [{ path, listed: { ...source, name, mime_type: mimeType } }];
}

async function withData(attachments: readonly Attachment[], call: Call): Promise<JsonObject[]> {
  const note = `Not included: it is gone, outside the allowed folders, or past the ${MAX_MIB} MiB of one result.`;
  const described: JsonObject[] = [];
  let room = MAX_MIB * 2 ** 20;
  for (const { listed, path, inline } of attachments) {
    const bytes = Buffer.byteLength(inline?.data ?? '', 'base64');
    const held = inline && bytes <= room ? { block: inline, bytes } : undefined;
    const loaded = path ? await loadAttachment(call, path, room) : held;
    described.push(loaded ? { ...listed, included: true, bytes: loaded.bytes } : { ...listed, included: false, note });
    if (!loaded) continue;
    call.enclose(loaded.block);
    room -= loaded.bytes;
  }
  return described;
}

/** The real path of a file that the client may send. Whether a refused file exists is not told. */
export async function sendablePath(client: BridgeClient, given: string): Promise<string> {
  const { attachFrom, host } = client;
  const path = await locate(client, given, attachFrom);
  if (path && !isGuardedFromReading(path, host.knownPaths)) return path;
  const why = path
    ? 'it may hold secrets.'
    : attachFrom.length > 0
      ? `it is no file inside ${attachFrom.join(' or ')}.`
      : 'no folder is allowed. The owner can allow one with: postern mcp serve --attach-from DIR';
  throw new PosternError('attachment_refused', `Cannot attach ${oneLine(given, 200)}: ${why}`);
}

/** Anyone in a chat can get a model to write `MEDIA:/any/path`, so a message naming a file is no right to read it. */
async function loadAttachment(
  client: BridgeClient,
  given: string,
  maxBytes: number,
): Promise<{ block: Content; bytes: number } | undefined> {
  const { host } = client;
  const path =
    (await locate(client, given, [attachmentsFolder(host.home)])) ??
    (await sendablePath(client, given).catch(() => ''));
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

async function locate({ host }: BridgeClient, given: string, folders: readonly string[]): Promise<string | undefined> {
  const real = (path: string): Promise<string | undefined> =>
    realpath(resolve(host.workspace, expandTilde(path, host.home.userHome))).catch(() => undefined);
  const [path, ...roots] = await Promise.all([given, ...folders].map(real));
  return path && roots.some((root) => root && isInside(root, path)) ? path : undefined;
}
