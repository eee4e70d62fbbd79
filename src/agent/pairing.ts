import { newId } from '../lib/ids.js';
import { errorResult } from '../types/content.js';
import { type AssistantMessage, type Message, replyCalls, type ToolMessage } from '../types/model.js';

const LEGAL_CALL_ID = /^[\w-]{1,64}$/;

/** Keeps a provider's own call ids where it can. One that is illegal or was used before gets a new one. */
export function withFreshCallIds(reply: AssistantMessage, history: readonly Message[]): AssistantMessage {
  const used = new Set(history.flatMap((message) => (message.role === 'tool' ? [message.callId] : [])));
  const parts = reply.parts.map((part) => {
    if (part.type !== 'call') return part;
    const id = LEGAL_CALL_ID.test(part.id) && !used.has(part.id) ? part.id : `call_${newId()}`;
    used.add(id);
    return { ...part, id };
  });
  return { ...reply, parts };
}

/** Results for the calls that a killed process left open. Only the last reply can have any. */
export function missingResults(messages: readonly Message[]): ToolMessage[] {
  const at = messages.findLastIndex(({ role }) => role !== 'tool');
  const reply = messages[at];
  if (reply?.role !== 'assistant') return [];
  const answered = new Set(messages.slice(at).map((message) => message.role === 'tool' && message.callId));
  const result = errorResult(
    'postern was stopped during this call. Its outcome is unknown: check before repeating it.',
  );
  return replyCalls(reply)
    .filter(({ id }) => !answered.has(id))
    .map(({ id, name }) => ({ role: 'tool', callId: id, name, result }));
}

/**
 * What a model is sent. Results are stored as they finish and go back in the order of their calls.
 * Neighbouring user messages are joined, since some models insist that the roles alternate.
 */
export function inModelOrder(messages: readonly Message[]): Message[] {
  const ordered: Message[] = [];
  let callIds: string[] = [];
  const rank = (message: Message | undefined): number =>
    message?.role === 'tool' ? callIds.indexOf(message.callId) : -1;
  for (const message of messages) {
    const last = ordered.at(-1);
    if (message.role === 'assistant') callIds = replyCalls(message).map(({ id }) => id);
    if (message.role === 'user' && last?.role === 'user') {
      ordered[ordered.length - 1] = { role: 'user', content: [...last.content, ...message.content] };
      continue;
    }
    let at = ordered.length;
    while (message.role === 'tool' && rank(ordered[at - 1]) > rank(message)) at--;
    ordered.splice(at, 0, message);
  }
  return ordered;
}
