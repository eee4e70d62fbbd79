import { oneLine, visible } from '../../../lib/text.js';
import type { Dialogue, Question } from '../../../session/ask/dialogue.js';
import { describeRequest } from '../../../session/ask/request.js';
import type { Approval, ApprovalRequest, ApprovalScope } from '../../../types/prompter.js';

const WORDS: Record<ApprovalScope, RegExp> = {
  once: /^(y|yes|o|once)$/i,
  session: /^(s|session)$/i,
  always: /^(a|always)$/i,
  rule: /^(r|rule)$/i,
};

export async function askApproval(
  dialogue: Dialogue,
  request: ApprovalRequest,
  signal: AbortSignal,
): Promise<Approval> {
  const keys = request.choices.map(({ scope }) => (scope === 'once' ? 'y' : scope[0]));
  const menu = request.choices.map(({ scope, stores }, at) => {
    const meaning = scope === 'once' ? 'run it this time' : `allow ${oneLine(visible(stores), 400)}`;
    return `  ${keys[at]}  ${scope}: ${meaning}`;
  });
  const question: Question<Approval> = {
    label: `Allow ${oneLine(visible(request.what), 60)}? Type ${keys.join(', ')} or n, then Enter.`,
    details: [describeRequest(request), ...menu, '  n  deny; words after the n go to the model as advice'].join('\n'),
    grants: true,
    escapeInterrupts: true,
    read(line) {
      const choice = request.choices.find(({ scope }) => WORDS[scope].test(line));
      if (choice) return { answer: { allow: true, scope: choice.scope } };
      const denial = /^(?:n|no|d|deny)(?:[\s,:.]+(.*))?$/is.exec(line);
      if (denial) return { answer: { allow: false, advice: denial[1] || undefined } };
      return { problem: `That is not an answer. ${visible(request.tool)} is still waiting for approval.` };
    },
  };
  return (await dialogue.ask(question, signal)) ?? { allow: false };
}
