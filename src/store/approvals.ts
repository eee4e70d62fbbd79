// Requests for approval, and the grants that lasting answers leave behind.
import type { Clock } from '../lib/clock.js';
import { newId } from '../lib/ids.js';
import { parseStored, stringifyJson } from '../lib/json.js';
import type { Approval, ApprovalRequest } from '../types/prompter.js';
import { logEvent } from './events.js';
import { acquireWith, type Heartbeat, type Lease } from './leases.js';
import { type Signed, type SignedDatabase, type SignedSql, selection } from './signatures.js';

/** `withdrawn`: the call was cancelled, or its process is gone. */
export type ApprovalStatus = 'pending' | 'allowed' | 'denied' | 'expired' | 'withdrawn';

export interface ApprovalRecord extends ApprovalRequest {
  readonly principal: string;
  readonly conversationId: string;
  /** Raised through an MCP client, so no MCP client may answer it by way of the store. */
  readonly throughClient: boolean;
  readonly status: ApprovalStatus;
  readonly answer: Approval | null;
  readonly answeredBy: string | null;
  readonly createdAt: number;
  readonly expiresAt: number | null;
}

export interface Approvals {
  /** A request that is still pending when its lease ends is withdrawn. */
  open(
    request: ApprovalRequest,
    asker: Pick<ApprovalRecord, 'principal' | 'conversationId' | 'expiresAt'> & { throughClient?: boolean },
  ): Promise<Lease>;
  /** Undefined too for one that was changed without the store's key. */
  get(id: string): Promise<ApprovalRecord | undefined>;
  /** Oldest first. */
  pending(): Promise<ApprovalRecord[]>;
  /** The first answer wins. False for any later one, and for one that comes after the request has expired. */
  answer(id: string, answer: Approval, by: string): Promise<boolean>;
  end(id: string, status: 'expired' | 'withdrawn'): Promise<void>;
  /** Ends the requests whose own process cannot, being dead or asleep past the deadline, so that the log tells of it. */
  endAbandoned(): Promise<void>;
}

type Row = Omit<ApprovalRecord, keyof ApprovalRequest | 'answer' | 'throughClient'> & {
  id: string;
  throughClient: number;
  request: string;
  answer: string | null;
  owner: string;
};

const SELECT = `SELECT id, seal AS signature, request, principal, conversation_id AS "conversationId", status, answer, holder AS owner,
  through_client AS "throughClient", answered_by AS "answeredBy", created_at AS "createdAt", expires_at AS "expiresAt" FROM approvals`;

export function approvalTable(database: SignedDatabase, clock: Clock, heartbeat: Heartbeat): Approvals {
  const read = async (sql: SignedSql, row: Row): Promise<ApprovalRecord> => {
    const record = toRecord(row, clock.now());
    const isAbandoned = record.status === 'pending' && !(await heartbeat.isAlive(sql, row.owner));
    return isAbandoned ? { ...record, status: 'withdrawn' } : record;
  };

  const resolve = async (
    id: string,
    status: ApprovalStatus,
    answer?: { value: Approval; by: string },
  ): Promise<boolean> => {
    const resolved = await database.transaction(`approval ${id}`, async (sql) => {
      const row = await find(sql, id);
      if (row?.status !== 'pending' || (answer && (await read(sql, row)).status !== 'pending')) return false;
      const ending = { status, answer: answer ? stringifyJson(answer.value) : null, answeredBy: answer?.by ?? null };
      const changed = await sql.update('approvals', { id, status: 'pending' }, ending);
      if (changed) await logEvent(sql, { ...row, type: 'approval_resolved', subject: id }, clock.now());
      return changed;
    });
    if (resolved) database.announce();
    return resolved;
  };

  const unresolved = async (): Promise<ApprovalRecord[]> => {
    const rows = await database.all<Signed<Row>>(`${SELECT} WHERE status = 'pending' ORDER BY created_at`);
    return Promise.all(database.genuine('approvals', { status: 'pending' }, rows).map((row) => read(database, row)));
  };

  return {
    open: (request, asker) =>
      acquireWith(heartbeat, async (lease) => {
        await database.transaction(`approval ${request.id}`, async (sql) => {
          const { principal, conversationId, expiresAt } = asker;
          await sql.insert('approvals', {
            id: request.id,
            request: stringifyJson(request),
            principal,
            conversationId,
            expiresAt,
            throughClient: asker.throughClient ? 1 : 0,
            owner: lease.owner,
            createdAt: clock.now(),
            status: 'pending',
            answer: null,
            answeredBy: null,
          });
          await logEvent(sql, { ...asker, type: 'approval_requested', subject: request.id }, clock.now());
        });
        database.announce();
        return lease;
      }),
    async get(id) {
      const row = await find(database, id);
      return row && read(database, row);
    },
    pending: async () => (await unresolved()).filter(({ status }) => status === 'pending'),
    answer: (id, value, by) => resolve(id, value.allow ? 'allowed' : 'denied', { value, by }),
    end: async (id, status) => void (await resolve(id, status)),
    async endAbandoned() {
      for (const { id, status } of await unresolved()) if (status !== 'pending') await resolve(id, status);
    },
  };
}

async function find(sql: SignedSql, id: string): Promise<Row | undefined> {
  return sql.genuine('approvals', { id }, await sql.all<Signed<Row>>(`${SELECT} WHERE id = ?`, id))[0];
}

/** A row still says `pending` when its process slept through the deadline. */
function toRecord({ request, answer, owner, ...row }: Row, now: number): ApprovalRecord {
  let { status } = row;
  if (status === 'pending' && row.expiresAt !== null && row.expiresAt <= now) status = 'expired';
  return {
    ...parseStored<ApprovalRequest>(request),
    ...row,
    throughClient: row.throughClient === 1,
    status,
    answer: answer === null ? null : (JSON.parse(answer) as Approval),
  };
}

export interface Grant {
  readonly id: string;
  readonly principal: string;
  /** A digest of exactly what is allowed. */
  readonly subject: string;
  readonly label: string;
  /** Null for a grant that holds in every conversation. */
  readonly conversationId: string | null;
  readonly server: string | null;
  readonly createdAt: number;
}

export interface Grants {
  add(grant: Omit<Grant, 'id' | 'createdAt'>): Promise<void>;
  covers(subject: string, principal: string, conversationId: string): Promise<boolean>;
  list(): Promise<Grant[]>;
  revoke(id: string): Promise<void>;
}

const SELECT_GRANTS = `SELECT ${selection('grants')}, created_at AS "createdAt" FROM grants`;

export function grantTable(database: SignedDatabase, clock: Clock): Grants {
  return {
    async add({ principal, subject, label, conversationId, server }) {
      const row = { id: newId(), principal, subject, label, conversationId, server, createdAt: clock.now() };
      await database.insert('grants', row);
    },
    async covers(subject, principal, conversationId) {
      const rows = await database.all<Signed<Grant>>(
        `${SELECT_GRANTS} WHERE subject = ? AND principal = ? AND (conversation_id IS NULL OR conversation_id = ?)`,
        subject,
        principal,
        conversationId,
      );
      const grants = database.genuine('grants', { subject, principal }, rows);
      return grants.some((grant) => [null, conversationId].includes(grant.conversationId));
    },
    list: async () =>
      database.genuine('grants', {}, await database.all<Signed<Grant>>(`${SELECT_GRANTS} ORDER BY created_at`)),
    revoke: async (id) => void (await database.run('DELETE FROM grants WHERE id = ?', id)),
  };
}
