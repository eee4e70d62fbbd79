import { type Message, replyCalls, replyText } from '../../../types/model.js';
import { takeMedia } from '../../../types/sending.js';

/** `start` runs the turn from its beginning, and `resume` from the user's stored message. `step` counts the model's replies. */
export type Recovery = { next: 'start' | 'resume' } | { next: 'say'; text: string; step: number; hadFiles?: boolean };

const MAX_ATTEMPTS = 3;

/**
 * What to do about a message, given what earlier attempts at its turn have stored. A call is stored before it runs, so
 * a turn without one can run again. One with a call never does: the model might repeat it.
 */
export function planRecovery(stored: readonly Message[], attempts: number): Recovery {
  const replies = stored.flatMap((message) => (message.role === 'assistant' && !message.aside ? message : []));
  const last = replies.at(-1);
  if (last && replyCalls(last).length === 0) {
    const { text, paths } = takeMedia(replyText(last));
    return { next: 'say', text, step: replies.length - 1, hadFiles: paths.length > 0 };
  }
  if (last) {
    const names = [...new Set(replies.flatMap(replyCalls).map(({ name }) => `\`${name}\``))].join(', ');
    const text = `I was restarted in the middle of your request, after turning to ${names}. I have repeated nothing. Tell me to go on, and I check what was done.`;
    return { next: 'say', text, step: replies.length };
  }
  if (attempts >= MAX_ATTEMPTS) {
    return {
      next: 'say',
      text: `I was stopped ${attempts} times while answering your message, and have given up on it.`,
      step: 0,
    };
  }
  return { next: stored.at(-1)?.role === 'user' ? 'resume' : 'start' };
}
