import type { Clock } from '../../lib/clock.js';
import { newId } from '../../lib/ids.js';
import type { Button, Part } from '../../types/platform.js';
import type { Destination } from '../../types/sending.js';
import { outlast } from '../away.js';
import type { Hold, Holds } from '../holds.js';
import type { Fields, Sealed, SealedDatabase, SealedSql } from '../seals.js';
import { selection } from '../seals.js';
import type { Sql } from '../sql.js';

export interface TextParcel {
  readonly kind: 'text';
  readonly part: Part;
  /** Set once the markup was refused. */
  readonly plain?: boolean;
  readonly buttons?: readonly Button[];
  /** The batch whose last message this takes the place of, by an edit. */
  readonly replaces?: string;
  /** Where that edit is not possible, nothing is sent instead. */
  readonly editOnly?: boolean;
  /** The batch whose last message is removed once this one is sent. */
  readonly discards?: string;
}

export interface FileParcel {
  readonly kind: 'file';
  readonly path: string;
  /** The file in base64, where the process that sends it may be on another machine. */
  readonly data?: string;
}

/** One message on a platform. */
export type Parcel = (TextParcel | FileParcel) & {
  /** Added to the chat's conversation once it is sent. */
  readonly record?: string;
  /** Attempts that may have arrived. After one, it is marked as a possible repeat. */
  readonly doubts?: number;
  /** The chat is not told when these fail: the answer follows a draft, and a notice is that telling. */
  readonly role?: 'draft' | 'notice';
  /** Until then its sender waits, and hears of a failure in place of the chat. */
  readonly awaitedUntil?: number;
};

export interface Claimed {
  readonly id: string;
  readonly batch: string;
  /** To be ended once the attempt is settled, or cannot be. */
  readonly hold: Hold;
  readonly to: Destination;
  readonly parcel: Parcel;
  /** Earlier attempts that failed. */
  readonly attempts: number;
  readonly createdAt: number;
  /** An earlier holder died or fell silent during its attempt. */
  readonly abandoned: boolean;
}

export type Settlement =
  | { readonly status: 'sent'; readonly messageId: string }
  | { readonly status: 'in_doubt' | 'failed'; readonly error: string }
  | { readonly status: 'queued'; readonly error: string; readonly parcel: Parcel; readonly attempts: number };

export interface ParcelState {
  readonly status: Settlement['status'];
  /** Set while an attempt is under way. */
  readonly holder: string | null;
  readonly messageId: string | null;
  readonly error: string | null;
}

export type Lane = Pick<Destination, 'platform' | 'chatId'>;

/** What is to be sent, in order within each chat. A parcel's text is dropped once it is settled. */
export interface Outbox {
  /** Does nothing for a batch that is known. */
  add(batch: string, to: Destination, parcels: readonly Parcel[]): Promise<void>;
  /** The chat's oldest parcel; else when to look again; undefined where there is none. It waits out an outage. */
  claim(lane: Lane, signal: AbortSignal): Promise<Claimed | { notBefore: number } | undefined>;
  /** Counts only while the claim is still the newest. */
  settle(claimed: Claimed, settlement: Settlement): Promise<void>;
  pause(lane: Lane, until: number): Promise<void>;
  pausedUntil(lane: Lane): Promise<number>;
  states(batch: string): Promise<ParcelState[]>;
  lanes(): Promise<Lane[]>;
  counts(): Promise<Record<Settlement['status'], number>>;
  prune(before: number): Promise<void>;
}

const LOOK_AGAIN_MS = 200;
const FORGED: ParcelState = {
  status: 'failed',
  holder: null,
  messageId: null,
  error: "It was written to the database without the store's key.",
};

export function outboxTable(database: SealedDatabase, clock: Clock, holds: Holds): Outbox {
  return {
    add: (batch, { platform, chatId, threadId = '' }, parcels) =>
      database.transaction(lockOf({ platform, chatId }), async (sql) => {
        for (const [place, parcel] of parcels.entries()) {
          const row = { id: newId(), batch, place, platform, chatId, threadId, body: JSON.stringify(parcel) };
          const unsent = { status: 'queued', messageId: null, createdAt: clock.now() };
          const added = await sql.insert('outbox', { ...row, ...unsent }, 'ON CONFLICT DO NOTHING');
          if (!added) return;
        }
      }),
    claim: (lane, signal) => claimNext({ database, clock, holds }, lane, signal),
    settle: (claimed, settlement) => settle(database, claimed, settlement),
    async pause({ platform, chatId }, until) {
      await database.run(
        `INSERT INTO outbox_pauses (platform, chat_id, paused_until) VALUES (?, ?, ?)
         ON CONFLICT (platform, chat_id) DO UPDATE SET paused_until = excluded.paused_until
         WHERE excluded.paused_until > outbox_pauses.paused_until`,
        platform,
        chatId,
        Math.ceil(until),
      );
    },
    pausedUntil: (lane) => pausedUntil(database, lane),
    async states(batch) {
      const select = `SELECT ${selection('outbox')}, holder, error FROM outbox WHERE batch = ? ORDER BY place`;
      return (await database.all<Sealed<Fields<'outbox'> & ParcelState>>(select, batch)).map((row) => {
        const { status, holder, messageId, error } = database.genuine('outbox', { batch }, [row])[0] ?? FORGED;
        return { status, holder, messageId, error };
      });
    },
    lanes: () => database.all(`SELECT DISTINCT platform, chat_id AS "chatId" FROM outbox WHERE status = 'queued'`),
    async counts() {
      const rows = await database.all<{ status: string; count: number }>(
        'SELECT status, COUNT(*) AS count FROM outbox GROUP BY status',
      );
      return {
        queued: 0,
        sent: 0,
        in_doubt: 0,
        failed: 0,
        ...Object.fromEntries(rows.map((r) => [r.status, r.count])),
      };
    },
    async prune(before) {
      await database.run(`DELETE FROM outbox WHERE status <> 'queued' AND created_at < ?`, before);
      await database.run('DELETE FROM outbox_pauses WHERE paused_until < ?', before);
    },
  };
}

type Parts = { database: SealedDatabase; clock: Clock; holds: Holds };

async function claimNext(
  { database, clock, holds }: Parts,
  lane: Lane,
  signal: AbortSignal,
): ReturnType<Outbox['claim']> {
  const hold = await outlast(() => holds.begin(), signal, clock);
  let next: Awaited<ReturnType<Outbox['claim']>>;
  const attempt = async (sql: SealedSql): Promise<void> => {
    const first = await firstInLine(sql, lane);
    // A claim whose reply was lost is taken up again, or its parcel would count as a repeat without any attempt.
    if (first?.holder === hold.holder) return;
    next =
      first && ((await waitFor(sql, holds, lane, first.holder, clock.now())) ?? (await claim(sql, lane, first, hold)));
  };
  try {
    await outlast(() => database.transaction(lockOf(lane), attempt), signal, clock);
  } catch (error) {
    hold.end();
    throw error;
  }
  if (!next || 'notBefore' in next) hold.end();
  return next;
}

async function settle(
  database: SealedDatabase,
  { id, hold: { holder }, to, attempts }: Claimed,
  settlement: Settlement,
): Promise<void> {
  const again = settlement.status === 'queued' ? settlement : undefined;
  const change = {
    status: settlement.status,
    holder: null,
    attempts: again?.attempts ?? attempts,
    body: again ? JSON.stringify(again.parcel) : null,
    messageId: settlement.status === 'sent' ? settlement.messageId : null,
    error: settlement.status === 'sent' ? null : settlement.error,
  };
  await database.transaction(lockOf(to), (sql) => sql.update('outbox', { id, holder }, change));
}

function lockOf({ platform, chatId }: Lane): string {
  return `outbox ${platform} ${chatId}`;
}

async function pausedUntil(sql: Sql, { platform, chatId }: Lane): Promise<number> {
  const select = 'SELECT paused_until AS until FROM outbox_pauses WHERE platform = ? AND chat_id = ?';
  return (await sql.all<{ until: number }>(select, platform, chatId))[0]?.until ?? 0;
}

type First = { id: string; holder: string | null };

/** Without the body, which may hold a file. */
async function firstInLine(sql: Sql, lane: Lane): Promise<First | undefined> {
  const select =
    "SELECT id, holder FROM outbox WHERE status = 'queued' AND platform = ? AND chat_id = ? ORDER BY seq LIMIT 1";
  return (await sql.all<First>(select, lane.platform, lane.chatId))[0];
}

async function waitFor(
  sql: Sql,
  holds: Holds,
  lane: Lane,
  holder: string | null,
  now: number,
): Promise<{ notBefore: number } | undefined> {
  if (holder && (await holds.isAlive(sql, holder))) return { notBefore: now + LOOK_AGAIN_MS };
  const notBefore = await pausedUntil(sql, lane);
  return notBefore > now ? { notBefore } : undefined;
}

type Row = Sealed<Fields<'outbox'>> &
  Pick<Claimed, 'attempts' | 'createdAt'> & { batch: string; threadId: string; body: string };

/** Call under the lane's lock. */
async function claim(
  sql: SealedSql,
  { platform, chatId }: Lane,
  first: First,
  hold: Hold,
): ReturnType<Outbox['claim']> {
  const { id } = first;
  const rows = await sql.all<Row>(
    `UPDATE outbox SET holder = ? WHERE id = ? RETURNING ${selection('outbox')}, attempts`,
    hold.holder,
    id,
  );
  const [row] = sql.genuine('outbox', { id, platform, chatId, status: 'queued' }, rows);
  if (!row) {
    await sql.run("UPDATE outbox SET status = 'failed', holder = NULL, error = ? WHERE id = ?", FORGED.error, id);
    return { notBefore: 0 };
  }
  const { batch, attempts, createdAt, threadId, body } = row;
  const to = { platform, chatId, ...(threadId && { threadId }) };
  return {
    id,
    batch,
    hold,
    to,
    parcel: JSON.parse(body) as Parcel,
    attempts,
    createdAt,
    abandoned: first.holder !== null,
  };
}
