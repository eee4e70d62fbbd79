// clarify: the model's own question to the user.
import { errorResult, type ToolResult } from '../types/content.js';
import type { ToolContext } from './context.js';
import { defineTool } from './define.js';
import { redactedResult } from './results.js';

const GO_ON = 'Use your best judgement, and say what you assumed.';

export const clarify = defineTool({
  name: 'clarify',
  toolset: 'clarify',
  hints: { readOnlyHint: true },
  order: 'alone',
  maxDepth: 0,
  description: 'Ask the user to decide.',
  parameters: {
    type: 'object',
    required: ['question'],
    properties: {
      question: { type: 'string', maxChars: 2000 },
      choices: { type: 'array', items: { type: 'string' }, maxCount: 10 },
    },
  },
  plan: ({ question, choices = [] }, context) => ({ actions: [], run: () => ask(question, choices, context) }),
});

async function ask(text: string, offered: readonly string[], context: ToolContext): Promise<ToolResult> {
  const { prompter, signal, clock, redactor } = context;
  if (!prompter?.clarify) return errorResult(`Nobody is present to answer. ${GO_ON}`);
  const question = redactor.redact(text);
  const choices = offered.flatMap((choice) => redactor.redact(choice.trim()) || []);
  const { timeoutMs } = context.config().settings.approvals;
  const expiry = new AbortController();
  const stopTimer = prompter.patient ? undefined : clock.after(timeoutMs, () => expiry.abort());
  try {
    const answer = await prompter.clarify({ question, choices }, AbortSignal.any([signal, expiry.signal]));
    if (answer === undefined) return errorResult(`The user chose not to answer. ${GO_ON}`);
    return redactedResult({ question, user_response: answer }, redactor);
  } catch (error) {
    if (!expiry.signal.aborted) throw error;
    return errorResult(`Nobody answered within ${timeoutMs / 1000} s. ${GO_ON}`);
  } finally {
    stopTimer?.();
  }
}
