// Puts the model's and the servers' questions to the person in a chat, and reads their answers.
import { abortable, sleep } from '../../lib/clock.js';
import { errorMessage } from '../../lib/errors.js';
import { createQueue, type InTurn } from '../../lib/queue.js';
import { askClarification, type Dialogue, GRANT_PAUSE_MS } from '../../session/dialogue.js';
import { askInput } from '../../session/form.js';
import type { Prompter } from '../../types/prompter.js';
import type { IncomingMessage, PlatformContext } from './types.js';

const EMPTY_LINE = '-';
/** Such text is not run as a turn, since it may be a password that was meant for a question. */
const NOT_KEPT = 'I have not kept it, so send it again afterwards if it was a message for me.';

/** The person in a chat, who may not be looking: their questions expire. */
export function chatPrompter(context: PlatformContext, incoming: IncomingMessage): Prompter {
  const { engine, questions } = context;
  const converse = <T>(signal: AbortSignal, work: (dialogue: Dialogue) => Promise<T>): Promise<T> =>
    questions.hold(incoming, async (lines) => {
      try {
        signal.throwIfAborted();
        return await work(chatDialogue(context, incoming, lines));
      } finally {
        if (lines.forget()) tellNotKept(context, incoming, 'What you sent last came after the questions had ended.');
      }
    });
  return {
    patient: false,
    /** It never answers. The board shows the stored request, and an owner's answer goes straight to the store. */
    async approve({ id }, signal) {
      const text = 'That needs a yes from my owner. I am waiting for it.';
      if (incoming.who.role !== 'owner') await engine.post({ to: incoming.to, text, key: `waiting:${id}` });
      return abortable(new Promise<never>(() => {}), signal);
    },
    clarify: (request, signal) => converse(signal, (dialogue) => askClarification(dialogue, request, signal)),
    elicit: (request, signal) =>
      converse(signal, (dialogue) => {
        const open = (url: string): Promise<boolean> =>
          engine.post({ to: incoming.to, text: `Open <${url}>` }).then(() => true);
        return askInput(dialogue, request, open, signal);
      }),
  };
}

/** Nobody waits for it, since whether a line is an answer depends on when it is read. */
function tellNotKept(
  { engine, host, queues }: PlatformContext,
  { to }: IncomingMessage,
  why: string,
  key?: string,
): void {
  const posted = engine.post({ to, key, text: `${why} ${NOT_KEPT}` });
  queues.track(
    posted.then(
      () => {},
      (error: unknown) => host.log('error', errorMessage(error)),
    ),
  );
}

/** What is shown goes out with the next question, as one message. All of it may hold a server's words. */
function chatDialogue(context: PlatformContext, incoming: IncomingMessage, lines: Lines): Dialogue {
  const { engine, host } = context;
  const shown: string[] = [];
  return {
    emptyLine: EMPTY_LINE,
    show: (text) => void shown.push(text),
    async ask({ label, read, grants }, signal) {
      for (;;) {
        // What comes before the question has reached the chat was meant for something else.
        if (grants) await sleep(GRANT_PAUSE_MS, signal, host.clock);
        const text = `${fenced([...shown.splice(0), label].join('\n'))}\nReply to answer, or /cancel.`;
        const key = await engine.post({ to: incoming.to, text });
        const tooEarly = (): void =>
          tellNotKept(context, incoming, 'What you sent before this question is no answer to it.', `early:${key}`);
        if (grants && lines.forget()) tooEarly();
        let line = (await lines.next(signal))?.trim();
        while (grants && line !== undefined && !(await engine.isOut(key))) {
          tooEarly();
          line = (await lines.next(signal))?.trim();
        }
        if (line === undefined) return undefined;
        // A picture or a file comes with no text, and must not pass for choosing the default.
        const reading = line === '' ? { problem: 'Answer in words.' } : read(line === EMPTY_LINE ? '' : line);
        if ('answer' in reading) return reading.answer;
        shown.push(grants ? `${reading.problem} ${NOT_KEPT}` : reading.problem);
      }
    },
  };
}

type Asked = Pick<IncomingMessage, 'who' | 'chat'>;

/** A person's messages, for as long as they are answers and not turns. */
export interface Lines {
  /** Undefined once they cancel. */
  next(signal: AbortSignal): Promise<string | undefined>;
  /** Drops what has come so far, but for a cancel. Tells whether there was anything. */
  forget(): boolean;
}

const MAX_UNREAD = 20;

/** Who is being asked something. Only that person, in that chat, can answer, and one matter comes at a time. */
export class Questions {
  readonly #readers = new Map<string, (line: string | undefined) => void>();
  readonly #queues = new Map<string, { inTurn: InTurn; users: number }>();

  readerFor(asked: Asked): ((line: string) => void) | undefined {
    return this.#readers.get(keyOf(asked));
  }

  cancel(asked: Asked): boolean {
    const reader = this.#readers.get(keyOf(asked));
    reader?.(undefined);
    return reader !== undefined;
  }

  /** Hands the person's messages to `work` until it ends. */
  async hold<T>(asked: Asked, work: (lines: Lines) => Promise<T>): Promise<T> {
    const key = keyOf(asked);
    const queue = this.#queues.get(key) ?? { inTurn: createQueue(), users: 0 };
    this.#queues.set(key, queue);
    queue.users++;
    try {
      return await queue.inTurn(() => work(this.#open(key)).finally(() => this.#readers.delete(key)));
    } finally {
      if (--queue.users === 0) this.#queues.delete(key);
    }
  }

  #open(key: string): Lines {
    let unread: (string | undefined)[] = [];
    let wake = (): void => {};
    this.#readers.set(key, (line) => {
      if (unread.length < MAX_UNREAD) unread.push(line);
      wake();
    });
    const arrival = (): Promise<void> =>
      new Promise((resolve) => {
        wake = resolve;
      });
    return {
      async next(signal) {
        if (unread.length === 0) await abortable(arrival(), signal);
        return unread.shift();
      },
      forget() {
        const hadText = unread.some((line) => line !== undefined);
        unread = unread.filter((line) => line === undefined);
        return hadText;
      },
    };
  }
}

function keyOf({ who, chat }: Asked): string {
  return `${chat.sessionKey} ${who.id}`;
}

/** Outside text as a code block, where no markup takes effect. Discord and Slack cannot nest fences, so none is left inside. */
export function fenced(text: string): string {
  return `\`\`\`\n${text.replace(/`{3,}/g, (run) => `<${run.length} backticks>`)}\n\`\`\``;
}
