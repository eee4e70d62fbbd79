// What every platform needs to receive: reconnecting, and storing events in order.
import { abortable, backoffMs, sleep } from '../../lib/clock.js';
import { errorMessage } from '../../lib/errors.js';
import { createQueue } from '../../lib/queue.js';
import { type Listener, PlatformError } from '../../types/platform.js';
import type { PlatformOptions } from './requests.js';

const FIRST_WAIT_MS = 500;
const LONGEST_WAIT_MS = 120_000;
/** Only a connection that lasted this long starts the waits afresh, so one that flaps is slowed down too. */
const STEADY_MS = 60_000;

/** Keeps one connection until it ends. It calls `connected` whenever it has proof that events can arrive. */
export type Connect = (connected: (account: string) => void) => Promise<void>;

/** Connects again and again with growing waits, and reports the status, until the signal or a fatal error. */
export async function stayConnected(
  connect: Connect,
  listener: Listener,
  { clock }: PlatformOptions,
  signal: AbortSignal,
): Promise<void> {
  listener.status({ state: 'connecting' });
  for (let failures = 0; !signal.aborted; failures++) {
    let since: number | undefined;
    const ended: unknown = await connect((account) => {
      if (since === undefined) listener.status({ state: 'connected', account });
      since ??= clock.now();
    }).catch((error) => error);
    if (signal.aborted) return;
    const known = ended instanceof PlatformError ? ended : undefined;
    if (known?.failure === 'fatal') throw known;
    if (since !== undefined && clock.now() - since >= STEADY_MS) failures = 0;
    listener.status({ state: 'retrying', reason: errorMessage(ended ?? 'The connection was closed.') });
    const waitMs = backoffMs(failures, { firstMs: FIRST_WAIT_MS, longestMs: LONGEST_WAIT_MS });
    await sleep(Math.max(waitMs, known?.waitMs ?? 0), signal, clock).catch(() => {});
  }
}

/** `ended` resolves to the reason given to the first call of `end`, or to the signal's. */
export function untilEnded(signal: AbortSignal): { ended: Promise<unknown>; end(reason: unknown): void } {
  let end = (_reason: unknown): void => {};
  const called = new Promise<unknown>((resolve) => {
    end = resolve;
  });
  return { ended: abortable(called, signal).catch((reason) => reason), end };
}

const MOST_WAITING = 5000;

/** The events of one socket, stored one at a time. After a failure none is, so that redelivery keeps their order. */
export interface Intake {
  add(store: () => Promise<void>): void;
  /** Takes no more, and resolves once those that it took are done with. */
  close(): Promise<void>;
}

export function openIntake(fail: (error: unknown) => void): Intake {
  const inTurn = createQueue();
  let waiting = 0;
  let broken = false;
  let closed = false;
  return {
    add(store): void {
      if (closed) return;
      if (++waiting > MOST_WAITING) {
        closed = true;
        fail(new PlatformError('not_sent', 'Events arrive faster than they can be stored.'));
        return;
      }
      void inTurn(async () => {
        try {
          if (!broken) await store();
        } catch (error) {
          broken = true;
          fail(error);
        }
        waiting--;
      });
    },
    close(): Promise<void> {
      closed = true;
      return inTurn.idle();
    },
  };
}
