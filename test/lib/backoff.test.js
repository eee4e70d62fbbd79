import { expect, test } from 'vitest';
import { backoffMs } from '../../src/lib/clock.js';

test('waits grow up to the longest, however many there have been, and chance only shortens them', () => {
  const waits = (backoff, random) => [0, 1, 2, 3, 5_000].map((earlier) => backoffMs(earlier, backoff, random));
  expect(waits({ firstMs: 500, longestMs: 3_000 })).toEqual([500, 1_000, 2_000, 3_000, 3_000]);
  expect(waits({ firstMs: 80, longestMs: 200, factor: 1.5, jitter: 0.5 }, 1)).toEqual([40, 60, 90, 100, 100]);
  expect(waits({ firstMs: 1, jitter: 0.5 }, 0)).toEqual([1, 2, 4, 8, 2 ** 31 - 1]);
});
