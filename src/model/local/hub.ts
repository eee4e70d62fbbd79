// Downloads weights from Hugging Face.
import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { open, rm, stat, truncate } from 'node:fs/promises';
import { dirname, posix } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { abortable, sleep } from '../../lib/clock.js';
import { withinTime } from '../../lib/deadline.js';
import { errorCode, errorMessage, PosternError } from '../../lib/errors.js';
import { makePrivateFolder, move } from '../../lib/files.js';
import { asObjects, isJsonObject } from '../../lib/json.js';
import type { ModelOptions } from '../options.js';
import type { HubFile } from './source.js';

const SILENCE_LIMIT_MS = 60_000;
const MAX_TRIES = 4;

type Options = Pick<ModelOptions, 'env' | 'fetch' | 'clock' | 'signal'>;

/** A file as the hub lists it. */
export type Listing = HubFile & { bytes: number; sha256: string };

function hubAddress({ env }: Pick<Options, 'env'>): string {
  return (env.HF_ENDPOINT?.trim() || 'https://huggingface.co').replace(/\/+$/, '');
}

export async function lookUp(file: HubFile, options: Options): Promise<Listing> {
  const folder = posix.dirname(`/${file.path}`).replace(/\/$/, '');
  let entries: unknown;
  try {
    const path = `api/models/${file.repository}/tree/main${folder}`;
    entries = await withinTime({ ms: SILENCE_LIMIT_MS, signal: options.signal }, async (signal) =>
      (await get(path, {}, { ...options, signal })).json(),
    );
  } catch (error) {
    options.signal.throwIfAborted();
    throw failed(file, errorMessage(error), options);
  }
  const entry = asObjects(entries).find(({ path }) => path === file.path);
  const { oid, size } = isJsonObject(entry?.lfs) ? entry.lfs : {};
  if (typeof oid !== 'string' || typeof size !== 'number')
    throw failed(file, 'it is not listed with a checksum', options);
  return { ...file, bytes: size, sha256: oid };
}

/** Goes on from where an earlier try stopped. `target` appears only once its checksum is right. */
export async function download(
  listing: Listing,
  target: string,
  progress: (bytes: number) => void,
  options: Options,
): Promise<void> {
  const part = `${target}.part`;
  await makePrivateFolder(dirname(target));
  for (let tries = 1; ; tries++) {
    try {
      await fetchRest(listing, part, progress, options);
      break;
    } catch (error) {
      options.signal.throwIfAborted();
      const hopeless = ['ENOSPC', 'EACCES', 'hub_refused'].includes(errorCode(error) ?? '');
      if (hopeless || tries === MAX_TRIES) throw failed(listing, errorMessage(error), options);
      await sleep(500 * tries, options.signal, options.clock);
    }
  }
  const hash = createHash('sha256');
  await pipeline(createReadStream(part), hash, { signal: options.signal });
  if (hash.digest('hex') !== listing.sha256) {
    await rm(part);
    throw failed(listing, 'its checksum was wrong, so it has been deleted', options);
  }
  await move(part, target);
}

async function fetchRest(
  listing: Listing,
  part: string,
  progress: (bytes: number) => void,
  options: Options,
): Promise<void> {
  let have = (await stat(part).catch(() => undefined))?.size ?? 0;
  if (have >= listing.bytes) return;
  const stop = new AbortController();
  const signal = AbortSignal.any([options.signal, stop.signal]);
  const watch = <T>(work: Promise<T>): Promise<T> =>
    abortable(work, signal).finally(
      options.clock.after(SILENCE_LIMIT_MS, () => stop.abort(new Error('the hub fell silent'))),
    );
  const file = await open(part, 'a', 0o600);
  try {
    const range: Record<string, string> = have > 0 ? { range: `bytes=${have}-` } : {};
    const response = await watch(
      get(`${listing.repository}/resolve/main/${listing.path}`, range, { ...options, signal }),
    );
    if (response.status !== 206) {
      have = 0;
      await truncate(part);
    }
    const reader = response.body?.getReader();
    while (have < listing.bytes) {
      const chunk = reader && (await watch(reader.read())).value;
      if (!chunk) throw new Error('the connection ended early');
      await file.appendFile(chunk);
      have += chunk.length;
      progress(have);
    }
  } finally {
    stop.abort();
    await file.close();
  }
}

async function get(path: string, headers: Record<string, string>, options: Options): Promise<Response> {
  const { env, fetch, signal } = options;
  const login: Record<string, string> = env.HF_TOKEN ? { authorization: `Bearer ${env.HF_TOKEN}` } : {};
  const response = await fetch(`${hubAddress(options)}/${path}`, { headers: { ...headers, ...login }, signal });
  if (response.ok) return response;
  await response.body?.cancel();
  throw new PosternError(
    response.status >= 500 || response.status === 429 ? 'hub_busy' : 'hub_refused',
    `HTTP ${response.status}`,
  );
}

function failed({ repository, path }: HubFile, detail: string, options: Options): PosternError {
  return new PosternError(
    'download_failed',
    `Cannot fetch ${repository}/${path} from ${hubAddress(options).replace(/\/\/.*@/, '//')} (${detail}). ` +
      'Try again, set HF_ENDPOINT to a mirror, or set model.default to a .gguf file of your own.',
  );
}
