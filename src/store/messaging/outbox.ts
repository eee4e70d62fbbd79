import type { Clock } from '../../core/clock.js';
import { hasDied, newHolder } from '../../core/holder.js';
import { newId } from '../../core/ids.js';
import type { Button, Part } from '../../core/platform.js';
import type { Destination } from '../../core/sending.js';
import type { Fields, Sealed, SealedDatabase, SealedSql } from '../seals.js';
import { selection } from '../seals.js';
import type { Sql } from '../sql.js';

export function outboxTables(serialKey: string): string[] {
  return [
    `CREATE TABLE outbox (
      seq ${serialKey}, id TEXT NOT NULL UNIQUE, batch TEXT NOT NULL, place INTEGER NOT NULL, platform TEXT NOT NULL,
      chat_id TEXT NOT NULL, thread_id TEXT NOT NULL, body TEXT, status TEXT NOT NULL,
      attempts INTEGER NOT NULL DEFAULT 0, holder TEXT, held_until BIGINT, message_id TEXT, error TEXT,
      created_at BIGINT NOT NULL, UNIQUE (batch, place))`,
    'CREATE INDEX outbox_by_chat ON outbox (status, platform, chat_id, seq)',
    `CREATE TABLE outbox_pauses (
      platform TEXT NOT NULL, chat_id TEXT NOT NULL, paused_until BIGINT NOT NULL, PRIMARY KEY (platform, chat_id))`,
  ];
}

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
}

/** One message on a platform. `record` is added to the chat's conversation once it is sent. */
export type Parcel = (TextParcel | FileParcel) & { readonly record?: string };

export interface Claimed {
  readonly id: string;
  readonly holder: string;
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
  /** The chat's oldest parcel, held for `holdMs`; else when to look again; undefined where there is none. */
  claim(lane: Lane, holdMs: number): Promise<Claimed | { notBefore: number } | undefined>;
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

export function outboxTable(database: SealedDatabase, clock: Clock): Outbox {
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
    claim: (lane, holdMs) => database.transaction(lockOf(lane), (sql) => claim(sql, lane, clock.now(), holdMs)),
    async settle({ id, holder, to, attempts }, settlement) {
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
    },
    async pause({ platform, chatId }, until) {
      await database.run(
        `INSERT INTO outbox_pauses (platform, chat_id, paused_until) VALUES (?, ?, ?)
         ON CONFLICT (platform, chat_id) DO UPDATE SET paused_until = excluded.paused_until
         WHERE excluded.paused_until > outbox_pauses.paused_until`,
        ...[platform, chatId, Math.ceil(until)],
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

function lockOf({ platform, chatId }: Lane): string {
  return `outbox ${platform} ${chatId}`;
}

async function pausedUntil(sql: Sql, { platform, chatId }: Lane): Promise<number> {
  const select = 'SELECT paused_until AS until FROM outbox_pauses WHERE platform = ? AND chat_id = ?';
  return (await sql.all<{ until: number }>(select, platform, chatId))[0]?.until ?? 0;
}

type Row = Sealed<Fields<'outbox'>> &
  Pick<Claimed, 'id' | 'attempts' | 'createdAt'> & {
    threadId: string;
    body: string;
    holder: string | null;
    heldUntil: number;
  };

async function claim(sql: SealedSql, lane: Lane, now: number, holdMs: number): ReturnType<Outbox['claim']> {
  const { platform, chatId } = lane;
  const [row] = await sql.all<Row>(
    `SELECT ${selection('outbox')}, attempts, holder, held_until AS "heldUntil"
     FROM outbox WHERE status = 'queued' AND platform = ? AND chat_id = ? ORDER BY seq LIMIT 1`,
    ...[platform, chatId],
  );
  if (!row) return undefined;
  if (sql.genuine('outbox', { platform, chatId, status: 'queued' }, [row]).length === 0) {
    await sql.run("UPDATE outbox SET status = 'failed', error = ? WHERE id = ?", FORGED.error, row.id);
    return { notBefore: now };
  }
  if (row.holder && row.heldUntil > now && !hasDied(row.holder)) return { notBefore: now + LOOK_AGAIN_MS };
  const notBefore = await pausedUntil(sql, lane);
  if (notBefore > now) return { notBefore };

  const { id, attempts, createdAt } = row;
  const holder = newHolder();
  const won = await sql.run(
    `UPDATE outbox SET holder = ?, held_until = ? WHERE id = ? AND status = 'queued' AND COALESCE(holder, '') = ?`,
    ...[holder, now + holdMs, id, row.holder ?? ''],
  );
  if (!won) return { notBefore: now + LOOK_AGAIN_MS };
  const to = { platform, chatId, ...(row.threadId && { threadId: row.threadId }) };
  return {
    id,
    holder,
    to,
    parcel: JSON.parse(row.body) as Parcel,
    attempts,
    createdAt,
    abandoned: row.holder !== null,
  };
}
