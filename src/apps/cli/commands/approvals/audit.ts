import { parseJsonExactly } from '../../../../lib/json.js';
import { oneLine, visible } from '../../../../lib/text.js';
import { findConversation } from '../../../../session/find.js';
import type { AuditRecord } from '../../../../store/audit.js';
import type { Invocation } from '../../command.js';
import { duration, isoTime, localTime, table } from '../../format.js';

export interface AuditFlags {
  readonly limit: number;
  readonly session?: string;
  readonly server?: string;
  readonly json?: boolean;
}

export async function audit(invocation: Invocation, { limit, session, server, json }: AuditFlags): Promise<void> {
  const host = await invocation.openHost();
  const recordsOf = (conversationId?: string): Promise<AuditRecord[]> =>
    host.store.audit.list({ limit, server, conversationId });
  // By the whole id first, since the record outlives a deleted conversation.
  let records = await recordsOf(session);
  if (session && records.length === 0) records = await recordsOf((await findConversation(host, session)).id);
  if (json) {
    return invocation.printJson(
      records.map((record) => ({
        ...record,
        createdAt: isoTime(record.createdAt),
        args: parseJsonExactly(record.args),
      })),
    );
  }
  if (records.length === 0) return invocation.tell('No calls are on record.');
  const rows = records.map((record) => [
    localTime(record.createdAt),
    record.principal,
    oneLine(visible(record.server ? `${record.server}: ${record.tool}` : record.tool), 50),
    record.decision,
    record.approvedBy ?? '-',
    record.outcome,
    record.durationMs === null ? '-' : duration(record.durationMs),
    oneLine(visible(record.args), 80),
  ]);
  invocation.print(
    table([['TIME', 'WHO', 'TOOL', 'DECISION', 'APPROVED BY', 'OUTCOME', 'TOOK', 'ARGUMENTS'], ...rows]),
  );
}
