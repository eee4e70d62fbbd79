import { createQueue } from '../../../lib/queue.js';
import { openBrowser } from '../../../sandbox/browser.js';
import { askClarification } from '../../../session/ask/clarify.js';
import type { Dialogue } from '../../../session/ask/dialogue.js';
import { askInput } from '../../../session/ask/form.js';
import type { Prompter } from '../../../types/prompter.js';
import { askApproval } from './approve.js';
import { lineDialogue } from './confirm.js';

/** Puts one request at a time to the person at the terminal. */
export function terminalPrompter(dialogue: Dialogue = lineDialogue([])): Prompter {
  const queue = createQueue();
  const inTurn = <T>(signal: AbortSignal, ask: () => Promise<T>): Promise<T> =>
    queue(() => (signal.aborted ? Promise.reject(signal.reason) : ask()));
  const open = (url: string): Promise<boolean> => openBrowser(url, process.env);
  return {
    patient: true,
    approve: (request, signal) => inTurn(signal, () => askApproval(dialogue, request, signal)),
    clarify: (request, signal) => inTurn(signal, () => askClarification(dialogue, request, signal)),
    elicit: (request, signal) => inTurn(signal, () => askInput(dialogue, request, open, signal)),
  };
}
