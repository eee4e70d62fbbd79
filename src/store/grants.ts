import type { Clock } from '../lib/clock.js';
import { newId } from '../lib/ids.js';
import type { Signed, SignedDatabase } from './signatures.js';
import { selection } from './signatures.js';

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

const SELECT = `SELECT ${selection('grants')}, created_at AS "createdAt" FROM grants`;

export function grantTable(database: SignedDatabase, clock: Clock): Grants {
  return {
    async add({ principal, subject, label, conversationId, server }) {
      const row = { id: newId(), principal, subject, label, conversationId, server, createdAt: clock.now() };
      await database.insert('grants', row);
    },
    async covers(subject, principal, conversationId) {
      const rows = await database.all<Signed<Grant>>(
        `${SELECT} WHERE subject = ? AND principal = ? AND (conversation_id IS NULL OR conversation_id = ?)`,
        subject,
        principal,
        conversationId,
      );
      const grants = database.genuine('grants', { subject, principal }, rows);
      return grants.some((grant) => [null, conversationId].includes(grant.conversationId));
    },
    list: async () =>
      database.genuine('grants', {}, await database.all<Signed<Grant>>(`${SELECT} ORDER BY created_at`)),
    revoke: async (id) => void (await database.run('DELETE FROM grants WHERE id = ?', id)),
  };
}
