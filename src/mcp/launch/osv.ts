import { PosternError } from '../../lib/errors.js';
import { isJsonObject, parseJson } from '../../lib/json.js';
import type { Fetch } from '../../lib/runtime.js';
import { boundedText } from '../../net/body.js';
import type { Package } from '../../policy/launch/packages.js';

export const OSV_URL = 'https://api.osv.dev/v1/query';
const MOST_PAGES = 20;
const LARGEST_PAGE_BYTES = 32 * 1024 * 1024;

/** The ids of OSV's malware records for a package. `address` is the query endpoint, or a server's root. */
export async function malwareRecords(
  { ecosystem, name, version }: Package,
  options: { fetch: Fetch; address: string; signal: AbortSignal },
): Promise<string[]> {
  const url = new URL(options.address);
  if (url.pathname === '/') url.pathname = '/v1/query';
  let pageToken: string | undefined;
  for (let pages = 0; pages < MOST_PAGES; pages++) {
    const response = await options.fetch(url, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ package: { name, ecosystem }, version, page_token: pageToken }),
      signal: options.signal,
    });
    const text = await boundedText(response, LARGEST_PAGE_BYTES);
    if (!response.ok) throw failure(`HTTP ${response.status}`);
    const page = parseJson(text);
    const records = isJsonObject(page) ? (page.vulns ?? []) : undefined;
    if (!isJsonObject(page) || !Array.isArray(records)) throw failure('the answer is not a list of records');
    const ids = records.flatMap((record) =>
      isJsonObject(record) && typeof record.id === 'string' && !record.withdrawn ? [record.id] : [],
    );
    const malware = ids.filter((id) => id.startsWith('MAL-'));
    if (malware.length > 0 || typeof page.next_page_token !== 'string' || page.next_page_token === '') return malware;
    pageToken = page.next_page_token;
  }
  throw failure(`the answer has more than ${MOST_PAGES} pages`);
}

function failure(message: string): PosternError {
  return new PosternError('osv_unavailable', message);
}
