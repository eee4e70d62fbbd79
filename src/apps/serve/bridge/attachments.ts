// The files of a message, and which files a bridge client may fetch or send.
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
import { defineTool } from '../../../tools/define.js';
import type { Content } from '../../../types/content.js';
import { type Message, replyText } from '../../../types/model.js';
import { takeMedia } from '../../../types/sending.js';
import { type BridgeClient, requireChat } from './client.js';
import { type BridgeContext, jsonResult, READS_STORE, SESSION_KEY } from './tool.js';

/** As base64 it stays under the 10 MiB that MCP clients take in one message. */
const MAX_MIB = 7;

type Attachment = { listed: JsonObject; path?: string; inline?: Content & { data: string } };

export const attachmentsFetch = defineTool({
  ...READS_STORE,
  name: 'attachments_fetch',
  title: 'Fetch attachments',
  description: 'Lists the pictures and files of one message, and on request returns their contents.',
  parameters: {
    type: 'object',
    properties: {
      session_key: SESSION_KEY,
      message_id: { type: 'string', description: 'From messages_read, or from an event' },
      include_data: {
        type: 'boolean',
        default: false,
        description: `Also return the contents, up to ${MAX_MIB} MiB in all, as blocks after the JSON`,
      },
    },
    required: ['session_key', 'message_id'],
  },
  plan: ({ session_key, message_id, include_data }, { client }: BridgeContext) => ({
    actions: [],
    async run() {
      const found = attachmentsOf(await requireMessage(client, session_key, message_id));
      const { attachments, blocks } = include_data
        ? await withData(client, found)
        : { attachments: found.map(({ listed }) => listed), blocks: [] };
      return jsonResult({ message_id, count: attachments.length, attachments }, blocks);
    },
  }),
});

async function requireMessage(client: BridgeClient, sessionKey: string, id: string): Promise<Message> {
  const { transcripts, chats } = client.host.store;
  const chat = await requireChat(client, sessionKey);
  const stored = await transcripts.whole(id);
  if (stored && (await chats.ofConversation(stored.conversationId))?.sessionKey === chat.sessionKey)
    return stored.message;
  throw new PosternError('not_found', `Message not found: ${oneLine(id, 100)}`);
}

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

async function withData(
  client: BridgeClient,
  found: readonly Attachment[],
): Promise<{ attachments: JsonObject[]; blocks: Content[] }> {
  const note = `Not included: it is gone, outside the allowed folders, or past the ${MAX_MIB} MiB of one result.`;
  const attachments: JsonObject[] = [];
  const blocks: Content[] = [];
  let room = MAX_MIB * 2 ** 20;
  for (const { listed, path, inline } of found) {
    const bytes = Buffer.byteLength(inline?.data ?? '', 'base64');
    const held = inline && bytes <= room ? { block: inline, bytes } : undefined;
    const loaded = path ? await loadAttachment(client, path, room) : held;
    attachments.push(
      loaded ? { ...listed, included: true, bytes: loaded.bytes } : { ...listed, included: false, note },
    );
    if (!loaded) continue;
    blocks.push(loaded.block);
    room -= loaded.bytes;
  }
  return { attachments, blocks };
}

/** The real paths of files that the client may send, or why it may not send one. Whether a refused file exists is not told. */
export async function checkSendable(
  client: BridgeClient,
  names: readonly string[],
): Promise<{ files: string[]; refusal?: string }> {
  const { attachFrom, host } = client;
  const files: string[] = [];
  for (const name of names) {
    const path = await locate(client, name, attachFrom);
    if (!path || isGuardedFromReading(path, host.knownPaths)) {
      const why = path ? 'it may hold secrets.' : whyNotFound(attachFrom);
      return { files: [], refusal: `Cannot attach ${oneLine(name, 200)}: ${why}` };
    }
    files.push(path);
  }
  return { files };
}

function whyNotFound(attachFrom: readonly string[]): string {
  return attachFrom.length > 0
    ? `it is no file inside ${attachFrom.join(' or ')}.`
    : 'no folder is allowed. The owner can allow one with: postern mcp serve --attach-from DIR';
}

/** Anyone in a chat can get a model to write `MEDIA:/any/path`, so a message naming a file is no right to read it. */
async function loadAttachment(
  client: BridgeClient,
  given: string,
  maxBytes: number,
): Promise<{ block: Content; bytes: number } | undefined> {
  const { host } = client;
  const path =
    (await locate(client, given, [attachmentsFolder(host.home)])) ?? (await checkSendable(client, [given])).files[0];
  const file = path && (await loadFile(path, maxBytes).catch(() => undefined));
  if (!file) return undefined;
  const { mimeType } = file;
  const data = Buffer.from(file.data);
  const [uri, bytes] = [pathToFileURL(path).href, data.length];
  if (mimeType.startsWith('image/'))
    return { bytes, block: { type: 'image', mimeType, data: data.toString('base64') } };
  const body = isUtf8(data) && !data.includes(0) ? { text: data.toString() } : { blob: data.toString('base64') };
  return { bytes, block: { type: 'resource', resource: { uri, mimeType, ...body } } };
}

async function locate({ host }: BridgeClient, given: string, folders: readonly string[]): Promise<string | undefined> {
  const real = (path: string): Promise<string | undefined> =>
    realpath(resolve(host.workspace, expandTilde(path, host.home.userHome))).catch(() => undefined);
  const [path, ...roots] = await Promise.all([given, ...folders].map(real));
  return path && roots.some((root) => root && isInside(root, path)) ? path : undefined;
}
