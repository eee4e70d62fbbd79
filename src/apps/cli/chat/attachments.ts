import { readFile, realpath, stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import { PosternError } from '../../../lib/errors.js';
import { decodeForShowing, withNote } from '../../../lib/files.js';
import { expandTilde } from '../../../lib/home.js';
import { clip } from '../../../lib/text.js';
import { judgePath } from '../../../policy/paths.js';
import { stripHidden } from '../../../policy/text/hidden.js';
import { asAttachment } from '../../../session/attachments.js';
import { type Content, contentText } from '../../../types/content.js';
import { verdictOf } from '../../../types/findings.js';
import { readImage } from '../commands/chat/prepare.js';
import { style } from '../style.js';
import type { Chat } from './chat.js';

const MAX_TEXT_BYTES = 256 * 1024;
const MENTION = /(?<=^|\s)@(?:"([^"\n]+)"|(\S+))/g;

/** The content of each `@file` and `@server:uri` in a message. Any other `@word` is just text. */
export async function attachmentsOf(chat: Chat, text: string, signal: AbortSignal): Promise<Content[]> {
  const content: Content[] = [];
  for (const name of new Set([...text.matchAll(MENTION)].map(([, quoted, bare]) => quoted ?? bare ?? ''))) {
    const attached = (await resource(chat, name, signal)) ?? (await file(chat, name));
    if (attached) chat.screen.show(`attached ${name}`, style.dim);
    content.push(...(attached ?? []));
  }
  return content;
}

async function resource({ host, session }: Chat, name: string, signal: AbortSignal): Promise<Content[] | undefined> {
  const server = host.config.settings.servers.find((one) => name.startsWith(`${one.name}:`))?.name;
  if (!server) return undefined;
  const args = { uri: name.slice(server.length + 1) };
  const { content } = await session.readFromServer({ server, tool: 'resources/read', args }, signal);
  const text = clip(contentText(content.filter(({ type }) => type !== 'image')), MAX_TEXT_BYTES);
  return [asAttachment(name, text), ...content.filter(({ type }) => type === 'image')];
}

async function file({ host, session, screen }: Chat, name: string): Promise<Content[] | undefined> {
  // The name may end a sentence.
  for (const candidate of new Set([name, name.replace(/[.,;:!?)]+$/, '')])) {
    const given = resolve(session.folder, expandTilde(candidate, host.home.userHome));
    const info = await stat(given).catch(() => undefined);
    if (!info?.isFile()) continue;
    const refuse = (why: string): PosternError =>
      new PosternError('bad_attachment', `Cannot attach ${candidate}: ${why}`);
    const findings = judgePath({ kind: 'read', given, path: await realpath(given) }, host.knownPaths, {
      protectRuleFiles: false,
    });
    if (verdictOf(findings) === 'deny') throw refuse("it is one of postern's own secrets or stores.");
    if (/\.(png|jpe?g|gif|webp)$/i.test(given)) return [await readImage(given)];
    if (info.size > MAX_TEXT_BYTES)
      throw refuse('it is over 256 KiB. Name it without the @, and the model reads what it needs.');
    const shown = decodeForShowing(await readFile(given), candidate);
    if (shown.text.includes('\0'))
      throw refuse('it is neither text nor an image. If it is UTF-16 without a byte order mark, save it as UTF-8.');
    if (shown.note) screen.show(shown.note, style.dim);
    return [asAttachment(candidate, host.redactor.redact(stripHidden(withNote(shown))))];
  }
  return undefined;
}
