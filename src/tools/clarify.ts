import { errorResult } from '../types/content.js';
import { badArguments, boundedText } from './arguments.js';
import { redactedResult } from './results.js';
import type { StatePlanner } from './state/types.js';

const MAX_QUESTION_CHARS = 2000;
const MAX_CHOICES = 10;
const GO_ON = 'Use your best judgement, and say what you assumed.';

export const planClarify: StatePlanner = (args, { prompter, signal }, { clock, settings, redactor }) => {
  const question = redactor.redact(boundedText(args, 'question', MAX_QUESTION_CHARS));
  const choices = [args.choices]
    .flat()
    .flatMap((choice) => (typeof choice === 'string' && redactor.redact(choice.trim())) || []);
  if (choices.length > MAX_CHOICES) throw badArguments(`Give ${MAX_CHOICES} choices at most.`);
  return {
    actions: [],
    async run() {
      if (!prompter?.clarify) return errorResult(`Nobody is present to answer. ${GO_ON}`);
      const { timeoutMs } = settings().approvals;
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
    },
  };
};
