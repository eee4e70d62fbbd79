import fc from 'fast-check';
import { expect, test } from 'vitest';
import { EventLog, KEPT, KEPT_UNREAD } from '../../src/session/events.js';

const add = (log, count, text = 'x') => {
  for (let left = count; left > 0; left--) log.add({ type: 'text', text });
};

async function all(events) {
  const read = [];
  for await (const entry of events) read.push(entry);
  return read;
}

test('a reader from any cursor gets each later event once, in order, or is told how many are gone', async () => {
  const counts = fc.integer({ min: 0, max: 2 * KEPT.events });
  await fc.assert(
    fc.asyncProperty(counts, counts, counts, async (early, later, wanted) => {
      const log = new EventLog();
      add(log, early);
      const after = Math.min(wanted, early);
      const events = log.read(after);
      add(log, later);
      log.end();
      const read = await all(events);
      const missed = Math.max(0, early - KEPT.events - after);
      expect(read[0]?.missed ?? 0).toBe(missed);
      expect(read.slice(missed ? 1 : 0).map(({ cursor }) => cursor)).toEqual(
        Array.from({ length: early + later - after - missed }, (_, at) => after + missed + at + 1),
      );
    }),
    { numRuns: 25 },
  );
});

test('large events are let go sooner, but never the latest', async () => {
  const log = new EventLog();
  add(log, 3, 'x'.repeat(KEPT.chars));
  log.end();
  expect((await all(log.read())).map(({ cursor, missed }) => [cursor, missed])).toEqual([
    [2, 2],
    [3, undefined],
  ]);
});

test('a reader that has stalled cannot make the log grow without end', async () => {
  const log = new EventLog();
  const stalled = log.read();
  add(log, KEPT_UNREAD.events + 5);
  expect((await stalled.next()).value).toMatchObject({ missed: 5, event: { type: 'notice' } });
});

test('a signal ends one reader after what came before it, and leaves the others', async () => {
  const [log, done] = [new EventLog(), new AbortController()];
  const [stopped, other] = [all(log.read(0, done.signal)), all(log.read())];
  add(log, 2);
  done.abort();
  add(log, 1);
  expect(await stopped).toHaveLength(2);
  log.end();
  expect(await other).toHaveLength(3);
});

test.each([-1, 1.5, 1, Number.NaN])('%s is refused as the cursor of an empty log', (cursor) => {
  expect(() => new EventLog().read(cursor)).toThrow('is no cursor of this session');
});
