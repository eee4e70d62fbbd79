import type { Clock } from '../../core/clock.js';
import { hasDied, newHolder } from '../../core/holder.js';
import type { JsonObject } from '../../core/json.js';
import type { Database } from '../sql.js';

export const LEASE_TABLES: readonly string[] = [
  `CREATE TABLE leases (
    name TEXT PRIMARY KEY, holder TEXT NOT NULL, held_until BIGINT NOT NULL, dismissed INTEGER NOT NULL,
    detail TEXT NOT NULL)`,
];

/** The sole right to something, which renews itself until it is released. */
export interface Lease {
  readonly name: string;
  readonly holder: string;
  /** Fires once another holder has taken over, or this one was dismissed. */
  readonly lost: AbortSignal;
  /** Says how things stand, for other processes to read. */
  describe(detail: JsonObject): Promise<void>;
  release(): Promise<void>;
}

export type HeldLease = { name: string; holder: string; detail: JsonObject };

export interface Leases {
  /** Undefined while someone else holds it. */
  take(name: string, detail: JsonObject): Promise<Lease | undefined>;
  held(): Promise<HeldLease[]>;
  /** Asks the holder to let go, which it notices at its next renewal. */
  dismiss(name: string): Promise<void>;
}

const LEASE_MS = 12_000;
const RENEW_MS = 2_000;

type Row = { name: string; holder: string; heldUntil: number; detail: string };

const SELECT = 'SELECT name, holder, held_until AS "heldUntil", detail FROM leases';

export function leaseTable(database: Database, clock: Clock): Leases {
  const isLive = (row: Row): boolean => row.heldUntil > clock.now() && !hasDied(row.holder);
  return {
    async take(name, detail) {
      const holder = newHolder();
      const taken = await database.transaction(`lease ${name}`, async (sql) => {
        const [row] = await sql.all<Row>(`${SELECT} WHERE name = ?`, name);
        if (row && isLive(row)) return 0;
        if (row) await sql.run('DELETE FROM leases WHERE holder = ? AND held_until = ?', row.holder, row.heldUntil);
        return sql.run(
          'INSERT INTO leases (name, holder, held_until, dismissed, detail) VALUES (?, ?, ?, 0, ?) ON CONFLICT DO NOTHING',
          ...[name, holder, clock.now() + LEASE_MS, JSON.stringify(detail)],
        );
      });
      return taken ? keep(database, clock, name, holder) : undefined;
    },
    held: async () =>
      (await database.all<Row>(`${SELECT} ORDER BY name`))
        .filter(isLive)
        .map(({ name, holder, detail }) => ({ name, holder, detail: JSON.parse(detail) as JsonObject })),
    dismiss: async (name) => void (await database.run('UPDATE leases SET dismissed = 1 WHERE name = ?', name)),
  };
}

function keep(database: Database, clock: Clock, name: string, holder: string): Lease {
  const lost = new AbortController();
  const renew = (): void => {
    stopRenewing = clock.after(RENEW_MS, renew);
    database
      .run('UPDATE leases SET held_until = ? WHERE holder = ? AND dismissed = 0', clock.now() + LEASE_MS, holder)
      .then((renewed) => renewed || lost.abort())
      .catch(() => {});
  };
  let stopRenewing = clock.after(RENEW_MS, renew);
  return {
    name,
    holder,
    lost: lost.signal,
    async describe(detail) {
      await database.run('UPDATE leases SET detail = ? WHERE holder = ?', JSON.stringify(detail), holder);
    },
    async release() {
      stopRenewing();
      await database.run('DELETE FROM leases WHERE holder = ?', holder);
    },
  };
}
