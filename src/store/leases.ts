// Leases, by which processes share out work, and the heartbeat that renews them.
import { type Clock, systemClock } from '../lib/clock.js';
import { errorMessage } from '../lib/errors.js';
import type { JsonObject } from '../lib/json.js';
import { hasDied, newOwnerName } from '../lib/lock-owner.js';
import type { Database, Sql } from './sql.js';

/** The right to something, while its process lives. Whoever takes it writes `owner` beside the thing, and names it in each later write. */
export interface Lease {
  readonly owner: string;
  /** Needs no database: the next heartbeat tells the others, so a lease cannot outlive a failed attempt to undo it. */
  end(): void;
}

const BEAT_MS = 2_000;
const OUT_OF_TOUCH_MS = 8_000;
const SILENT_MS = 10_000;
/** After a gap this long in its own heartbeat, a process gives the others as long again to come back. */
const GAP_MS = 5_000;
const FORGET_MS = 86_400_000;

/** Of the leases up to number `issued`, only those in `live` go on. Later ones are newer than the heartbeat. */
type HeartbeatRow = { now: number; beatAt: number; issued: number; live: string };

/** `warn` is told once of each outage, and once if the store gets a format newer than `version`. */
type Watch = { readonly version: number; warn(text: string): void };

/**
 * One heartbeat renews all the leases of a process: on a bot's connection, turns, sends, job runs and open questions.
 * It decides only when another may take over. That the old lease owner then writes nothing is up to each table.
 */
export class Heartbeat {
  readonly #database: Database;
  readonly #clock: Clock;
  readonly #watch: Watch;
  readonly #process = newOwnerName();
  readonly #live = new Set<number>();
  #issued = 0;
  #trouble: 'away' | 'upgraded' | undefined;
  /** The last beat that was stored, by this machine's clock and by the database's. */
  #last: { local: number; stored: number } | undefined;
  #grace = { until: 0, asOf: 0 };
  #beating: Promise<void> | undefined;
  #touch = new AbortController();
  #stopBeats: (() => void) | undefined;
  #stopAlarm: (() => void) | undefined;

  constructor(database: Database, clock: Clock, watch: Watch) {
    this.#database = database;
    this.#watch = watch;
    this.#clock = clock;
  }

  /** Fires when the heartbeat has failed for so long that others are about to take over. Later reads give a new one. */
  get outOfTouch(): AbortSignal {
    return this.#touch.signal;
  }

  async newLease(): Promise<Lease> {
    if (this.#silence() > (this.#live.size > 0 ? GAP_MS : BEAT_MS)) await this.#beat();
    const number = ++this.#issued;
    this.#live.add(number);
    if (!this.#stopBeats) this.#beatIn(BEAT_MS - this.#silence());
    return {
      owner: `${this.#process}.${number}`,
      end: () => {
        if (this.#live.delete(number) && this.#live.size === 0) this.#rest();
      },
    };
  }

  /** Ask after reading `owner`. False once the lease has ended, or its process has died or fallen silent. */
  async isAlive(sql: Sql, owner: string): Promise<boolean> {
    const [process = '', suffix] = owner.split('.');
    const number = Number(suffix);
    if (process === this.#process) return this.#live.has(number);
    if (hasDied(process)) return false;
    const [time, ...values] = this.#time();
    const select = `SELECT ${time} AS now, beat_at AS "beatAt", issued, holds AS live FROM heartbeats WHERE process = ?`;
    const [row] = await sql.all<HeartbeatRow>(select, ...values, process);
    if (!row || row.beatAt + SILENT_MS <= (this.#beforeOutage() ?? row.now)) return false;
    return number > row.issued || row.live.split(',').includes(String(number));
  }

  async close(): Promise<void> {
    this.#live.clear();
    this.#rest();
    // Waiting for a database that is away would only delay the exit.
    if (this.#silence() > GAP_MS) return;
    await this.#beating?.catch(() => {});
    await this.#database.run('DELETE FROM heartbeats WHERE process = ?', this.#process).catch(() => {});
  }

  /** Infinite too where this machine's clock was set back. */
  #silence(): number {
    const silence = this.#clock.now() - (this.#last?.local ?? Number.NaN);
    return silence >= 0 ? silence : Number.POSITIVE_INFINITY;
  }

  /** An outage silences everyone, so for a while the others are judged as they stood before it. */
  #beforeOutage(): number | undefined {
    if (this.#live.size > 0 && this.#silence() > GAP_MS) return this.#last?.stored;
    const left = this.#grace.until - this.#clock.now();
    return left > 0 && left <= GAP_MS ? this.#grace.asOf : undefined;
  }

  /** An expression. Machines' clocks differ, so the database's counts; one that was injected stands for both. */
  #time(): [text: string, ...values: number[]] {
    const { serverTime } = this.#database;
    return serverTime && this.#clock === systemClock ? [serverTime] : ['?', this.#clock.now()];
  }

  #beatIn(ms: number): void {
    const tick = (): void => {
      this.#beatIn(BEAT_MS);
      this.#beat().catch((error: unknown) => this.#live.size > 0 && this.#report('away', errorMessage(error)));
    };
    this.#stopBeats = this.#clock.after(Math.max(0, ms), tick, { background: true });
    this.#setAlarm();
  }

  /** A file cannot be out of reach, and a process that was merely slow finds out at its next write. */
  #setAlarm(): void {
    if (this.#stopAlarm || this.#live.size === 0 || !this.#database.serverTime) return;
    const ring = (): void => {
      this.#stopAlarm = undefined;
      const touch = this.#touch;
      this.#touch = new AbortController();
      touch.abort();
    };
    this.#stopAlarm = this.#clock.after(Math.max(0, OUT_OF_TOUCH_MS - this.#silence()), ring, { background: true });
  }

  #clearAlarm(): void {
    this.#stopAlarm?.();
    this.#stopAlarm = undefined;
  }

  #report(trouble: 'away' | 'upgraded', text: string): void {
    if (this.#trouble !== trouble) this.#watch.warn(text);
    this.#trouble = trouble;
  }

  #rest(): void {
    this.#stopBeats?.();
    this.#stopBeats = undefined;
    this.#clearAlarm();
  }

  #beat(): Promise<void> {
    this.#beating ??= this.#write().finally(() => {
      this.#beating = undefined;
    });
    return this.#beating;
  }

  async #write(): Promise<void> {
    const local = this.#clock.now();
    const [time, ...values] = this.#time();
    const [{ stored, version } = { stored: 0, version: 0 }] = await this.#database.all<{
      stored: number;
      version: number;
    }>(
      `INSERT INTO heartbeats (beat_at, process, issued, holds) VALUES (${time}, ?, ?, ?)
       ON CONFLICT (process) DO UPDATE SET beat_at = excluded.beat_at, issued = excluded.issued, holds = excluded.holds
       RETURNING beat_at AS stored, (SELECT MAX(version) FROM migrations) AS version`,
      ...values,
      this.#process,
      this.#issued,
      [...this.#live].join(),
    );
    if (version <= this.#watch.version) this.#trouble = undefined;
    else
      this.#report(
        'upgraded',
        'A newer postern has upgraded the store, which this one may misread. Restart this process.',
      );
    const before = this.#last;
    if (before && this.#live.size > 0 && this.#silence() > GAP_MS)
      this.#grace = { until: this.#clock.now() + GAP_MS, asOf: before.stored };
    this.#last = { local, stored };
    this.#clearAlarm();
    this.#setAlarm();
    if (!before) await this.#database.run('DELETE FROM heartbeats WHERE beat_at < ?', stored - FORGET_MS);
  }
}

/** Runs `acquire` under a new lease, which ends unless that gives something. */
export async function acquireWith<T>(heartbeat: Heartbeat, acquire: (lease: Lease) => Promise<T>): Promise<T> {
  const lease = await heartbeat.newLease();
  let leased: T | undefined;
  try {
    leased = await acquire(lease);
    return leased;
  } finally {
    if (!leased) lease.end();
  }
}

/** A lease on a name, such as a bot's, which anyone can list. It lasts until it is released. */
export interface NamedLease {
  readonly name: string;
  readonly owner: string;
  /** Fires once it was dismissed, another lease owner has taken over, or one is about to. */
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
  /** Asks the lease owner to let go, which it notices within two seconds. */
  dismiss(name: string): Promise<void>;
  /** Forgets those of processes that are long gone. Nobody takes over a lease that is named for its process. */
  prune(): Promise<void>;
}

const LOOK_EVERY_MS = 2_000;

type LeaseRow = { name: string; owner: string; dismissed: number; detail: string };

const SELECT = 'SELECT name, holder AS owner, dismissed, detail FROM leases';

/** No lease changes hands during a transaction under its lock. */
export function leaseLock(name: string): string {
  return `lease ${name}`;
}

export function leaseTable(database: Database, clock: Clock, heartbeat: Heartbeat): Leases {
  const take = async (sql: Sql, name: string, owner: string, detail: JsonObject): Promise<boolean> => {
    const [row] = await sql.all<LeaseRow>(`${SELECT} WHERE name = ?`, name);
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
      for (const { name, owner, detail } of await database.all<LeaseRow>(`${SELECT} ORDER BY name`)) {
        if (await heartbeat.isAlive(database, owner))
          held.push({ name, owner, detail: JSON.parse(detail) as JsonObject });
      }
      return held;
    },
    dismiss: async (name) => void (await database.run('UPDATE leases SET dismissed = 1 WHERE name = ?', name)),
    async prune() {
      const select = `${SELECT} WHERE NOT EXISTS (SELECT 1 FROM heartbeats WHERE holder LIKE process || '.%')`;
      for (const { owner } of await database.all<LeaseRow>(select))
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
    database.all<LeaseRow>(`${SELECT} WHERE name = ?`, name).then(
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
