import type { Clock } from '../../lib/clock.js';
import type { JsonObject } from '../../lib/json.js';
import { acquireWith, type Heartbeat, type Lease } from '../leases.js';
import type { Database, Sql } from '../sql.js';

/** The sole right to something, until it is released. */
export interface NamedLease {
  readonly name: string;
  readonly owner: string;
  /** Fires once it was dismissed, another holder has taken over, or one is about to. */
  readonly lost: AbortSignal;
  /** Fires only for the first of those. */
  readonly dismissed: AbortSignal;
  /** Says how things stand, for other processes to read. */
  describe(detail: JsonObject): Promise<void>;
  /** Never rejects. */
  release(): Promise<void>;
}

export type LeaseInfo = { name: string; owner: string; detail: JsonObject };

export interface Leases {
  /** Undefined while someone else holds it. */
  take(name: string, detail: JsonObject): Promise<NamedLease | undefined>;
  held(): Promise<LeaseInfo[]>;
  /** Asks the holder to let go, which it notices within two seconds. */
  dismiss(name: string): Promise<void>;
  /** Forgets those of processes that are long gone. Nobody takes over a lease that is named for its process. */
  prune(): Promise<void>;
}

const LOOK_EVERY_MS = 2_000;

type Row = { name: string; owner: string; dismissed: number; detail: string };

const SELECT = 'SELECT name, holder AS owner, dismissed, detail FROM leases';

/** No lease changes hands during a transaction under its lock. */
export function leaseLock(name: string): string {
  return `lease ${name}`;
}

export function leaseTable(database: Database, clock: Clock, heartbeat: Heartbeat): Leases {
  const take = async (sql: Sql, name: string, owner: string, detail: JsonObject): Promise<boolean> => {
    const [row] = await sql.all<Row>(`${SELECT} WHERE name = ?`, name);
    if (row && (await heartbeat.isAlive(sql, row.owner))) return false;
    await sql.run(
      `INSERT INTO leases (name, holder, dismissed, detail) VALUES (?, ?, 0, ?)
       ON CONFLICT (name) DO UPDATE SET holder = excluded.holder, dismissed = 0, detail = excluded.detail`,
      name,
      owner,
      JSON.stringify(detail),
    );
    return true;
  };
  return {
    take: (name, detail) =>
      acquireWith(heartbeat, async (lease) => {
        const taken = await database.transaction(leaseLock(name), (sql) => take(sql, name, lease.owner, detail));
        return taken ? keep(database, clock, { ...lease, name }, heartbeat.outOfTouch) : undefined;
      }),
    async held() {
      const held: LeaseInfo[] = [];
      for (const { name, owner, detail } of await database.all<Row>(`${SELECT} ORDER BY name`)) {
        if (await heartbeat.isAlive(database, owner))
          held.push({ name, owner, detail: JSON.parse(detail) as JsonObject });
      }
      return held;
    },
    dismiss: async (name) => void (await database.run('UPDATE leases SET dismissed = 1 WHERE name = ?', name)),
    async prune() {
      const select = `${SELECT} WHERE NOT EXISTS (SELECT 1 FROM heartbeats WHERE holder LIKE process || '.%')`;
      for (const { owner } of await database.all<Row>(select))
        await database.run('DELETE FROM leases WHERE holder = ?', owner);
    },
  };
}

function keep(
  database: Database,
  clock: Clock,
  { name, owner, end }: Lease & { name: string },
  outOfTouch: AbortSignal,
): NamedLease {
  const [taken, dismissed] = [new AbortController(), new AbortController()];
  const look = (): void => {
    stopLooking = clock.after(LOOK_EVERY_MS, look);
    database.all<Row>(`${SELECT} WHERE name = ?`, name).then(
      ([row]) => {
        if (row?.owner !== owner) taken.abort();
        else if (row.dismissed) dismissed.abort();
      },
      () => {},
    );
  };
  let stopLooking = clock.after(LOOK_EVERY_MS, look);
  return {
    name,
    owner,
    lost: AbortSignal.any([taken.signal, dismissed.signal, outOfTouch]),
    dismissed: dismissed.signal,
    async describe(detail) {
      await database.run('UPDATE leases SET detail = ? WHERE holder = ?', JSON.stringify(detail), owner);
    },
    async release() {
      stopLooking();
      end();
      await database.run('DELETE FROM leases WHERE holder = ?', owner).catch(() => {});
    },
  };
}
