import type { Clock } from '../lib/clock.js';
import type { ClientScope } from '../types/clients.js';
import type { Signed, SignedDatabase } from './signatures.js';

/** A bearer token of `mcp serve --http`. Only its digest is kept. */
export interface TokenRecord {
  /** Never used again, so that a later token of the same name inherits no grants. */
  readonly id: string;
  readonly name: string;
  readonly digest: string;
  readonly scope: ClientScope;
  readonly createdAt: number;
}

export interface Tokens {
  /** False if the name is taken. */
  add(token: Omit<TokenRecord, 'createdAt'>): Promise<boolean>;
  find(digest: string): Promise<TokenRecord | undefined>;
  /** Oldest first. */
  list(): Promise<TokenRecord[]>;
  /** Wakes every process that waits on the store. False if there is no such token. */
  remove(name: string): Promise<boolean>;
}

type Row = Omit<TokenRecord, 'scope'> & { scope: string };

const SELECT = 'SELECT id, seal AS signature, name, digest, scope, created_at AS "createdAt" FROM tokens';

export function tokenTable(database: SignedDatabase, clock: Clock): Tokens {
  const toRecord = (row: Row): TokenRecord => ({ ...row, scope: JSON.parse(row.scope) as ClientScope });
  return {
    async add({ id, name, digest, scope }) {
      const row = { id, name, digest, scope: JSON.stringify(scope), createdAt: clock.now() };
      return (await database.insert('tokens', row, 'ON CONFLICT (name) DO NOTHING')) > 0;
    },
    async find(digest) {
      const rows = await database.all<Signed<Row>>(`${SELECT} WHERE digest = ?`, digest);
      return database.genuine('tokens', { digest }, rows).map(toRecord)[0];
    },
    async list() {
      const rows = await database.all<Signed<Row>>(`${SELECT} ORDER BY created_at, name`);
      return database.genuine('tokens', {}, rows).map(toRecord);
    },
    async remove(name) {
      const removed = await database.run('DELETE FROM tokens WHERE name = ?', name);
      database.announce();
      return removed > 0;
    },
  };
}
