import { PlatformError, type PlatformFailure, type RemoteFile } from '../../types/platform.js';
import { MEGABYTE } from './requests.js';

export const UNKNOWN_TYPE = 'application/octet-stream';

export function refuseOversize(name: string, bytes: number | undefined, maxBytes: number): void {
  if (bytes === undefined || bytes <= maxBytes) return;
  const limit = maxBytes < MEGABYTE ? `${maxBytes} bytes` : `${Math.floor(maxBytes / MEGABYTE)} MB`;
  throw new PlatformError('refused', `${name} is larger than ${limit}.`);
}

/** A name that cannot break out of the header of a multipart upload. */
export function uploadName(name: string): string {
  return name.replace(/[\p{Cc}\p{Cs}";/\\]/gu, '_').trim() || 'file';
}

/** For a transfer that failed. What is `not_sent` is tried for a day, and holds up its chat meanwhile. */
export function failureOf({ status }: Response): PlatformFailure {
  return status === 408 || status === 429 || status >= 500 ? 'not_sent' : 'refused';
}

/** Reads no more than `maxBytes`, whatever size the platform announced. */
export async function readDownload(response: Response, file: RemoteFile, maxBytes: number): Promise<Uint8Array> {
  if (!response.ok) {
    await response.body?.cancel();
    throw new PlatformError(failureOf(response), `Cannot fetch ${file.name}: HTTP ${response.status}.`);
  }
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of response.body ?? []) {
    bytes += chunk.length;
    refuseOversize(file.name, bytes, maxBytes);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}
