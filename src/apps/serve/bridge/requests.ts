import type { JsonObject } from '../../../lib/json.js';
import { visible } from '../../../lib/text.js';
import type { ApprovalRecord } from '../../../store/approvals.js';
import type { ApprovalScope } from '../../../types/prompter.js';
import { isInScope, type Visit } from './client.js';

export const DECISIONS = ['allow-once', 'allow-always', 'deny'] as const;

export type Decision = (typeof DECISIONS)[number];

/** An approval request that the client may know of. `sessionKey` is empty outside any chat. */
export type SeenRequest = ApprovalRecord & { readonly sessionKey: string };

const ALLOWED_AS: Readonly<Record<ApprovalScope, string>> = {
  once: 'allow-once',
  session: 'allow-session',
  always: 'allow-always',
  rule: 'allow-always',
};

export async function seeRequest(visit: Visit, record: ApprovalRecord | undefined): Promise<SeenRequest | undefined> {
  const { may, host, principal } = visit;
  if (!record || !may.seeApprovals) return undefined;
  if (record.throughClient && !may.seeOtherClients && record.principal !== principal.id) return undefined;
  const chat = await host.store.chats.ofConversation(record.conversationId);
  if (chat ? !isInScope(visit, chat) : may.someConversations) return undefined;
  return { ...record, sessionKey: chat?.sessionKey ?? '' };
}

/** Why this client may not give this answer, if it may not. */
export function obstacleTo(decision: Decision, { may, host }: Visit, request: SeenRequest): string | undefined {
  if (request.throughClient) return 'It was raised through an MCP client, so no MCP client can answer it.';
  if (!may.answerApprovals) {
    return 'This client may not answer requests: over HTTP its token needs --approve-over-http, and a bridge that postern itself started answers none.';
  }
  if (decision === 'deny') return undefined;
  const shown = [request.what, request.diff ?? ''].map(visible);
  if (shown.some((text) => host.redactor.redact(text) !== text)) {
    return 'Part of it looks like a secret and is masked here, and nobody should allow what they cannot read.';
  }
  if (decision === 'allow-once') return undefined;
  if (!may.allowAlways) return 'allow-always needs --allow-always, on the server or on the token. Use allow-once.';
  return request.choices.some(({ scope }) => scope === 'always') ? undefined : 'It can be allowed only once.';
}

/** Hidden characters are spelt out, not stripped, since they are part of what would run. */
export function presentRequest(visit: Visit, request: SeenRequest): JsonObject {
  const { id, sessionKey, tool, what, diff, findings, where, principal, createdAt, expiresAt } = request;
  return {
    id,
    session_key: sessionKey,
    tool,
    what: visible(what),
    diff: diff && visible(diff),
    why: findings.map(({ rule, reason }) => ({ rule, reason: visible(reason) })),
    requested_by: principal,
    machine: where && visible(where.machine),
    folder: where && visible(where.folder),
    created_at: new Date(createdAt).toISOString(),
    expires_at: expiresAt === null ? null : new Date(expiresAt).toISOString(),
    decisions: DECISIONS.filter((decision) => request.status === 'pending' && !obstacleTo(decision, visit, request)),
  };
}

/** How a request ended: a decision, `expired` or `withdrawn`. */
export function endingOf({ answer, status }: ApprovalRecord): string {
  if (!answer) return status;
  return answer.allow ? ALLOWED_AS[answer.scope] : 'deny';
}
