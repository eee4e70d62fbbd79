import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { findHome } from '../../src/lib/home.js';
import { Engine } from '../../src/messaging/engine.js';
import { afterFailure, MAX_DOUBTS } from '../../src/messaging/outbox-sender.js';
import { openPlatforms } from '../../src/messaging/platforms/index.js';
import { createNet } from '../../src/net/index.js';
import { createRedactor } from '../../src/policy/redact.js';
import { PlatformError } from '../../src/types/platform.js';
import { takeMedia } from '../../src/types/sending.js';
import { PLATFORMS, startPlatform } from '../fixtures/platforms/index.js';
import { fakeClock } from '../support/clock.js';
import { scratch, until, writeTree } from '../support/postern.js';
import { openStore } from '../support/store.js';

const { signal } = new AbortController();

/** Engines on one store, as several processes would be, on a clock that the test moves. */
async function setUp(name, { rateLimits = false } = {}) {
  const clock = fakeClock();
  const chat = await startPlatform(name, { rateLimits, now: clock.now });
  onTestFinished(chat.close);
  const home = findHome({ HOME: scratch() });
  const config = { env: { ...chat.env }, settings: { gateway: {} } };
  const redactor = createRedactor(['sesame-0123456789']);
  const net = createNet({});
  const log = () => {};
  const open = async () => {
    const store = await openStore(home.storeFile, clock);
    const options = { config, home, store, clock, log, redactor, exactRedactor: redactor, workspace: home.userHome };
    const engine = new Engine(options, openPlatforms(config.env, { ...net, clock, log }));
    onTestFinished(() => engine.close().then(net.close).then(store.close));
    return { engine, store };
  };
  const room = chat.group('general');
  const to = { platform: name, chatId: room.chatId };
  const texts = (where = room) => chat.messages(where).map(({ text }) => text);
  return { ...(await open()), open, clock, chat, home, config, room, to, texts };
}

test.each(PLATFORMS)(
  '%s: a 429 of 200 s at part 2 of 4 pauses that chat, in every process, then resumes there',
  async (name) => {
    const { engine, store, open, clock, chat, to, texts } = await setUp(name);
    const size = (await engine.platforms.open(name)).render('x'.repeat(20_000))[0].plain.length;
    const parts = [...'abcd'].map((letter) => letter.repeat(size - 100));
    chat.fail('send', { wait: 200 }, { skip: 1 });
    await engine.post({ to, text: parts.join('\n\n') });
    await until(async () => (await store.outbox.pausedUntil(to)) >= clock.now() + 200_000);
    await (await open()).engine.post({ to, text: 'later' });
    await engine.typing(to);
    const elsewhere = chat.group('elsewhere');
    await engine.send({ to: `${name}:${elsewhere.chatId}`, text: 'free' }, signal);
    await clock.advance(199_000);
    expect([texts(), texts(elsewhere)]).toEqual([[parts[0]], ['free']]);
    expect(chat.requests.filter(({ operation }) => operation === 'send' || operation === 'typing')).toHaveLength(3);

    await until(() => clock.advance(100).then(() => texts().length === 5));
    expect(texts()).toEqual([...parts, 'later']);
  },
);

// Discord's library counts its limit in real time, so test/slow/ has that one.
test.each(['telegram', 'slack'])(
  "%s: a burst arrives whole and in order under the platform's own rate limit",
  async (name) => {
    const { engine, store, clock, to, texts } = await setUp(name, { rateLimits: true });
    const burst = Array.from({ length: 24 }, (_, at) => `n${at}`);
    for (const text of burst) await engine.post({ to, text });
    await until(async () => {
      if ((await store.outbox.pausedUntil(to)) > clock.now())
        await clock.advance((await store.outbox.pausedUntil(to)) - clock.now());
      return texts().length >= burst.length;
    });
    expect(texts()).toEqual(burst);
  },
);

test('a send is masked, recorded in the conversation, and made once for one key', async () => {
  const { engine, store, home, chat, room, to, texts } = await setUp('telegram');
  writeTree(home.userHome, { 'a.txt': 'hello', 'empty.txt': '' });
  const request = { to, text: 'It is sesame-0123456789', files: [join(home.userHome, 'a.txt')], key: 'run-1' };
  const delivery = await engine.send(request, signal);
  expect(delivery).toMatchObject({ status: 'sent', sessionKey: `agent:main:telegram:group:${room.chatId}` });
  expect(await engine.send(request, signal)).toEqual(delivery);
  expect(chat.messages(room).map(({ id }) => id)).toEqual(delivery.messageIds);
  expect(texts()[0]).not.toContain('sesame');
  const recorded = await store.conversations.messages((await store.chats.get(delivery.sessionKey)).conversationId);
  expect(recorded.map(({ parts }) => parts[0].text)).toEqual([
    expect.stringMatching(/^It is (?!sesame)/),
    expect.stringMatching(/^MEDIA:.*a\.txt$/),
  ]);

  for (const [bad, why] of [
    [{ text: ' \n' }, 'nothing to send'],
    [{ text: 'x'.repeat(100_001) }, 'at most'],
    [{ files: [home.userHome] }, 'not a regular file'],
    [{ files: [join(home.userHome, 'empty.txt')] }, 'is empty'],
    [{ files: [join(home.userHome, 'none')] }, 'no such file'],
  ]) {
    await expect(engine.send({ to, text: 'x', ...bad }, signal)).rejects.toThrow(why);
  }
  expect(texts()).toHaveLength(2);
});

const MARK = '(Possible repeat)\n';
const AHEAD = '(Possible repeat: the next message)';

/** Moves the clock over each pause, until nothing is left to send. */
const drained = ({ store, clock, to }) =>
  until(async () => {
    await clock.advance(Math.max(0, (await store.outbox.pausedUntil(to)) - clock.now()));
    await clock.advance(1);
    return (await store.outbox.counts()).queued === 0;
  });

test('a delivery says truly how it ended', async () => {
  const rig = await setUp('telegram');
  const { engine, chat, to, texts } = rig;
  const statusWith = async (fault) => {
    chat.fail('send', fault);
    return (await engine.send({ to, text: String(fault) }, signal)).status;
  };
  expect(await statusWith('refused')).toBe('failed');
  const lost = statusWith('lost');
  await until(() => texts().length > 0);
  await drained(rig);
  expect([await lost, await statusWith({ wait: 200 })]).toEqual(['sent', 'queued']);
  expect(texts()).toEqual(['lost', `${MARK}lost`]);
});

describe.each(PLATFORMS)('%s', (name) => {
  test.each(['error', 'lost'])('a send that meets the fault %s comes again, marked and in order', async (fault) => {
    const rig = await setUp(name);
    rig.chat.fail('send', fault);
    await rig.engine.post({ to: rig.to, text: 'one' });
    await rig.engine.post({ to: rig.to, text: 'two' });
    await drained(rig);
    // Discord knows a message that it has taken by its nonce.
    const ones = fault === 'error' ? [`${MARK}one`] : name === 'discord' ? ['one'] : ['one', `${MARK}one`];
    expect(rig.texts()).toEqual([...ones, 'two']);
  });

  test('a part with no room for the mark has it sent ahead, and no part is missing', async () => {
    const rig = await setUp(name);
    const text = 'x'.repeat(9_000);
    const [first, ...rest] = (await rig.engine.platforms.open(name)).render(text).map(({ plain }) => plain);
    rig.chat.fail('send', 'error', { skip: 1 });
    await rig.engine.post({ to: rig.to, text });
    await drained(rig);
    expect(rig.texts()).toEqual([first, AHEAD, ...rest]);
    expect(rig.chat.violations).toEqual([]);
  });

  test('a message that is refused for good is told of, but not a draft', async () => {
    const rig = await setUp(name);
    for (const letter of [{ isDraft: true }, {}]) {
      rig.chat.fail('send', 'refused');
      await rig.engine.post({ to: rig.to, text: 'words', ...letter });
      await drained(rig);
    }
    expect(rig.texts()).toEqual([expect.stringMatching(/could not be delivered.*\/again/s)]);
  });
});

test('a file comes again after a 502', async () => {
  const rig = await setUp('telegram');
  const platform = await rig.engine.platforms.open('telegram');
  vi.spyOn(platform, 'send').mockRejectedValueOnce(new PlatformError('in_doubt', '502'));
  await rig.engine.post({ to: rig.to, text: '', files: [{ name: 'a.txt', data: Buffer.from('hello') }] });
  await drained(rig);
  const shown = rig.chat.messages(rig.room).map(({ text, files }) => text || files[0].data.toString());
  expect(shown).toEqual([AHEAD, 'hello']);
});

test('a long outage is waited out, but a message that alone keeps failing makes way, and the chat is told', async () => {
  const rig = await setUp('telegram');
  const { engine, chat, to, texts } = rig;
  for (let left = MAX_DOUBTS + 5; left > 0; left--) chat.fail('send', 'error');
  await engine.post({ to, text: 'patient' });
  await drained(rig);
  expect(texts()).toEqual([`${MARK}patient`]);

  for (let left = MAX_DOUBTS; left > 0; left--) chat.fail('send', 'error');
  await engine.post({ to, text: 'choking' });
  await engine.post({ to, text: 'next' });
  await drained(rig);
  expect(texts().slice(1)).toEqual([expect.stringContaining('may not have arrived'), 'next']);
});

test.each([
  ['is sent again', 0, [`${MARK}old`]],
  ['days ago is told of, and not sent', 3 * 86_400_000, [expect.stringContaining('within 24 hours')]],
])('a sender that fell silent %s, and its late answer no longer counts', async (_how, agoMs, shown) => {
  const rig = await setUp('telegram');
  const { engine, store, clock, to, texts } = rig;
  await store.outbox.add('old', to, [{ kind: 'text', part: { markup: 'old', plain: 'old' } }]);
  const silent = await store.outbox.acquire(to, signal);
  expect(await store.outbox.acquire(to, signal)).toHaveProperty('notBefore');
  silent.lease.end();
  const { now } = clock;
  clock.now = () => now() + agoMs;
  await engine.resume();
  await drained(rig);
  await store.outbox.settle(silent, { status: 'queued', error: 'late', item: silent.item, attempts: 1 });
  expect((await store.outbox.counts()).queued).toBe(0);
  expect(texts()).toEqual(shown);
});

test('what was settled as in doubt stays so', async () => {
  const { engine, store, to, texts } = await setUp('telegram');
  await store.outbox.add('old', to, [{ kind: 'text', part: { markup: 'old', plain: 'old' } }]);
  await store.outbox.settle(await store.outbox.acquire(to, signal), { status: 'in_doubt', error: '502' });
  await engine.send({ to, text: 'new' }, signal);
  expect(texts()).toEqual(['new']);
});

test('only a refusal ends a new message, one that may have arrived stays marked, and retries of an edit end', () => {
  const failures = fc.constantFrom('markup', 'not_sent', 'refused', 'in_doubt', 'fatal', 'rate_limited');
  fc.assert(
    fc.property(fc.array(failures, { maxLength: 30 }), fc.boolean(), (sequence, editOnly) => {
      let state = { item: { kind: 'text', replaces: 'draft', editOnly }, attempts: 0 };
      let [edits, doubts] = [0, 0];
      for (const failure of sequence) {
        const wasEdit = state.item.replaces !== undefined;
        if (wasEdit && failure !== 'rate_limited') expect(++edits).toBeLessThanOrEqual(4);
        expect(editOnly && !wasEdit).toBe(false);
        state = afterFailure(state, wasEdit, { failure, message: '', waitMs: 0 }).settlement;
        if (failure === 'in_doubt') doubts++;
        if (state.status !== 'queued') return void (editOnly || expect(failure).toMatch(/markup|refused|fatal/));
        expect(state.item.doubts ?? 0).toBe(doubts);
      }
    }),
  );
});

test('targets resolve by id, name and home channel, and never by a guess', async () => {
  const { engine, store, chat, config, room } = await setUp('discord');
  const resolve = (target) =>
    engine.resolve(target).then(
      ({ chatId }) => chatId,
      ({ message }) => message,
    );
  expect(await resolve('Discord:#General')).toBe(room.chatId);
  await store.directory.add('discord', [
    { chatId: '1', type: 'group', name: 'news', server: 'Home' },
    { chatId: '2', type: 'group', name: 'news', server: 'Work' },
    { chatId: '3', type: 'dm', name: 'general' },
  ]);
  expect(
    await Promise.all(['discord:#general', 'discord:@general', 'discord:work/#news', 'discord:77'].map(resolve)),
  ).toEqual([room.chatId, '3', '2', '77']);
  expect(await resolve('discord:#news')).toContain('discord:1 (Home), discord:2 (Work)');
  expect(await resolve('discord:#genral')).toContain('Did you mean general?');
  expect(await resolve('discord:../../users/@me')).toContain('is not known');
  expect(await resolve('irc:#a')).toContain('is no target');
  expect(await resolve('slack:C1')).toContain('SLACK_BOT_TOKEN is not set');
  expect(await resolve('discord')).toContain('DISCORD_HOME_CHANNEL');

  const ada = chat.user('ada');
  config.env.DISCORD_ALLOWED_USERS = ada.id;
  const { chatId } = chat.dm(ada);
  expect(await engine.homes()).toEqual([{ platform: 'discord', chatId }]);
  config.env.DISCORD_HOME_CHANNEL = '#general';
  expect(await engine.homes()).toEqual([{ platform: 'discord', chatId: room.chatId }]);
});

test('MEDIA: names a file only on a line of its own, outside code', () => {
  const text = 'See MEDIA:/a\r\n MEDIA: "/my file.png"\r\n```\nMEDIA:/b\n```\nMEDIA:';
  expect(takeMedia(text)).toEqual({ text: 'See MEDIA:/a\r\n```\nMEDIA:/b\n```\nMEDIA:', paths: ['/my file.png'] });
});
