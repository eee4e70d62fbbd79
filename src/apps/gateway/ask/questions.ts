import { abortable } from '../../../lib/clock.js';
import { createQueue, type InTurn } from '../../../lib/queue.js';
import type { Visit } from '../types.js';

type Asked = Pick<Visit, 'who' | 'chat'>;

/** A person's messages, for as long as they are answers and not turns. */
export interface Lines {
  /** Undefined once they cancel. */
  next(signal: AbortSignal): Promise<string | undefined>;
  /** Drops what has come so far, but for a cancel. */
  forget(): void;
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
        unread = unread.filter((line) => line === undefined);
      },
    };
  }
}

function keyOf({ who, chat }: Asked): string {
  return `${chat.sessionKey} ${who.id}`;
}
