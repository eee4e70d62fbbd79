import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { judgeAccess } from '../../src/messaging/access.js';
import { chatOf } from '../../src/messaging/chats.js';
import { openStore } from '../../src/store/index.js';
import { fakeClock } from '../support/clock.js';
import { scratch } from '../support/postern.js';

const from = { id: '42', name: '7', isBot: false, roles: ['9'] };
const [dm, group] = [
  { type: 'dm', chatId: '42' },
  { type: 'group', chatId: '-5' },
];

test.each(
  [
    ['stranger', 'telegram', dm, {}],
    ['stranger', 'telegram', dm, { TELEGRAM_ALLOWED_USERS: '4,420,7', DISCORD_ALLOWED_USERS: '42' }],
    ['owner', 'telegram', group, { TELEGRAM_ALLOWED_USERS: '["1", "42"]' }],
    ['owner', 'slack', dm, { GATEWAY_ALLOWED_USERS: '42' }, ['slack:42']],
    ['guest', 'slack', dm, { GATEWAY_ALLOWED_USERS: '42' }, ['telegram:42']],
    ['guest', 'slack', dm, { GATEWAY_ALLOWED_USERS: '42' }, []],
    ['stranger', 'slack', dm, {}, ['42']],
    ['guest', 'telegram', dm, { TELEGRAM_ALLOWED_USERS: '*' }],
    ['guest', 'telegram', dm, { GATEWAY_ALLOW_ALL_USERS: 'True' }],
    ['stranger', 'telegram', dm, { TELEGRAM_ALLOW_ALL_USERS: 'false' }],
    ['guest', 'telegram', group, { TELEGRAM_GROUP_ALLOWED_USERS: '42' }],
    ['stranger', 'telegram', dm, { TELEGRAM_GROUP_ALLOWED_USERS: '42', TELEGRAM_GROUP_ALLOWED_CHATS: '42' }],
    ['guest', 'telegram', group, { TELEGRAM_GROUP_ALLOWED_CHATS: '-5' }],
    ['guest', 'discord', group, { DISCORD_ALLOWED_ROLES: '9' }],
    ['stranger', 'discord', group, { DISCORD_ALLOWED_CHANNELS: '-5' }],
    ['ignored', 'discord', group, { DISCORD_ALLOWED_USERS: '42', DISCORD_ALLOWED_CHANNELS: '6' }],
    ['ignored', 'discord', group, { DISCORD_ALLOWED_USERS: '42', DISCORD_IGNORED_CHANNELS: '6,-5' }],
    ['ignored', 'slack', group, { SLACK_ALLOWED_USERS: '42', SLACK_ALLOWED_CHANNELS: '6' }],
    ['ignored', 'telegram', group, { TELEGRAM_ALLOWED_USERS: '42', TELEGRAM_ALLOWED_CHATS: '6' }],
    ['owner', 'telegram', group, { TELEGRAM_ALLOWED_USERS: '42', TELEGRAM_ALLOWED_CHATS: '6,-5' }],
    ['owner', 'telegram', dm, { TELEGRAM_ALLOWED_USERS: '42', TELEGRAM_ALLOWED_CHATS: '6' }],
  ].map(([role, platform, room, env, owners]) => ({ role, platform, room, env, owners })),
)('$role on $platform with $env and owners $owners', ({ role, platform, room, env, owners }) => {
  expect(judgeAccess({ env, settings: { gateway: { owners } } }, { platform, from, room }, false).role).toBe(role);
});

test("session keys are Hermes', but that a guest in a thread has their own", () => {
  const key = (platform, room, isOwner = true) => chatOf(platform, room, { from, isOwner }).sessionKey;
  const thread = { type: 'group', workspace: 'T1', chatId: 'C1', threadId: '1.2' };
  expect([key('telegram', dm), key('telegram', group), key('slack', thread), key('slack', thread, false)]).toEqual([
    'agent:main:telegram:dm:42',
    'agent:main:telegram:group:-5:42',
    'agent:main:slack:group:T1:C1:1.2',
    'agent:main:slack:group:T1:C1:1.2:42',
  ]);
});

async function newStore() {
  const clock = fakeClock();
  const store = await openStore(join(scratch(), 'state.db'), clock);
  onTestFinished(store.close);
  const ask = (userId, platform = 'telegram') =>
    store.pairings.request({ platform, userId, userName: '', chatId: userId });
  return { ...store, clock, ask };
}

test('a code is given once in ten minutes, to three people at a time, and works once within an hour', async () => {
  const { pairings, clock, ask } = await newStore();
  const [first, second] = [await ask('1'), await ask('2'), await ask('3')];
  expect([await ask('1'), await ask('4')]).toEqual([undefined, undefined]);
  expect(await ask('4', 'slack')).toMatch(/^[A-HJ-NP-Z2-9]{8}$/);
  await clock.advance(600_000);
  const renewed = await ask('1');
  expect([await pairings.approve('telegram', first), await pairings.approve('slack', renewed)]).toEqual([
    'wrong',
    'wrong',
  ]);
  await clock.advance(3_000_000);
  expect(await pairings.approve('telegram', second)).toBe('wrong');
  expect(await pairings.approve('telegram', renewed)).toMatchObject({ userId: '1' });
  expect(await pairings.approve('telegram', renewed)).toBe('wrong');
  expect((await pairings.list()).map(({ userId }) => userId)).toEqual(['1']);
});

test('five wrong codes lock a platform for an hour', async () => {
  const { pairings, clock, ask } = await newStore();
  const code = await ask('1');
  for (let tries = 0; tries < 5; tries++) await pairings.approve('telegram', 'AAAAAAAA');
  await clock.advance(3_599_000);
  expect([await pairings.approve('telegram', code), await ask('2')]).toEqual(['locked', undefined]);
  await clock.advance(1_000);
  expect(await pairings.approve('telegram', await ask('2'))).toMatchObject({ userId: '2' });
});

test('a lease has one owner, and one that has lost it can store no message and begin no turn', async () => {
  const { leases, inbox, clock } = await newStore();
  const first = await leases.take('bot', {});
  await clock.advance(60_000);
  expect(await leases.take('bot', {})).toBeUndefined();
  await leases.dismiss('bot');
  await clock.advance(12_000);
  expect(first.lost.aborted).toBe(true);
  await first.release();
  const second = await leases.take('bot', {});
  const add = (id, lease) => inbox.add('slack', 'm', { id, lease }, { text: 'hi' });
  await expect(add('late', first)).rejects.toMatchObject({ code: 'lease_lost' });
  expect([await add('one', second), await add('one', second), await add('redelivery', second)]).toEqual([
    true,
    true,
    false,
  ]);
  expect([await inbox.begin('m', first, 'c'), await inbox.begin('m', second, 'c')]).toEqual([false, true]);
});
