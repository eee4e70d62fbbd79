import { onTestFinished, vi } from 'vitest';
import { systemClock } from '../../src/lib/clock.js';
import { until } from './postern.js';
import { storesAtRest } from './store.js';

/** A `Clock` that moves only when told. */
export function fakeClock(start = 1_000_000) {
  let now = start;
  const timers = new Set();
  return {
    now: () => now,
    after(ms, run) {
      const timer = { at: now + ms, run };
      timers.add(timer);
      return () => timers.delete(timer);
    },
    pending: () => timers.size,
    async advance(ms) {
      const end = now + ms;
      for (;;) {
        await storesAtRest();
        const [next] = [...timers].filter((timer) => timer.at <= end).sort((a, b) => a.at - b.at);
        if (!next) break;
        timers.delete(next);
        now = Math.max(now, next.at);
        next.run();
      }
      now = end;
    },
  };
}

/**
 * For code that takes no clock: in this process, timers of exactly `ms` wait for the test, and all others run as usual.
 * Gives a function that waits until one is set, and fires those that are.
 */
export function holdTimers(ms) {
  const held = new Set();
  const { after } = systemClock;
  const spy = vi.spyOn(systemClock, 'after').mockImplementation((wait, run, options) => {
    if (wait !== ms) return after(wait, run, options);
    held.add(run);
    return () => held.delete(run);
  });
  onTestFinished(() => spy.mockRestore());
  return async () => {
    await until(() => held.size > 0);
    for (const run of [...held]) if (held.delete(run)) run();
  };
}
