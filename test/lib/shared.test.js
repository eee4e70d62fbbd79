import { expect, test } from 'vitest';
import { shareByKey } from '../../src/lib/shared.js';

test('a thing that is wanted while it closes is opened again only once it has closed', async () => {
  const steps = [];
  let letClose;
  const closing = new Promise((resolve) => {
    letClose = resolve;
  });
  const shared = shareByKey(async () => {
    steps.push('open');
    return { close: () => closing.then(() => steps.push('closed')) };
  });
  const released = (await shared.use('a')).release();
  const next = [shared.use('a'), shared.use('a')];
  letClose();
  await Promise.all([released, ...next]);
  await shared.close();
  expect(steps).toEqual(['open', 'closed', 'open', 'closed']);
});

test('a failure to open reaches all who wait, and is not kept', async () => {
  let tries = 0;
  const shared = shareByKey(async () => (++tries === 1 ? Promise.reject(new Error('no')) : { close: async () => {} }));
  const outcomes = await Promise.allSettled([shared.use('a'), shared.use('a')]);
  expect(outcomes.map(({ status }) => status)).toEqual(['rejected', 'rejected']);
  await shared.use('a');
  expect(tries).toBe(2);
});
