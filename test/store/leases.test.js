import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Heartbeat, leaseTable } from '../../src/store/leases.js';
import { STORE_VERSION } from '../../src/store/migrations.js';
import { openDatabase } from '../../src/store/open.js';
import { fakeClock } from '../support/clock.js';
import { scratch } from '../support/postern.js';
import { storeAt } from '../support/store.js';

/** Two processes that agree on the time. `run` lets it pass while only the given ones have their heartbeat. */
async function twoProcesses() {
  const { database } = await openDatabase(storeAt(join(scratch(), 'state.db')));
  onTestFinished(() => database.close());
  let now = 1_000_000;
  const warnings = [];
  const watch = { version: STORE_VERSION, warn: (text) => warnings.push(text) };
  const [one, other] = [fakeClock(), fakeClock()].map((timers) => ({
    timers,
    heartbeat: new Heartbeat(database, { after: timers.after, now: () => now }, watch),
  }));
  const run = async (seconds, ...awake) => {
    for (let left = seconds; left > 0; left--) {
      now += 1_000;
      for (const { timers } of awake) await timers.advance(1_000);
    }
  };
  await other.heartbeat.newLease();
  return { database, warnings, one, other, run, isAlive: ({ owner }) => other.heartbeat.isAlive(database, owner) };
}

test('a lease lasts while its process beats, and ten seconds longer', async () => {
  const { one, other, run, isAlive } = await twoProcesses();
  const lease = await one.heartbeat.newLease();
  await run(20, one, other);
  await run(9, other);
  expect(await isAlive(lease)).toBe(true);
  await run(1, other);
  expect(await isAlive(lease)).toBe(false);
});

test('the lease of a process that is gone is forgotten, and that of a silent one is not', async () => {
  const { database, one, other, run } = await twoProcesses();
  const [own, others] = [one, other].map(({ heartbeat, timers }) => leaseTable(database, timers, heartbeat));
  await own.take('gateway:one', {});
  await others.take('gateway:other', {});
  const left = () => others.prune().then(() => database.all('SELECT name FROM leases ORDER BY name'));
  await run(11, other);
  expect(await left()).toHaveLength(2);
  await database.run('DELETE FROM heartbeats WHERE beat_at <= 1000000');
  expect(await left()).toEqual([{ name: 'gateway:other' }]);
});

test('a lease that was ended without a write is over with the next beat, and all are once the store is closed', async () => {
  const { one, other, run, isAlive } = await twoProcesses();
  const [ended, kept] = [await one.heartbeat.newLease(), await one.heartbeat.newLease()];
  ended.end();
  await run(2, one, other);
  const newer = await one.heartbeat.newLease();
  expect(await Promise.all([ended, kept, newer].map(isAlive))).toEqual([false, true, true]);
  await one.heartbeat.close();
  expect(await Promise.all([kept, newer].map(isAlive))).toEqual([false, false]);
  expect(one.timers.pending()).toBe(0);
});

test.each([
  ['keeps its holds if it comes back soon', true],
  ['loses them if it does not', false],
])('after an outage that silenced everyone, a process %s', async (_, comesBack) => {
  const { one, other, run, isAlive } = await twoProcesses();
  const lease = await one.heartbeat.newLease();
  await run(600);
  expect(await isAlive(lease)).toBe(true);
  await run(4, other);
  expect(await isAlive(lease)).toBe(true);
  await run(4, other, ...(comesBack ? [one] : []));
  expect(await isAlive(lease)).toBe(comesBack);
});

test('an outage does not bring back a process that fell silent before it', async () => {
  const { one, other, run, isAlive } = await twoProcesses();
  const lease = await one.heartbeat.newLease();
  await run(12, other);
  await run(600);
  await run(2, other);
  expect(await isAlive(lease)).toBe(false);
});

test('each outage is told once, and so is an upgrade by a newer postern', async () => {
  const { database, warnings, other, run } = await twoProcesses();
  for (let outages = 0; outages < 2; outages++) {
    await database.run('ALTER TABLE heartbeats RENAME TO aside');
    await run(6, other);
    await database.run('ALTER TABLE aside RENAME TO heartbeats');
    await run(4, other);
  }
  await database.run('INSERT INTO migrations (version) VALUES (999)');
  await run(6, other);
  expect(warnings).toEqual(
    [/heartbeats/, /heartbeats/, /newer postern.*Restart/].map((text) => expect.stringMatching(text)),
  );
});
