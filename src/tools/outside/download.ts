import { PosternError } from '../../lib/errors.js';
import { boundedBytes } from '../../net/body.js';
import { guardedNet } from './guard.js';
import type { OutsideKit } from './kit.js';
import { withDeadline } from './service.js';

/** `url` is where the redirects ended, and `type` the whole Content-Type. */
export type Download = { url: string; type: string; bytes: Buffer };

const MAX_BYTES = 20 << 20;

/** Gets what a model asked for, through the address guard. */
export async function download(url: URL, accept: string, caller: AbortSignal, kit: OutsideKit): Promise<Download> {
  const net = guardedNet(kit);
  const limit = { what: url.host, ms: kit.config().settings.web.timeoutMs, setting: 'web.timeout' };
  try {
    return await withDeadline(limit, caller, kit.clock, async (signal) => {
      const response = await net.fetch(url, { headers: { accept }, signal });
      if (!response.ok) throw new PosternError('http_error', `${url.host} answered HTTP ${response.status}.`);
      const bytes = await boundedBytes(response, MAX_BYTES, `${url.host} sent more than ${MAX_BYTES >> 20} MiB.`);
      return { url: response.url, type: response.headers.get('content-type') ?? '', bytes };
    });
  } finally {
    net.close();
  }
}
