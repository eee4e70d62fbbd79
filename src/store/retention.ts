// Deletes old events, records of calls and approvals.
import type { RetentionSettings } from '../config/settings.js';
import type { Clock } from '../lib/clock.js';
import { errorMessage } from '../lib/errors.js';
import type { Log } from '../lib/runtime.js';
import type { Heartbeat } from './leases.js';
import type { Database } from './sql.js';

/** The most rows that one step deletes from a table, so that no other writer waits long. */
const PRUNE_BATCH = 1_000;
const DAY_MS = 86_400_000;
const FIRST_AFTER_MS = 60_000;
const EVERY_MS = 3_600_000;
const BETWEEN_BATCHES_MS = 1_000;

/** Deletes one batch of old rows from each table, and says whether more may be left. With none due it writes nothing. */
export type Prune = (retention: RetentionSettings) => Promise<boolean>;

export function pruning(database: Database, clock: Clock, heartbeat: Heartbeat): Prune {
  return async ({ eventDays, auditDays, approvalDays }) => {
    const before = (days: number): number => (days > 0 ? clock.now() - days * DAY_MS : 0);
    const deleted = [
      await pruneLog(database, 'events', before(eventDays)),
      await pruneLog(database, 'audit', before(auditDays)),
      await pruneApprovals(database, heartbeat, before(approvalDays)),
    ];
    return deleted.includes(PRUNE_BATCH);
  };
}

/** Rows are in order of age, so only the front is read. The newest event stays: it is the head of the log. */
async function pruneLog(database: Database, table: 'events' | 'audit', before: number): Promise<number> {
  const old = `SELECT seq FROM (SELECT seq, created_at FROM ${table} ORDER BY seq LIMIT ${PRUNE_BATCH}) AS front
    WHERE created_at < ? ${table === 'events' ? 'AND seq < (SELECT MAX(seq) FROM events)' : ''}`;
  const isDue = (await database.all(`${old} LIMIT 1`, before)).length > 0;
  return isDue ? database.run(`DELETE FROM ${table} WHERE seq IN (${old})`, before) : 0;
}

/** A request still says `pending` when its process was killed. One that somebody waits on stays, however old. */
async function pruneApprovals(database: Database, heartbeat: Heartbeat, before: number): Promise<number> {
  const old = await database.all<{ id: string; status: string; owner: string }>(
    `SELECT id, status, holder AS owner FROM approvals WHERE created_at < ? ORDER BY created_at LIMIT ${PRUNE_BATCH}`,
    before,
  );
  const ids: string[] = [];
  for (const { id, status, owner } of old) {
    if (status !== 'pending' || !(await heartbeat.isAlive(database, owner))) ids.push(id);
  }
  if (ids.length === 0) return 0;
  return database.run(`DELETE FROM approvals WHERE id IN (${ids.map(() => '?').join(', ')})`, ...ids);
}

/**
 * Prunes the store in the background, and never at the start. The function that it gives stops that, after one batch
 * if the run was too short for any.
 */
export function keepPruning(pruneBatch: () => Promise<boolean>, clock: Clock, log: Log): () => Promise<void> {
  let latest: Promise<boolean> | undefined;
  let isStopped = false;
  const prune = (): Promise<boolean> =>
    pruneBatch().catch((error: unknown) => {
      log('warning', `Old records could not be deleted: ${errorMessage(error)}`);
      return false;
    });
  const step = async (): Promise<void> => {
    latest = prune();
    const hasMore = await latest;
    if (!isStopped) callOff = stepAfter(hasMore ? BETWEEN_BATCHES_MS : EVERY_MS);
  };
  const stepAfter = (ms: number): (() => void) => clock.after(ms, step, { background: true });
  let callOff = stepAfter(FIRST_AFTER_MS);
  return async () => {
    isStopped = true;
    callOff();
    await (latest ?? prune());
  };
}
