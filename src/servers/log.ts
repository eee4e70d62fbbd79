import { open } from 'node:fs/promises';
import { errorCode, errorMessage, PosternError } from '../lib/errors.js';

const MAX_READ_BYTES = 16 * 1024 * 1024;

/** The whole lines after an offset. A file shorter than that has been rotated, and is read from its start. */
export async function readLines(
  path: string,
  offset: number,
  maxBytes = MAX_READ_BYTES,
): Promise<{ lines: string[]; end: number }> {
  const file = await open(path).catch((cause) => {
    if (errorCode(cause) === 'ENOENT') return undefined;
    throw new PosternError('file_unreadable', `Cannot read ${path}: ${errorMessage(cause)}`, { cause });
  });
  if (!file) return { lines: [], end: 0 };
  try {
    const { size } = await file.stat();
    const start = Math.max(size < offset ? 0 : offset, size - maxBytes);
    const { buffer, bytesRead } = await file.read(Buffer.alloc(size - start), 0, size - start, start);
    const length = buffer.subarray(0, bytesRead).lastIndexOf('\n') + 1;
    return { lines: buffer.toString('utf8', 0, length).split('\n').slice(0, -1), end: start + length };
  } finally {
    await file.close();
  }
}
