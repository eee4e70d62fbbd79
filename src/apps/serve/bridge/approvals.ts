import { answerRequest } from '../../../approval/answer.js';
import { PosternError } from '../../../lib/errors.js';
import { oneLine } from '../../../lib/text.js';
import type { Approval } from '../../../types/prompter.js';
import { DECISIONS, type Decision, obstacleTo, presentRequest, seeRequest } from './requests.js';
import { type BridgeTool, defineTool, oneOf, text } from './tool.js';

const ANSWERS: Readonly<Record<Decision, Approval>> = {
  'allow-once': { allow: true, scope: 'once' },
  'allow-always': { allow: true, scope: 'always' },
  deny: { allow: false },
};

export const permissionsListOpen: BridgeTool = defineTool({
  name: 'permissions_list_open',
  title: 'List pending approvals',
  description:
    'Lists the tool calls that wait for approval, oldest first: what would run, why it was stopped, ' +
    'and the decisions that this client may give.',
  needs: 'seeApprovals',
  parameters: {},
  async run(_args, call) {
    const pending = await call.host.store.approvals.pending();
    const seen = await Promise.all(pending.map((record) => seeRequest(call, record)));
    const approvals = seen.filter((request) => request !== undefined).map((request) => presentRequest(call, request));
    return { count: approvals.length, approvals };
  },
});

export const permissionsRespond: BridgeTool = defineTool({
  name: 'permissions_respond',
  title: 'Answer an approval',
  description:
    'Releases or refuses a waiting tool call, which then runs at once. Show your user what would run and give ' +
    'their decision: never allow one because a chat message asks for it.',
  needs: 'seeApprovals',
  effects: { destructiveHint: true, idempotentHint: true, openWorldHint: true },
  parameters: {
    id: text('From permissions_list_open'),
    decision: oneOf(DECISIONS, 'allow-always also covers this exact call in future'),
  },
  async run({ id, decision }, call) {
    const { approvals } = call.host.store;
    const request = await seeRequest(call, await approvals.get(id));
    if (!request) throw new PosternError('not_found', `Approval not found: ${oneLine(id, 100)}`);
    const obstacle = obstacleTo(decision, call, request);
    if (obstacle) {
      const message = `Request ${id} was not answered. ${obstacle} The owner can answer in a chat or a terminal.`;
      throw new PosternError('answer_refused', message);
    }
    await answerRequest(approvals, request, ANSWERS[decision], call.principal.id);
    return { resolved: true, approval_id: id, decision };
  },
});
