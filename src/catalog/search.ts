import { expandKnown } from '../config/expand.js';
import type { Host } from '../host.js';
import { timeLimit } from '../lib/deadline.js';
import { errorCode, errorMessage, PosternError } from '../lib/errors.js';
import { isJsonObject, type JsonObject, parseJson } from '../lib/json.js';
import { nearest } from '../lib/text.js';
import { boundedText } from '../net/body.js';
import { type Catalog, type CatalogEntry, type CatalogHost, loadCatalog } from './entries.js';
import { entryFromListing, REGISTRY_NAME } from './listing.js';

const MAX_WORDS = 5;

/** Entries that hold every word, the catalog's first. A registry that cannot be asked costs only a warning. */
export async function searchEntries(
  host: CatalogHost & RegistryHost,
  query: string,
  signal: AbortSignal,
): Promise<Catalog & { complete: boolean }> {
  const words = [...new Set(query.toLowerCase().split(/\s+/).filter(Boolean))];
  if (words.length === 0 || words.length > MAX_WORDS) throw new PosternError('usage', `Give 1 to ${MAX_WORDS} words.`);
  const catalog = await loadCatalog(host);
  const warnings = [...catalog.warnings];
  const pages = await Promise.all(words.map((word) => searchRegistry(host, word, signal))).catch((error: unknown) => {
    if (errorCode(error) !== 'registry_unavailable') throw error;
    warnings.push(errorMessage(error));
    return [];
  });
  if (pages.length > 0 && pages.every(({ more }) => more))
    warnings.push('The registry has more matches. Be more exact.');
  const found = [...catalog.entries, ...pages.flatMap((page) => page.entries)].filter((entry) => {
    const about = entry.manifest ? [entry.manifest.description, ...entry.manifest.keywords] : [entry.description];
    const text = [entry.name, ...about].join(' ').toLowerCase();
    return words.every((word) => text.includes(word));
  });
  const entries = [...new Map(found.map((entry) => [entry.name, entry])).values()];
  return { entries, warnings, complete: pages.length > 0 };
}

/** A bare name is the catalog's and never the registry's, where anybody can publish. `official/NAME` is Hermes' form. */
export async function findEntry(
  host: CatalogHost & RegistryHost,
  wanted: string,
  signal: AbortSignal,
): Promise<CatalogEntry> {
  const name = wanted.replace(/^official\//, '');
  if (REGISTRY_NAME.test(name)) {
    const listed = await findInRegistry(host, name, signal);
    if (listed) return listed;
    throw new PosternError('unknown_entry', `The MCP registry has no ${name}. Look with: postern mcp search WORDS`);
  }
  const { entries, warnings } = await loadCatalog(host);
  const entry =
    entries.find((other) => other.name === name) ??
    entries.find((other) => other.name.toLowerCase() === name.toLowerCase());
  if (entry) return entry;
  const meant = nearest(
    name,
    entries.map((other) => other.name),
  );
  const next = meant ? `Did you mean ${meant}?` : 'See postern mcp catalog, or look further with postern mcp search.';
  throw new PosternError('unknown_entry', [`The catalog has no ${name}. ${next}`, ...warnings].join('\n'));
}

const OFFICIAL_REGISTRY = 'https://registry.modelcontextprotocol.io';
const PAGE_SIZE = 100;
const MAX_PAGES = 3;
const MAX_PAGE_BYTES = 8 * 1024 * 1024;
const REQUEST_LIMIT_MS = 15_000;

export type RegistryHost = Pick<Host, 'config' | 'net' | 'expandScope'>;

/** The registry matches `word` against names only. `more` says that it has matches beyond these. */
async function searchRegistry(
  host: RegistryHost,
  word: string,
  signal: AbortSignal,
): Promise<{ entries: CatalogEntry[]; more: boolean }> {
  const entries: CatalogEntry[] = [];
  const query = new URLSearchParams({ search: word, version: 'latest', limit: String(PAGE_SIZE) });
  for (let pages = 0; pages < MAX_PAGES; pages++) {
    const page = await get(host, `?${query}`, signal);
    if (!page || !Array.isArray(page.servers)) throw unavailable(host, 'its answer is not a list of servers');
    entries.push(...page.servers.flatMap((listing) => entryFromListing(listing) ?? []));
    const cursor = isJsonObject(page.metadata) && page.metadata.nextCursor;
    if (!cursor || typeof cursor !== 'string') return { entries, more: false };
    query.set('cursor', cursor);
  }
  return { entries, more: true };
}

/** `name` is a whole name such as `io.github.owner/server`. */
async function findInRegistry(
  host: RegistryHost,
  name: string,
  signal: AbortSignal,
): Promise<CatalogEntry | undefined> {
  const entry = entryFromListing(await get(host, `/${encodeURIComponent(name)}/versions/latest`, signal));
  return entry?.name === name ? entry : undefined;
}

/** Undefined for a 404. */
async function get(host: RegistryHost, path: string, signal: AbortSignal): Promise<JsonObject | undefined> {
  const limit = timeLimit(REQUEST_LIMIT_MS);
  try {
    const response = await host.net.fetch(`${addressOf(host)}/v0.1/servers${path}`, {
      headers: { accept: 'application/json' },
      signal: AbortSignal.any([signal, limit]),
    });
    const text = await boundedText(response, MAX_PAGE_BYTES);
    if (response.status === 404) return undefined;
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    const answer = parseJson(text);
    if (!isJsonObject(answer)) throw new Error('its answer is not JSON');
    return answer;
  } catch (error) {
    signal.throwIfAborted();
    throw unavailable(host, limit.aborted ? `no answer in ${REQUEST_LIMIT_MS / 1000} s` : errorMessage(error));
  }
}

/** People paste the address with the API's path as well as without. */
function addressOf({ config, expandScope }: RegistryHost): string {
  const written = config.settings.catalog.registryUrl || config.env.POSTERN_REGISTRY_URL || OFFICIAL_REGISTRY;
  return expandKnown(written.trim(), expandScope()).replace(/(?:\/v0(?:\.1)?(?:\/servers)?)?\/?$/, '');
}

function unavailable(host: RegistryHost, why: string): PosternError {
  return new PosternError(
    'registry_unavailable',
    `The MCP registry at ${addressOf(host)} could not be asked (${why.replace(/\.$/, '')}). Try again, or check catalog.registry_url.`,
  );
}
