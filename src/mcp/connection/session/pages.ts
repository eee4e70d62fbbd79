import { isJsonObject, type Json, type JsonObject, stringifyJson } from '../../../lib/json.js';
import { isNumeric } from '../../../lib/numbers.js';

const MAX_PAGES = 1000;
const MAX_ITEMS = 10_000;

/**
 * All items of a paged list, as the server sent them. It stops at a cursor that it has seen, and leaves out a name
 * that an earlier page had. `cut` says that a limit was reached.
 */
export async function readPages(
  key: string,
  page: (params: JsonObject) => Promise<JsonObject>,
): Promise<{ items: Json[]; cut: boolean }> {
  const items: Json[] = [];
  const seen = new Set<string>();
  const cursors = new Set<Json>();
  let params: JsonObject = {};
  while (cursors.size < MAX_PAGES) {
    const { [key]: listed, nextCursor } = await page(params);
    const fresh = (Array.isArray(listed) ? listed : []).filter((item) => !seen.has(identity(item)));
    for (const item of fresh) {
      if (items.length === MAX_ITEMS) return { items, cut: true };
      seen.add(identity(item));
      items.push(item);
    }
    const isCursor = typeof nextCursor === 'string' || isNumeric(nextCursor);
    if (!isCursor || cursors.has(String(nextCursor))) return { items, cut: false };
    // An empty cursor is a legal one, but some servers mean "no more" by it, and refuse it when it comes back.
    if (nextCursor === '') return { items, cut: false };
    cursors.add(String(nextCursor));
    params = { cursor: nextCursor };
  }
  return { items, cut: true };
}

function identity(item: Json): string {
  return isJsonObject(item) && typeof item.name === 'string' ? `name ${item.name}` : stringifyJson(item);
}
