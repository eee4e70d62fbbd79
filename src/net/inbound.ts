import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import { isLoopback } from './hosts.js';

/** A request that is turned away before any work is done for it. */
export class Refused extends Error {
  readonly status: number;
  readonly headers: Record<string, string>;

  constructor(status: number, message: string, headers: Record<string, string> = {}) {
    super(message);
    this.status = status;
    this.headers = headers;
  }
}

/**
 * Keeps web pages out. A rebound name shows in Host, and a page's own site in Origin. An address cannot be rebound, so
 * a server beyond loopback takes any as its Host.
 */
export function checkPlace(
  { host = '', origin }: IncomingHttpHeaders,
  bound: string,
  allowed: readonly string[],
): void {
  const nameOf = (url: string): string => (URL.canParse(url) ? new URL(url).hostname.replace(/^\[|\]$/g, '') : '');
  const isKnown = (name: string): boolean =>
    isLoopback(name) || [bound, ...allowed].some((other) => other.toLowerCase() === name);
  const asked = /^[\w.:[\]-]+$/.test(host) ? nameOf(`http://${host}`) : '';
  if (!isKnown(asked) && (isLoopback(bound) || !isIP(asked)))
    throw new Refused(403, 'This Host is not allowed. Start postern with --allow-host NAME to serve it.');
  if (origin !== undefined && !isKnown(nameOf(origin))) throw new Refused(403, 'This Origin is not allowed.');
}

export function readBody(request: IncomingMessage, maxBytes: number): Promise<string> {
  const tooLarge = (): Refused => new Refused(413, `A request may have at most ${maxBytes / 1024 / 1024} MiB.`);
  if (!/^application\/json\s*(?:;|$)/i.test(request.headers['content-type'] ?? ''))
    throw new Refused(415, 'The Content-Type must be application/json.');
  if (Number(request.headers['content-length']) > maxBytes) throw tooLarge();
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let size = 0;
    request.on('data', (chunk: Buffer) => {
      size += chunk.length;
      if (size <= maxBytes) chunks.push(chunk);
      else if (chunks.splice(0).length > 0) reject(tooLarge());
    });
    request.on('end', () => resolve(Buffer.concat(chunks).toString()));
    request.on('error', reject);
  });
}
