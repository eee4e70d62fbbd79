// Opens the store without a host, to import into it, back it up or move it.
import { existsSync } from 'node:fs';
import { findStore, type StoreSetting, sharedStore } from '../credentials/store.js';
import { shareLogin } from '../credentials/tokens.js';
import { PosternError } from '../lib/errors.js';
import { backUp, copyStore } from '../store/copy.js';
import { openStore, type Store } from '../store/index.js';
import { openDatabase, type StoreLocation } from '../store/open.js';

export interface Migrated {
  readonly from: string;
  readonly to: string;
  /** Rows, by table. */
  readonly tables: Record<string, number>;
  /** The servers whose logins have moved. */
  readonly logins: string[];
}

/** Copies the home's SQLite store to `url`, or else to the configured one, and moves its logins there. */
export async function migrateStore(setting: StoreSetting, url: string | undefined): Promise<Migrated> {
  const target = await (url === undefined ? findStore(setting) : sharedStore(url, setting));
  if (typeof target === 'string') {
    throw new PosternError('usage', 'Name the database with --to URL, or set store.url first.');
  }
  const file = requireFile(setting);
  if ((await withStore(file, (store) => store.leases.held())).length > 0) {
    throw new PosternError(
      'store_in_use',
      `A gateway or scheduler is using ${file}, and what it writes from now on would be left behind. Stop it first.`,
    );
  }
  const from = await openDatabase(file);
  try {
    const to = await openDatabase(target);
    const tables = await copyStore(from, to).finally(() => to.database.close());
    const servers = setting.config.settings.servers.map(({ name }) => name);
    const logins = await withStore(target, (store) => shareLogins(setting, store, servers));
    return { from: file, to: to.name, tables, logins };
  } finally {
    await from.database.close();
  }
}

export async function backUpStore(setting: StoreSetting, copy: string): Promise<void> {
  if (typeof (await findStore(setting)) !== 'string') {
    throw new PosternError('store_is_shared', 'This store is in PostgreSQL. Back it up with: pg_dump --schema postern');
  }
  await backUp(requireFile(setting), copy);
}

export async function shareLogins(
  setting: StoreSetting,
  { logins }: Store,
  servers: readonly string[],
): Promise<string[]> {
  const moved: string[] = [];
  for (const name of servers) if (logins && (await shareLogin(setting, logins, name))) moved.push(name);
  return moved;
}

function requireFile({ home }: StoreSetting): string {
  if (existsSync(home.storeFile)) return home.storeFile;
  throw new PosternError('store_missing', `There is no ${home.storeFile}, so nothing to copy. Check POSTERN_HOME.`);
}

export async function withStore<T>(location: StoreLocation, work: (store: Store) => Promise<T>): Promise<T> {
  const store = await openStore(location);
  return work(store).finally(() => store.close());
}
