import { existsSync } from 'node:fs';
import { opendir, readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Host, HostOptions } from '../../../../host.js';
import { errorMessage, PosternError } from '../../../../lib/errors.js';
import { imageType } from '../../../../lib/images.js';
import { findConversation, latestConversationHere } from '../../../../session/find.js';
import type { Content } from '../../../../types/content.js';
import type { Invocation } from '../../command.js';
import type { ChatFlags } from './register.js';

const MAX_IMAGE_BYTES = 20 * 1024 * 1024;

export interface Opened {
  readonly host: Host;
  /** Of the conversation that `--continue` or `--resume` asks for. */
  readonly id?: string;
  /** What the model must know, where that conversation's folder is gone. */
  readonly briefing?: string;
}

/**
 * A conversation goes on in its own folder, since its paths mean that folder's files. The host is opened there, so the
 * trust, grants and rule files are that folder's too.
 */
export async function openForChat(
  invocation: Invocation,
  flags: ChatFlags,
  notify: HostOptions['notify'],
): Promise<Opened> {
  const options = { approvalsOff: flags.yolo, notify };
  if (flags.resume === undefined) {
    const host = await invocation.openHost(options);
    return { host, id: flags.continue ? (await latestConversationHere(host)).id : undefined };
  }
  // Only the store knows the folder. The host that stays gives the config's warnings.
  const finder = await invocation.openHost({ notify: () => {} });
  const { id, workspace } = await findConversation(finder, flags.resume).finally(() => finder.close());
  const here = invocation.cwd;
  if (workspace === '' || workspace === here) return { host: await invocation.openHost(options), id };
  if (await canEnter(workspace)) {
    invocation.tell(`Working in ${workspace}, the folder of this conversation.`);
    return { host: await invocation.openHost({ ...options, workspace }), id };
  }
  const moved = `This conversation began in ${workspace}, which is gone or cannot be opened. It goes on in ${here}.`;
  invocation.tell(`warning: ${moved}`);
  const briefing = `${moved} Paths in earlier messages may mean other files now, so read a file before you change it.`;
  return { host: await invocation.openHost(options), id, briefing };
}

async function canEnter(folder: string): Promise<boolean> {
  try {
    await (await opendir(folder)).close();
    return true;
  } catch {
    return false;
  }
}

export async function readImage(path: string): Promise<Content> {
  const refuse = (why: string): PosternError => new PosternError('bad_image', `Cannot attach ${path}: ${why}`);
  const fail = (error: unknown): never => {
    throw refuse(errorMessage(error));
  };
  const info = await stat(path).catch(fail);
  if (!info.isFile()) throw refuse('it is not a file.');
  if (info.size > MAX_IMAGE_BYTES) throw refuse('it is over 20 MiB. Scale it down first.');
  const bytes = await readFile(path).catch(fail);
  const mimeType = imageType(bytes);
  if (!mimeType) throw refuse('it is not a PNG, JPEG, GIF or WebP image.');
  return { type: 'image', mimeType, data: bytes.toString('base64') };
}

export async function offerProjectFile(invocation: Invocation, host: Host, options: { ask: boolean }): Promise<void> {
  if (!existsSync(join(host.knownPaths.project ?? host.workspace, '.mcp.json'))) return;
  await (await import('../import/project.js')).offerProjectServers(invocation, host, options);
}
