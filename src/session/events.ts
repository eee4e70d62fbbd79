// A session's recent events, numbered, so that any number of readers can come late, or leave and come back.
import { counted } from '../lib/text.js';
import type { HostEvent } from '../types/events.js';

/** Counts a session's events from 1. It means nothing to another session. */
export type Cursor = number;

export interface SessionEvent {
  readonly cursor: Cursor;
  readonly event: HostEvent;
  /** Set on the notice that stands for events which are no longer kept: how many they were. */
  readonly missed?: number;
}

type Limit = { readonly events: number; readonly chars: number };

/** What is kept for a reader who may yet come. The latest event always is. */
export const KEPT: Limit = { events: 2_000, chars: 4 * 2 ** 20 };
/** How far a reader who is attached may fall behind before it misses something. */
export const KEPT_UNREAD: Limit = { events: 100_000, chars: 256 * 2 ** 20 };

type Reader = { cursor: Cursor; wake?: () => void };

export class EventLog {
  /** That of the latest event. */
  cursor: Cursor = 0;
  readonly #kept = new Map<Cursor, { event: HostEvent; chars: number }>();
  readonly #readers = new Set<Reader>();
  #chars = 0;
  #isEnded = false;

  /** Waits for no reader, and runs none of their code. */
  add(event: HostEvent): void {
    if (this.#isEnded) return;
    const chars = sizeOf(event);
    this.#kept.set(++this.cursor, { event, chars });
    this.#chars += chars;
    while (this.#kept.size > 1 && this.#exceeds(KEPT) && (!this.#isAwaited() || this.#exceeds(KEPT_UNREAD))) {
      const oldest = this.#dropped + 1;
      this.#chars -= this.#kept.get(oldest)?.chars ?? 0;
      this.#kept.delete(oldest);
    }
    this.#wakeReaders();
  }

  /** What is kept can still be read. */
  end(): void {
    this.#isEnded = true;
    this.#wakeReaders();
  }

  /** The reader is attached from this call on, not only from its first `next`. */
  read(after: Cursor = 0, until?: AbortSignal): AsyncIterable<SessionEvent> {
    if (!Number.isInteger(after) || after < 0 || after > this.cursor)
      throw new RangeError(`${after} is no cursor of this session, whose latest is ${this.cursor}.`);
    const reader: Reader = { cursor: after };
    this.#readers.add(reader);
    return this.#follow(reader, until);
  }

  async *#follow(reader: Reader, until: AbortSignal | undefined): AsyncGenerator<SessionEvent> {
    let last = until?.aborted ? this.cursor : Number.POSITIVE_INFINITY;
    const finish = (): void => {
      last = this.cursor;
      reader.wake?.();
    };
    until?.addEventListener('abort', finish);
    try {
      while (reader.cursor < last) {
        if (reader.cursor < this.cursor) yield this.#take(reader);
        else if (this.#isEnded) return;
        else await new Promise<void>((resolve) => Object.assign(reader, { wake: resolve }));
      }
    } finally {
      until?.removeEventListener('abort', finish);
      this.#readers.delete(reader);
    }
  }

  #take(reader: Reader): SessionEvent {
    const next = this.#kept.get(reader.cursor + 1);
    if (next) return { cursor: ++reader.cursor, event: next.event };
    const missed = this.#dropped - reader.cursor;
    reader.cursor = this.#dropped;
    const text = `${counted(missed, 'earlier event')} can no longer be shown.`;
    return { cursor: reader.cursor, missed, event: { type: 'notice', level: 'warning', text } };
  }

  /** The cursor of the latest event that is gone. */
  get #dropped(): Cursor {
    return this.cursor - this.#kept.size;
  }

  /** Whether some reader has still to read the oldest event. */
  #isAwaited(): boolean {
    for (const { cursor } of this.#readers) if (cursor <= this.#dropped) return true;
    return false;
  }

  #exceeds({ events, chars }: Limit): boolean {
    return this.#kept.size > events || this.#chars > chars;
  }

  #wakeReaders(): void {
    for (const { wake } of this.#readers) wake?.();
  }
}

/** About the length of its JSON, without the cost of writing it. */
function sizeOf(value: unknown): number {
  let chars = 0;
  const pending = [value];
  while (pending.length > 0) {
    const next = pending.pop();
    chars += typeof next === 'string' ? next.length : 8;
    if (typeof next === 'object' && next !== null) for (const inner of Object.values(next)) pending.push(inner);
  }
  return chars;
}
