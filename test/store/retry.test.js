import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { PosternError } from '../../src/lib/errors.js';
import { retrying } from '../../src/store/postgres/retry.js';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** While `isAway`, each try fails after `failureMs`. `calls` makes some in a row, and gives their ends and the seconds. */
function newDatabase(failureMs) {
  const database = { isAway: true };
  const use = async () => {
    if (!database.isAway) return 'ok';
    await new Promise((resolve) => setTimeout(resolve, failureMs));
    throw new PosternError('store_away', 'away');
  };
  const call = retrying({ use }, new AbortController().signal);
  database.calls = async (count) => {
    const [start, ends] = [performance.now(), []];
    const row = (async () => {
      while (ends.length < count) ends.push(await call().catch(({ message }) => message));
    })();
    await Promise.all([row, vi.runAllTimersAsync()]);
    return [[...new Set(ends)].join(), Math.floor((performance.now() - start) / 1000)];
  };
  return database;
}

test.each([
  ['refuses connections', 1, 10],
  ['has frozen', 20_000, 20],
])('calls in a row wait only once for a server that %s', async (_, failureMs, seconds) => {
  const database = newDatabase(failureMs);
  expect(await database.calls(6)).toEqual(['away', seconds]);
  database.isAway = false;
  vi.advanceTimersByTime(500);
  expect(await database.calls(2)).toEqual(['ok', 0]);
  database.isAway = true;
  expect(await database.calls(1)).toEqual(['away', seconds]);
});

test('an outage long ago, whose end nobody saw, shortens no wait', async () => {
  const database = newDatabase(1);
  await database.calls(1);
  vi.advanceTimersByTime(60_000);
  expect(await database.calls(1)).toEqual(['away', 10]);
});
