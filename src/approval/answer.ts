import { PosternError } from '../lib/errors.js';
import type { ApprovalRecord, ApprovalStatus, Approvals } from '../store/approvals.js';
import type { Approval } from '../types/prompter.js';

const TOO_LATE: Record<ApprovalStatus, string> = {
  pending: 'could not be answered',
  allowed: 'was already allowed',
  denied: 'was already denied',
  expired: 'has expired',
  withdrawn: 'is no longer waiting: its call was cancelled or its process has ended',
};

/** Rejects with `request_closed`, saying why, where the answer comes too late. */
export async function answerRequest(
  approvals: Approvals,
  request: ApprovalRecord,
  approval: Approval,
  by: string,
): Promise<void> {
  if (await approvals.answer(request.id, approval, by)) return;
  const { status } = (await approvals.get(request.id)) ?? request;
  throw new PosternError('request_closed', `Request ${request.id} ${TOO_LATE[status]}. This answer changes nothing.`);
}
