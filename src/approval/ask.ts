import { hostname } from 'node:os';
import type { Clock } from '../lib/clock.js';
import { oneLine, visible } from '../lib/text.js';
import type { ApprovalRecord } from '../store/approvals.js';
import type { Store } from '../store/index.js';
import { actsForClient } from '../types/clients.js';
import type { ApprovalRequest } from '../types/prompter.js';
import type { CallContext } from '../types/tools.js';

/**
 * Puts a request in the store and waits for its first answer, from the person present or from any other process.
 * Even the present person's answer counts only once the store has taken it.
 */
export async function ask(
  { store, clock }: { store: Store; clock: Clock },
  request: ApprovalRequest,
  timeoutMs: number,
  { principal, conversationId, workspace, prompter, signal, emit }: CallContext,
): Promise<ApprovalRecord> {
  const { id } = request;
  const expiresAt = prompter?.patient ? null : clock.now() + timeoutMs;
  const throughClient = actsForClient(principal);
  const stored = { ...request, where: { machine: hostname(), folder: workspace } };
  const hold = await store.approvals.open(stored, {
    principal: principal.id,
    conversationId,
    expiresAt,
    throughClient,
  });
  const end = (status: 'expired' | 'withdrawn'): Promise<void> => store.approvals.end(id, status).catch(() => {});
  const stopTimer = expiresAt === null ? undefined : clock.after(timeoutMs, () => void end('expired'));
  const settled = new AbortController();
  const unrecorded = new AbortController();

  if (prompter) {
    Promise.resolve()
      .then(() => prompter.approve(request, AbortSignal.any([signal, settled.signal])))
      .then(
        (answer) => store.approvals.answer(id, answer, principal.id),
        () => store.approvals.end(id, 'withdrawn'),
      )
      // The request would stay pending with nobody left to answer it, as on a full disk.
      .catch((error: unknown) => unrecorded.abort(error));
  } else {
    const text =
      `Waiting up to ${timeoutMs / 1000} s for approval of: ${oneLine(visible(request.what), 300)}\n` +
      `Answer with: postern approvals allow ${id}  (or: deny)`;
    emit({ type: 'notice', level: 'warning', text });
  }

  try {
    return await store.events.until(
      async () => {
        const record = await store.approvals.get(id);
        if (!record) throw new Error('The approval request was deleted, so nothing was run.');
        return record.status === 'pending' ? undefined : record;
      },
      AbortSignal.any([signal, unrecorded.signal]),
    );
  } catch (error) {
    await end('withdrawn');
    throw error;
  } finally {
    hold.end();
    stopTimer?.();
    settled.abort();
  }
}
