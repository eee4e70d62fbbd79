import { inspect } from 'node:util';
import { describe, expect, test } from 'vitest';
import { PLATFORMS } from '../../fixtures/platforms/index.js';
import { failureOf } from '../../support/failure.js';
import { until } from '../../support/postern.js';
import { rig, text } from './rig.js';

const PNG = Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex');
const BUTTONS = ['Once', 'Session', 'Always', 'Deny'].map((label) => ({ label, data: `${label}:`.padEnd(64, 'x') }));
const address = ({ chatId, threadId }) => ({ chatId, threadId });
const callsTo = (chat, operation) => chat.requests.filter((request) => request.operation === operation);

describe.each(PLATFORMS)('%s', (name) => {
  const NAME = name.toUpperCase();

  test('hands over a private message as typed, and not its own reply', async () => {
    const { chat, ada, dm, listen, reply } = await rig(name);
    const run = await listen();
    chat.say(dm, ada, 'is 1 < 2 && "é😀"? see https://example.com/?a=1&b=2');
    await reply(dm, 'yes');
    chat.say(dm, ada, 'thanks');
    const [first, second] = await run.heard(2);
    expect(first).toMatchObject({
      kind: 'message',
      text: 'is 1 < 2 && "é😀"? see https://example.com/?a=1&b=2',
      room: { chatId: dm.chatId, type: 'dm', name: 'ada' },
      from: { id: ada.id, name: 'ada', isBot: false },
      files: [],
    });
    expect(second.text).toBe('thanks');
    expect(run.statuses).toEqual([
      { state: 'connecting' },
      { state: 'connected', account: expect.stringContaining('postern') },
    ]);
    expect(await run.stop()).toBeUndefined();
    await until(() => !chat.connected());
  });

  test('tells mentions, replies, commands and other bots from the chatter of a group', async () => {
    const { chat, ada, listen, reply } = await rig(name);
    const run = await listen();
    const group = chat.group('general');
    const [own] = await reply(group, 'hello');
    chat.say(group, ada, 'chatter');
    chat.say(group, ada, 'called', { mention: true });
    chat.say(group, ada, 'answered', { replyTo: own });
    chat.command(group, ada, 'login', 'github');
    chat.say(group, chat.user('other', { bot: true }), 'beep');
    await until(() => run.received.at(-1)?.text === 'beep');
    const distinct = [...new Map(run.received.map((inbound) => [inbound.id, inbound])).values()];
    expect(distinct.map((inbound) => [inbound.text, inbound.mentioned, inbound.from.isBot])).toEqual([
      ['chatter', false, false],
      ['called', true, false],
      ['answered', true, false],
      ['/login github', true, false],
      ['beep', false, true],
    ]);
    expect(distinct[0].room).toMatchObject({ chatId: group.chatId, type: 'group', name: 'general' });
  });

  test('keeps to a thread, and gives a message the same id however often it comes', async () => {
    const { chat, ada, listen, reply } = await rig(name);
    const run = await listen();
    const group = chat.group();
    const thread = chat.thread(group);
    chat.redeliver(chat.say(thread, ada, 'once', { mention: true }));
    chat.say(group, ada, 'last');
    await until(() => run.received.at(-1)?.text === 'last');
    const [first, ...copies] = run.received.slice(0, -1);
    expect(copies).toEqual(Array(name === 'slack' ? 3 : 1).fill(first));
    expect(address(first.room)).toEqual(address(thread));
    expect(await reply(first.room, 'here')).toMatchObject([{ text: 'here' }]);
    expect(chat.messages(group)).toEqual([]);
  });

  test('gets a message again, in order, when it could not be stored', async () => {
    const { chat, ada, dm, listen, retry } = await rig(name);
    let full = true;
    const run = await listen({ store: ({ text }) => text === 'two' && full && Promise.reject(new Error('disk full')) });
    const [, second] = ['one', 'two', 'three'].map((words) => chat.say(dm, ada, words));
    expect((await run.reaches('retrying')).reason).toBe('disk full');
    expect(second.acked).toBeFalsy();
    full = false;
    await until(() => !chat.connected());
    await retry();
    expect((await run.heard(3)).map((inbound) => inbound.text)).toEqual(['one', 'two', 'three']);
  });

  test('gets what was said while it was restarting', async () => {
    const { chat, ada, dm, listen } = await rig(name);
    const before = await listen();
    chat.say(dm, ada, 'before');
    await before.heard(1);
    await until(chat.connected);
    await before.stop();
    await until(() => !chat.connected());
    chat.say(dm, ada, 'meanwhile');
    const after = await listen({ cursor: before.cursor });
    expect((await after.heard(1)).map((inbound) => inbound.text)).toEqual(['meanwhile']);
  });

  test('shows buttons, says who pressed, answers the presser and takes the buttons away', async () => {
    const { chat, platform, signal, listen, send } = await rig(name);
    const run = await listen({ store: () => 'Not yours to answer.' });
    const thread = chat.thread(chat.group());
    const [longest] = platform.render('<&> '.repeat(3000));
    const id = await send(thread, text(longest.markup, { buttons: BUTTONS }));
    const [message] = chat.messages(thread);
    expect(message.buttons).toMatchObject(BUTTONS);
    const eve = chat.user('eve');
    const press = chat.press(message, eve, 'Always');
    const [pressed] = await run.heard(1);
    expect(pressed).toMatchObject({ kind: 'press', data: BUTTONS[2].data, messageId: id, from: { id: eve.id } });
    expect(address(pressed.room)).toEqual(address(thread));
    expect(await until(() => press.answer)).toBe('Not yours to answer.');

    await platform.edit(thread, id, text('Denied'), signal);
    await platform.edit(thread, id, text('Denied'), signal);
    expect(chat.messages(thread)).toMatchObject([{ text: 'Denied', buttons: [] }]);
    await platform.remove(thread, id, signal);
    expect(chat.messages(thread)).toEqual([]);
  });

  test('splits a long reply so that the platform takes every part', async () => {
    const { chat, dm, reply } = await rig(name, { rateLimits: false });
    const code = Array.from({ length: 400 }, (_, line) => `if (a < ${line} && b) x_y("👩‍👩‍👧");`);
    const parts = await reply(dm, `**Start**\n\n\`\`\`js\n${code.join('\n')}\n\`\`\`\n\nEnd`);
    expect(parts.length).toBeGreaterThan(3);
    expect(parts.flatMap((part) => part.text.split(/\n+/))).toEqual(['Start', ...code, 'End']);
    expect(chat.violations).toEqual([]);
  });

  test('pings no crowd and loads no preview, whether formatted, plain, edited or with buttons', async () => {
    const { chat, platform, signal, send } = await rig(name);
    const group = chat.group();
    const [part] = platform.render('@everyone @here @channel <!channel> <@&1234567> [x](!here) https://example.com/k');
    await send(group, text(part.markup));
    await send(group, text(part.plain, { plain: true }));
    await send(group, text(part.markup, { buttons: BUTTONS }));
    await platform.edit(group, await send(group, text('…')), text(part.markup), signal);
    const shown = {
      pings: false,
      previews: false,
      text: expect.stringContaining('@everyone @here @channel <!channel>'),
    };
    expect(chat.messages(group)).toMatchObject([shown, shown, shown, shown]);
  });

  test.each([
    [{ wait: 200 }, 'rate_limited', 0],
    ['markup', 'markup', 0],
    ['refused', 'refused', 0],
    ['error', 'in_doubt', 0],
    ['lost', 'in_doubt', 1],
  ])('makes one attempt at a send that meets %j, and calls it %s', async (fault, failure, arrived) => {
    const { chat, dm, send } = await rig(name);
    chat.fail('send', fault);
    const error = await failureOf(send(dm, text('hello')));
    expect(error.failure).toBe(failure);
    expect(Math.floor(error.waitMs / 1000)).toBe(fault.wait ?? 0);
    expect([callsTo(chat, 'send').length, chat.messages(dm).length]).toEqual([1, arrived]);
    expect(inspect(error, { depth: 9 })).not.toContain(chat.env[`${NAME}_BOT_TOKEN`]);
    await send(chat.group(), text('elsewhere'));
  });

  test("reports the platform's own rate limit instead of waiting it out", async () => {
    const { chat, dm, send } = await rig(name);
    const burst = await Promise.allSettled(Array.from({ length: 21 }, (_, index) => send(dm, text(`${index}`))));
    const refused = burst.flatMap(({ reason }) => reason ?? []);
    expect(new Set(refused.map((error) => error.waitMs > 0 && error.failure))).toEqual(new Set(['rate_limited']));
    expect(chat.messages(dm)).toHaveLength(burst.length - refused.length);
  });

  test('gives up a hanging send at the signal, and knows that one to a closed port never left', async () => {
    const { chat, platform, dm, send } = await rig(name);
    const controller = new AbortController();
    chat.fail('send', 'hang');
    const hanging = failureOf(platform.send(dm, text('hello'), '0'.repeat(24), controller.signal));
    await until(() => callsTo(chat, 'send').length);
    controller.abort(new Error('stopped'));
    expect((await hanging).message).toBe('stopped');
    await chat.close();
    await until(async () => (await failureOf(send(dm, text('hello')))).failure === 'not_sent');
  });

  test('carries files and pictures both ways, within limits', async () => {
    const { chat, platform, signal, ada, dm, listen, send } = await rig(name);
    const run = await listen();
    const data = Buffer.from(Array.from({ length: 70_000 }, (_, index) => index % 256));
    chat.say(dm, ada, 'look', { files: [{ name: 'résumé 1.pdf', mimeType: 'application/pdf', data }] });
    chat.say(dm, ada, '', { files: [{ name: 'photo.jpg', mimeType: 'image/jpeg', data: PNG }] });
    const [[file], [picture]] = (await run.heard(2)).map((inbound) => inbound.files);
    expect(file).toMatchObject({ name: 'résumé 1.pdf', mimeType: 'application/pdf', bytes: data.length });
    expect(file.ref).not.toContain(chat.env[`${NAME}_BOT_TOKEN`]);
    expect(data.equals(await platform.download(file, data.length, signal))).toBe(true);
    expect([picture.mimeType, await platform.download(picture, 100, signal)]).toEqual(['image/jpeg', PNG]);
    for (const bytes of [data.length, undefined, 1]) {
      const error = await failureOf(platform.download({ ...file, bytes }, 1000, signal));
      expect([error.failure, error.message]).toEqual(['refused', 'résumé 1.pdf is larger than 1000 bytes.']);
    }

    const thread = chat.thread(chat.group());
    await send(thread, { kind: 'file', name: 'a "b"\r\né.bin', mimeType: 'application/octet-stream', data });
    await send(thread, { kind: 'file', name: 'plot.png', mimeType: 'image/png', data: PNG });
    const sent = chat.messages(thread).map(({ files: [{ name, data }] }) => [name, data.toString('hex')]);
    expect(sent).toEqual([
      ['a _b___é.bin', data.toString('hex')],
      ['plot.png', PNG.toString('hex')],
    ]);
    const huge = {
      kind: 'file',
      name: 'huge',
      mimeType: 'text/plain',
      data: new Uint8Array(platform.limits.uploadBytes + 1),
    };
    expect((await failureOf(send(thread, huge))).failure).toBe('refused');
    expect(chat.violations).toEqual([]);
  });

  test('works on when typing, look-ups and the command list fail', async () => {
    const { chat, platform, signal, ada, listen, reply } = await rig(name);
    chat.fail('lookup', 'refused', { times: 99 });
    chat.fail('typing', 'error');
    const run = await listen();
    const group = chat.group();
    chat.say(group, ada, 'hello', { mention: true });
    const [inbound] = await run.heard(1);
    expect(inbound).toMatchObject({
      text: 'hello',
      room: { chatId: group.chatId, type: 'group' },
      from: { id: ada.id },
    });
    await platform.typing(group, signal);
    expect(await reply(group, 'hi')).toHaveLength(1);
  });

  test('finds rooms and private chats without listening', async () => {
    const { chat, platform, signal, dm, ada } = await rig(name);
    const groups = ['a', 'b', 'c'].map((title) => ({ chatId: chat.group(title).chatId, name: title, type: 'group' }));
    expect(await platform.rooms(signal)).toMatchObject(name === 'telegram' ? [] : groups);
    expect(await platform.directChat(ada.id, signal)).toEqual({ chatId: dm.chatId });
    expect(await platform.account(signal)).toContain('postern');
  });

  test('waits twice as long after each failed connection, and misses nothing', async () => {
    const { chat, clock, ada, dm, listen, retry } = await rig(name);
    const run = await listen();
    chat.fail('connect', 'error', { times: 3 });
    chat.drop();
    await run.reaches('retrying');
    chat.say(dm, ada, 'meanwhile');
    for (const waitMs of [500, 1000, 2000, 4000]) {
      await retry(waitMs - 1);
      const [attempts, reports] = [callsTo(chat, 'connect').length, run.statuses.length];
      expect([clock.pending(), run.statuses.at(-1).state]).toEqual([1, 'retrying']);
      await clock.advance(1);
      await until(() => run.statuses.length > reports && callsTo(chat, 'connect').length > attempts);
    }
    await run.reaches('connected');
    expect(await run.heard(1)).toMatchObject([{ text: 'meanwhile' }]);
  });

  test('stops for good at a revoked token, naming the variable but not the token', async () => {
    const { chat, platform, signal, logs, listen, clock } = await rig(name);
    const run = await listen();
    chat.revoke();
    let ended;
    void run.outcome.then((error) => {
      ended = error;
    });
    await until(() => clock.advance(1000).then(() => ended));
    for (const error of [ended, await failureOf(platform.account(signal))]) {
      expect(error).toMatchObject({ failure: 'fatal', message: expect.stringContaining(`${NAME}_BOT_TOKEN`) });
    }
    expect(inspect([ended, logs, run.statuses], { depth: 9 })).not.toContain(chat.env[`${NAME}_BOT_TOKEN`]);
  });

  test('takes its API root with or without the usual ending', async () => {
    const endings = { telegram: ['', '/', '/bot'], discord: ['', '/', '/api/', '/api/v10'], slack: ['', '/', '/api'] };
    for (const ending of endings[name]) {
      const { platform, signal } = await rig(name, { env: ({ url }) => ({ [`${NAME}_API_ROOT`]: url + ending }) });
      expect(await platform.account(signal)).toContain('postern');
    }
  });

  test.each([
    ['API_ROOT', 'localhost:8081'],
    ['BOT_TOKEN', 'half of\nit'],
  ])('refuses a malformed %s by name', async (variable, value) => {
    const error = await failureOf(rig(name, { env: () => ({ [`${NAME}_${variable}`]: value }) }));
    expect(error).toMatchObject({ failure: 'fatal', message: expect.stringContaining(`${NAME}_${variable}`) });
    expect(error.message).not.toContain(value);
  });
});
