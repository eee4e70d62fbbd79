import { PosternError } from '../../../../lib/errors.js';
import { counted } from '../../../../lib/text.js';
import type { Invocation } from '../../command.js';
import { table } from '../../format.js';

/** Exits with 1 while a forged row is left. */
export async function check(invocation: Invocation, flags: { remove?: boolean; json?: boolean }): Promise<number> {
  if (flags.remove) invocation.requireOwner('remove rows from the store');
  const { store } = await invocation.openHost();
  if (!store.forgeries) {
    throw new PosternError(
      'usage',
      `${store.name} has no seals to check. Only a store in PostgreSQL does: see store.url.`,
    );
  }
  const found = await store.forgeries.find({ briefly: false, signal: invocation.signal });
  if (flags.json) invocation.printJson(found.map((forgery) => ({ table: forgery.table, row: forgery.row })));
  else if (found.length > 0)
    invocation.print(table([['TABLE', 'ROW'], ...found.map((forgery) => [forgery.table, forgery.row])]));
  if (found.length === 0) {
    invocation.tell(`Every sealed row of ${store.name} was written with the store's key.`);
    return 0;
  }
  const rows = `${counted(found.length, 'row')} written without the store's key`;
  if (!flags.remove) {
    invocation.tell(`Found ${rows}. Change the database's passwords, and then run: postern store check --remove`);
    return 1;
  }
  for (const forgery of found) await forgery.remove();
  invocation.tell(`Removed ${rows}.`);
  return 0;
}
