import type { Host } from '../host.js';
import { counted } from '../lib/text.js';
import { about, type Check, type CheckOptions } from './check.js';

/** Says nothing of a home's own store, which has no seals. */
export async function checkStore({ store }: Host, { signal }: CheckOptions): Promise<Check[]> {
  if (!store.forgeries) return [];
  const verdicts = about('store', store.name);
  const found = await store.forgeries.find({ briefly: true, signal });
  if (found.length === 0) return [verdicts.ok('no forged rows (messages and events were not read)')];
  const tables = [...new Set(found.map(({ table }) => table))].join(', ');
  return [
    verdicts.error(
      `it has ${counted(found.length, 'row')} written without the store's key, in ${tables}`,
      'Find out who else can write to the database, and run: postern store check',
    ),
  ];
}
