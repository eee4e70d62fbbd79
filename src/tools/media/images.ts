// Loads the images that a call names, and keeps the media that it makes.
import { readdir, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { PosternError } from '../../lib/errors.js';
import { makePrivateFolder, writeAtomic } from '../../lib/files.js';
import { newId } from '../../lib/ids.js';
import { imageType } from '../../lib/images.js';
import type { Plan } from '../../types/tools.js';
import { onBackend } from '../backend.js';
import type { ExecutorContext, ToolContext } from '../context.js';
import { badArguments } from '../define.js';
import { download, webAddress } from '../outside/guard.js';
import { locate, notFound, plainly, requireFile, revisit } from '../paths.js';

export type Image = { bytes: Buffer; mimeType: string };

/** `load` does no more than `actions` says. */
export type ImagePlan = Pick<Plan, 'actions' | 'executor'> & { load(): Promise<Image> };

const MAX_IMAGE_BYTES = 20 << 20;
const FOLDER = 'media';
const KEEP_MS = 7 * 24 * 3600 * 1000;

/** `source` is a web address, a `data:` URL or a file. */
export async function planImage(source: string, context: ToolContext): Promise<ImagePlan> {
  if (/^data:/i.test(source)) {
    const image = asImage(Buffer.from(source.slice(source.indexOf(',') + 1), 'base64'), 'The data: URL');
    return { actions: [], load: async () => image };
  }
  if (/^(?!file:)[a-z]+:\/\//i.test(source)) {
    const url = webAddress(source, context);
    const accept = 'image/png, image/jpeg, image/webp, image/gif, */*;q=0.5';
    return {
      actions: [{ kind: 'flow', verb: 'fetch', target: url.href }],
      load: async () => asImage((await download(url, accept, context)).bytes, source),
    };
  }
  const path = /^file:/i.test(source) ? fileURLToPath(source) : source;
  if (context.principal.scope.remote && !isKeptMedia(path, context)) {
    throw badArguments("A client with a token cannot name this machine's files. Give a web address or a data: URL.");
  }
  return onBackend(path, context, (_path, backend) => planImageFile(path, source, backend));
}

async function planImageFile(path: string, source: string, backend: ExecutorContext): Promise<ImagePlan> {
  const target = await locate(path, backend);
  return {
    actions: [{ kind: 'read', path: target.path, given: target.spelt }],
    async load() {
      const facts = await revisit(target, backend);
      if (!facts) throw await notFound(target, backend);
      requireFile(source, facts);
      return asImage(await plainly(source, backend.executor.files.read(target.path, MAX_IMAGE_BYTES + 1)), source);
    },
  };
}

/** A path as `keepMedia` gave it. Its name is random, so only the one who was told can know it. */
function isKeptMedia(path: string, { home }: ToolContext): boolean {
  return dirname(path) === join(home.root, FOLDER);
}

export function asImage(bytes: Buffer, name: string): Image {
  const mimeType = imageType(bytes);
  if (!mimeType) throw new PosternError('not_an_image', `${name} is not a PNG, JPEG, GIF or WebP image.`);
  if (bytes.length > MAX_IMAGE_BYTES) throw new PosternError('too_large', `${name} is over 20 MiB. Scale it down.`);
  return { bytes, mimeType };
}

/** Saves a file for a week, and gives its path. Not in the cache, which tools may not read without a yes. */
export async function keepMedia(bytes: Uint8Array, extension: string, { home, clock }: ToolContext): Promise<string> {
  const folder = join(home.root, FOLDER);
  await makePrivateFolder(folder);
  const dropIfOld = async (path: string): Promise<void> => {
    if ((await stat(path)).mtimeMs < clock.now() - KEEP_MS) await rm(path);
  };
  await Promise.allSettled((await readdir(folder)).map((name) => dropIfOld(join(folder, name))));
  const path = join(folder, `${newId()}.${extension}`);
  await writeAtomic(path, bytes);
  return path;
}
