import type { Clock } from '../../lib/clock.js';
import type { JsonObject } from '../../lib/json.js';
import { claimWith, type Hold, type Holds } from '../holds.js';
import type { Database, Sql } from '../sql.js';

/** The sole right to something, until it is released. */
export interface Lease {
  readonly name: string;
  readonly holder: string;
  /** Fires once it was dismissed, another holder has taken over, or one is about to. */
  readonly lost: AbortSignal;
  /** Fires only for the first of those. */
  readonly dismissed: AbortSignal;
  /** Says how things stand, for other processes to read. */
  describe(detail: JsonObject): Promise<void>;
  /** Never rejects. */
  release(): Promise<void>;
}

export type HeldLease = { name: string; holder: string; detail: JsonObject };

export interface Leases {
  /** Undefined while someone else holds it. */
  take(name: string, detail: JsonObject): Promise<Lease | undefined>;
  held(): Promise<HeldLease[]>;
  /** Asks the holder to let go, which it notices within two seconds. */
  dismiss(name: string): Promise<void>;
  /** Forgets those of processes that are long gone. Nobody takes over a lease that is named for its process. */
  prune(): Promise<void>;
}

const LOOK_EVERY_MS = 2_000;

type Row = { name: string; holder: string; dismissed: number; detail: string };

const SELECT = 'SELECT name, holder, dismissed, detail FROM leases';

/** No lease changes hands during a transaction under its lock. */
export function leaseLock(name: string): string {
  return `lease ${name}`;
}

export function leaseTable(database: Database, clock: Clock, holds: Holds): Leases {
  const take = async (sql: Sql, name: string, holder: string, detail: JsonObject): Promise<boolean> => {
    const [row] = await sql.all<Row>(`${SELECT} WHERE name = ?`, name);
    if (row && (await holds.isAlive(sql, row.holder))) return false;
    await sql.run(
      `INSERT INTO leases (name, holder, dismissed, detail) VALUES (?, ?, 0, ?)
       ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, dismissed = 0, detail = excluded.detail`,
      name,
      holder,
      JSON.stringify(detail),
    );
    return true;
  };
  return {
    take: (name, detail) =>
      claimWith(holds, async (hold) => {
        const taken = await database.transaction(leaseLock(name), (sql) => take(sql, name, hold.holder, detail));
        return taken ? keep(database, clock, { ...hold, name }, holds.outOfTouch) : undefined;
      }),
    async held() {
      const held: HeldLease[] = [];
      for (const { name, holder, detail } of await database.all<Row>(`${SELECT} ORDER BY name`)) {
        if (await holds.isAlive(database, holder))
          held.push({ name, holder, detail: JSON.parse(detail) as JsonObject });
      }
      return held;
    },
    dismiss: async (name) => void (await database.run('UPDATE leases SET dismissed = 1 WHERE name = ?', name)),
    async prune() {
      const select = `${SELECT} WHERE NOT EXISTS (SELECT 1 FROM heartbeats WHERE holder LIKE process || '.%')`;
      for (const { holder } of await database.all<Row>(select))
        await database.run('DELETE FROM leases WHERE holder = ?', holder);
    },
  };
}

function keep(
  database: Database,
  clock: Clock,
  { name, holder, end }: Hold & { name: string },
  outOfTouch: AbortSignal,
): Lease {
  const [taken, dismissed] = [new AbortController(), new AbortController()];
  const look = (): void => {
    stopLooking = clock.after(LOOK_EVERY_MS, look);
    database.all<Row>(`${SELECT} WHERE name = ?`, name).then(
      ([row]) => {
        if (row?.holder !== holder) taken.abort();
        else if (row.dismissed) dismissed.abort();
      },
      () => {},
    );
  };
  let stopLooking = clock.after(LOOK_EVERY_MS, look);
  return {
    name,
    holder,
    lost: AbortSignal.any([taken.signal, dismissed.signal, outOfTouch]),
    dismissed: dismissed.signal,
    async describe(detail) {
      await database.run('UPDATE leases SET detail = ? WHERE holder = ?', JSON.stringify(detail), holder);
    },
    async release() {
      stopLooking();
      end();
      await database.run('DELETE FROM leases WHERE holder = ?', holder).catch(() => {});
    },
  };
}
