import { answerRequest } from '../../../../approval/answer.js';
import { listGrants, revokeGrant } from '../../../../approval/standing-grants.js';
import { PosternError } from '../../../../lib/errors.js';
import { visible } from '../../../../lib/text.js';
import { describeRequest } from '../../../../session/ask/request.js';
import type { Approval } from '../../../../types/prompter.js';
import type { Invocation } from '../../command.js';
import { isoTime, localTime, table } from '../../format.js';

export async function list(invocation: Invocation, flags: { json?: boolean }): Promise<void> {
  const pending = await (await invocation.openHost()).store.approvals.pending();
  if (flags.json) {
    return invocation.printJson(
      pending.map(({ answer: _answer, answeredBy: _by, createdAt, expiresAt, ...request }) => ({
        ...request,
        createdAt: isoTime(createdAt),
        expiresAt: expiresAt && isoTime(expiresAt),
      })),
    );
  }
  if (pending.length === 0) return invocation.tell('Nothing is waiting for approval.');
  for (const request of pending) {
    const expiry = request.expiresAt ? `, expires ${localTime(request.expiresAt)}` : '';
    invocation.print(`${request.id}  asked ${localTime(request.createdAt)}${expiry}\n${describeRequest(request)}`);
    for (const { scope, stores } of request.choices.slice(1))
      invocation.print(`--scope ${scope} allows ${visible(stores)}`);
    invocation.print('');
  }
  invocation.tell('Answer with: postern approvals allow ID, or: postern approvals deny ID');
}

export async function answer(invocation: Invocation, id: string, approval: Approval): Promise<void> {
  invocation.requireOwner('answer an approval');
  const { approvals } = (await invocation.openHost()).store;
  const request = await approvals.get(id);
  if (!request)
    throw new PosternError('no_request', `There is no request "${id}". See those waiting with: postern approvals list`);
  const scopes = request.choices.map(({ scope }) => scope);
  if (approval.allow && !scopes.includes(approval.scope)) {
    throw new PosternError(
      'usage',
      `This request cannot be allowed with --scope ${approval.scope}. It takes: ${scopes.join(', ')}`,
    );
  }
  await answerRequest(approvals, request, approval, 'owner');
  invocation.print(`${approval.allow ? 'Allowed' : 'Denied'}: ${visible(request.what)}`);
}

export async function grants(invocation: Invocation, flags: { json?: boolean }): Promise<void> {
  const all = await listGrants(await invocation.openHost());
  if (flags.json) return invocation.printJson(all);
  if (all.length === 0) return invocation.tell('There are no standing grants.');
  invocation.print(
    table([['ID', 'KIND', 'ALLOWS'], ...all.map(({ id, kind, allows }) => [id, kind, visible(allows)])]),
  );
}

export async function revoke(invocation: Invocation, id: string): Promise<void> {
  invocation.requireOwner('change a grant');
  invocation.print(`Revoked: ${visible((await revokeGrant(await invocation.openHost(), id)).allows)}`);
}
