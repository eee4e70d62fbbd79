import type { Browser } from 'playwright-core';
import { PosternError } from '../../lib/errors.js';
import { createQueue, type InTurn } from '../../lib/queue.js';
import type { OutsideKit } from '../outside/kit.js';
import { launchChromium } from './launch.js';
import { openSession, type Session } from './session.js';

type Seat = {
  readonly session: Promise<Session>;
  readonly inTurn: InTurn;
  waiting: number;
  cancelIdle(): void;
};

const MAX_SESSIONS = 16;

/** One Chromium, which runs while any conversation has a session in it. */
export class Sessions {
  readonly #kit: OutsideKit;
  readonly #seats = new Map<string, Seat>();
  #browser: Promise<Browser> | undefined;
  #closing: Promise<unknown> = Promise.resolve();

  constructor(kit: OutsideKit) {
    this.#kit = kit;
  }

  has(key: string): boolean {
    return this.#seats.has(key);
  }

  /** Runs `work` after the conversation's earlier commands, opening its session if need be. */
  use<T>(key: string, work: (session: Session) => Promise<T>): Promise<T> {
    const seat = this.#seats.get(key) ?? this.#seat(key);
    seat.cancelIdle();
    seat.waiting++;
    const done = seat.inTurn(async () => work(await seat.session));
    return done.finally(() => {
      if (--seat.waiting > 0 || this.#seats.get(key) !== seat) return;
      seat.cancelIdle = this.#kit.clock.after(this.#kit.config().settings.browser.idleMs, () => this.end(key));
    });
  }

  end(key: string): void {
    const seat = this.#seats.get(key);
    if (!seat) return;
    seat.cancelIdle();
    this.#seats.delete(key);
    const unused = this.#seats.size === 0 ? this.#browser : undefined;
    if (unused) this.#browser = undefined;
    const closed = [seat.session, unused].map(async (opened) => (await opened)?.close());
    this.#closing = Promise.allSettled([this.#closing, ...closed]).then(() => {});
  }

  async close(): Promise<void> {
    this.#endAll();
    await this.#closing;
  }

  #endAll(): void {
    for (const key of [...this.#seats.keys()]) this.end(key);
  }

  #seat(key: string): Seat {
    if (this.#seats.size >= MAX_SESSIONS) {
      throw new PosternError('browser_busy', `${MAX_SESSIONS} conversations are using the browser. Try again later.`);
    }
    this.#browser ??= this.#launch();
    const session = this.#browser.then((browser) => openSession(browser, this.#kit));
    const seat: Seat = { session, inTurn: createQueue(), waiting: 0, cancelIdle() {} };
    this.#seats.set(key, seat);
    session.catch(() => this.#seats.get(key) === seat && this.end(key));
    return seat;
  }

  #launch(): Promise<Browser> {
    const launched: Promise<Browser> = launchChromium(this.#kit).then((browser) =>
      browser.on('disconnected', () => this.#browser === launched && this.#endAll()),
    );
    return launched;
  }
}
