import { createQueue } from '../../lib/queue.js';
import { PlatformError } from '../../types/platform.js';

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
