import { errorCode, errorMessage, PosternError } from '../lib/errors.js';
import { nearest } from '../lib/text.js';
import { type Catalog, type CatalogEntry, type CatalogHost, loadCatalog } from './entries.js';
import { REGISTRY_NAME } from './listing.js';
import { findInRegistry, type RegistryHost, searchRegistry } from './registry.js';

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
