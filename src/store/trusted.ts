import type { Clock } from '../lib/clock.js';
import type { Signed, SignedDatabase } from './signatures.js';

/** File contents that the owner has said yes to, by digest. */
export interface Trusted {
  has(digest: string): Promise<boolean>;
  add(digest: string, path: string): Promise<void>;
  list(): Promise<{ digest: string; path: string }[]>;
  revoke(digest: string): Promise<void>;
}

type Row = Signed<{ digest: string; path: string }>;

const SELECT = 'SELECT digest, path, seal AS signature FROM trusted';

export function trustedTable(database: SignedDatabase, clock: Clock): Trusted {
  const has: Trusted['has'] = async (digest) =>
    database.genuine('trusted', { digest }, await database.all<Row>(`${SELECT} WHERE digest = ?`, digest)).length > 0;
  return {
    has,
    async add(digest, path) {
      const overForgery = 'ON CONFLICT (digest) DO UPDATE SET path = excluded.path, seal = excluded.seal';
      if (!(await has(digest))) await database.insert('trusted', { digest, path, createdAt: clock.now() }, overForgery);
    },
    list: async () => database.genuine('trusted', {}, await database.all<Row>(`${SELECT} ORDER BY created_at`)),
    revoke: async (digest) => void (await database.run('DELETE FROM trusted WHERE digest = ?', digest)),
  };
}
