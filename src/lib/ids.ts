import { createHash, randomBytes } from 'node:crypto';

/** 96 random bits in hex: unique across machines, and safe in a file name or a command line. */
export function newId(): string {
  return randomBytes(12).toString('hex');
}

export function sha256(text: string | Uint8Array): string {
  return createHash('sha256').update(text).digest('hex');
}
