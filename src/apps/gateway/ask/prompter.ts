import { abortable, sleep } from '../../../lib/clock.js';
import { askClarification } from '../../../session/ask/clarify.js';
import { type Dialogue, GRANT_PAUSE_MS } from '../../../session/ask/dialogue.js';
import { askInput } from '../../../session/ask/form.js';
import type { Prompter } from '../../../types/prompter.js';
import type { Station, Visit } from '../types.js';
import { fenced } from './fence.js';
import type { Lines } from './questions.js';

const EMPTY_LINE = '-';

/** The person in a chat, who may not be looking: their questions expire. */
export function chatPrompter(station: Station, visit: Visit): Prompter {
  const { engine, questions } = station;
  return {
    patient: false,
    /** It never answers. The board shows the stored request, and an owner's answer goes straight to the store. */
    async approve({ id }, signal) {
      const text = 'That needs a yes from my owner. I am waiting for it.';
      if (visit.who.role !== 'owner') await engine.post({ to: visit.to, text, key: `waiting:${id}` });
      return abortable(new Promise<never>(() => {}), signal);
    },
    clarify: (request, signal) =>
      questions.hold(visit, async (lines) => {
        signal.throwIfAborted();
        return askClarification(chatDialogue(station, visit, lines), request, signal);
      }),
    elicit: (request, signal) =>
      questions.hold(visit, async (lines) => {
        signal.throwIfAborted();
        const open = (url: string): Promise<boolean> =>
          engine.post({ to: visit.to, text: `Open <${url}>` }).then(() => true);
        return askInput(chatDialogue(station, visit, lines), request, open, signal);
      }),
  };
}

/** What is shown goes out with the next question, as one message. All of it may hold a server's words. */
function chatDialogue({ engine, host }: Station, { to }: Visit, lines: Lines): Dialogue {
  const shown: string[] = [];
  return {
    emptyLine: EMPTY_LINE,
    show: (text) => void shown.push(text),
    async ask({ label, read, grants }, signal) {
      for (;;) {
        // What comes before the question has reached the chat was meant for something else.
        if (grants) await sleep(GRANT_PAUSE_MS, signal, host.clock);
        const text = `${fenced([...shown.splice(0), label].join('\n'))}\nReply to answer, or /cancel.`;
        const key = await engine.post({ to, text });
        if (grants) lines.forget();
        let line = (await lines.next(signal))?.trim();
        while (grants && line !== undefined && !(await engine.isOut(key))) line = (await lines.next(signal))?.trim();
        if (line === undefined) return undefined;
        // A picture or a file comes with no text, and must not pass for choosing the default.
        const reading = line === '' ? { problem: 'Answer in words.' } : read(line === EMPTY_LINE ? '' : line);
        if ('answer' in reading) return reading.answer;
        shown.push(reading.problem);
      }
    },
  };
}
