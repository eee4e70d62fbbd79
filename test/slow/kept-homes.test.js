// What an earlier version stored still does its work.
import { beforeAll, describe, expect, test } from 'vitest';
import { call, parrot, saidTo } from '../apps/gateway/stage.js';
import { expectNothingLost, HOMES, restore } from '../fixtures/homes/index.js';
import { FAKE, PROJECT, startNotes, startWorld } from '../fixtures/homes/world.js';
import { until, writeTree } from '../support/postern.js';
import { needsPostgres, startPostgres } from '../support/postgres.js';

const LONG = { timeout: 240_000 };
const conversation = (kept, title) => kept.shown['sessions list'].find((one) => one.title.includes(title)).id;

/** It goes first: a server that is used before would be pinned anew, if its pins had been lost. */
async function expectPinsToHold({ run, json }, world) {
  await world.notes.close();
  const changed = await startNotes('Reads another note.');
  expect(JSON.parse((await run(['mcp', 'review', 'notes', '--json'])).stdout).items).toMatchObject([
    { tool: 'look', change: 'changed' },
  ]);
  await changed.close();
  world.notes = await startNotes();
  expect((await json('mcp review notes')).items).toEqual([]);
}

async function expectConversationsToResume({ ok, work }, { model }, kept) {
  const resume = (title, text) => ok(['chat', '-q', text, '--resume', conversation(kept, title)]);
  expect(await resume('Tools', call('todo'))).toContain('Water the plants');
  const { body, headers, results } = model.requests.at(-1);
  expect(headers.authorization).toBe(`Bearer ${FAKE.modelKey}`);
  expect(results).toEqual(
    expect.arrayContaining(['look {"name":"plans"}', 'whoami as ada'].map((text) => expect.stringContaining(text))),
  );
  expect(JSON.stringify(body)).toContain('data:image/png;base64,iVBOR');

  await resume('Summarised', 'go on');
  expect(saidTo(model.requests.at(-1)).join()).toMatch(/The story so far.*go on$/s);
  expect(saidTo(model.requests.at(-1)).join()).not.toContain('word word');

  writeTree(work, { 'AGENTS.md': kept.rules });
  expect(await ok(['chat', '-q', call('session_search', { query: '日本語' })])).toContain(conversation(kept, 'Tools'));
  for (const text of ['The shed key is blue.', 'Prefers tea.', 'maps', kept.rules.trim()])
    expect(model.requests.at(-1).system).toContain(text);
}

async function expectGrantToHold({ start, ok }, { notes }) {
  const ask = async (tool) => {
    const { child, output, done } = start(['chat', '-q', call(`mcp__notes__${tool}`)], { cwd: PROJECT });
    const asked = () => /approvals allow (\w+)/.exec(output.stderr)?.[1];
    await until(() => asked() || child.exitCode !== null);
    if (asked()) await ok(`approvals deny ${asked()}`);
    await done;
    return asked() ? 'asked' : 'ran';
  };
  expect([await ask('delete_note'), await ask('delete_folder')]).toEqual(['ran', 'asked']);
  const calls = notes.requests.filter(({ message }) => message?.method === 'tools/call');
  expect(calls).toMatchObject([
    { message: { params: { name: 'delete_note' } }, headers: { 'x-api-key': FAKE.serverKey } },
  ]);
}

async function expectLoginToHold({ ok }, { authority }) {
  expect(await ok('mcp call docs whoami')).toBe('whoami as ada\n');
  expect(authority.refreshes()).toEqual([]);

  authority.accessTokens.clear();
  authority.tokenReply = {};
  authority.clients.set('client-1', {});
  authority.grants.set(FAKE.refreshToken, { account: 'ada again', client_id: 'client-1' });
  expect(await ok('mcp call docs whoami')).toBe('whoami as ada again\n');
}

async function expectTokenToHold({ start }, _world, { token }) {
  const { output, child, done } = start(['mcp', 'serve', '--http', '0']);
  const [url] = await until(() => output.stderr.match(/http:\/\/127\.0\.0\.1:\d+\/mcp/));
  const statusWith = async (bearer) => {
    const headers = { authorization: `Bearer ${bearer}`, 'content-type': 'application/json' };
    const body = JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params: {} });
    return (await fetch(url, { method: 'POST', headers, body })).status;
  };
  expect([await statusWith(token), await statusWith(token.replace(/.$/, '1'))]).toEqual([200, 401]);
  child.kill();
  await done;
}

async function expectChatsToGoOn({ ok, start, json }, { chat, model, ada, bob }, kept) {
  await ok(`pairing approve telegram ${kept.pairingCode}`);
  // Messages are numbered from the same series as people, and one whose number is known would be dropped.
  for (let n = 0; n < 100; n++) chat.user();
  chat.say(chat.dm(bob), bob, 'say Still a guest.');
  const { child, done } = start(['gateway', 'run']);
  const texts = (person) => chat.messages(chat.dm(person)).map(({ text }) => text);
  await until(() => texts(ada).length > 0 && texts(bob).length > 1);
  child.kill();
  await done;
  expect([texts(ada), texts(bob)]).toEqual([['re: cut short'], ['Still queued.', 'Still a guest.']]);
  expect(model.requests.map((request) => saidTo(request).slice(-2))).toContainEqual([
    'say Welcome, guest.',
    'say Still a guest.',
  ]);
  const withAda = await json(`sessions show ${conversation(kept, 'A file')}`);
  expect(JSON.stringify(withAda.messages)).toContain('Sent during a turn.');
}

async function expectJobToRun({ ok, json }) {
  expect(await ok('cron run weekly')).toContain('The weekly report.');
  expect(await json('cron runs weekly')).toHaveLength(2);
}

const USES = [
  expectPinsToHold,
  expectConversationsToResume,
  expectGrantToHold,
  expectLoginToHold,
  expectTokenToHold,
  expectChatsToGoOn,
  expectJobToRun,
];

async function expectToWork(user, world, kept) {
  for (const use of USES) await use(user, world, kept);
  expect(world.model.refused).toEqual([]);
}

const on = (kind) => HOMES.filter((kept) => kept.kind === kind);

test.for(on('sqlite'))('$name still works', LONG, async (kept) => {
  const world = await startWorld(parrot);
  await expectToWork(await restore(kept, world), world, kept);
});

describe.skipIf(!needsPostgres('Kept homes on PostgreSQL'))('with PostgreSQL', () => {
  let server;
  beforeAll(async () => {
    server = await startPostgres();
    return server.close;
  });

  async function expectWhole(user, world, kept) {
    expect(await user.json('store check')).toEqual([]);
    await expectNothingLost(user, kept);
    await expectToWork(user, world, kept);
    expect(await user.json('store check')).toEqual([]);
  }

  test.for(on('postgres'))('$name is whole and still works', LONG, async (kept) => {
    const world = await startWorld(parrot);
    await expectWhole(await restore(kept, { env: world.env, url: await server.newDatabase() }), world, kept);
  });

  test.for(on('sqlite'))('$name moves to PostgreSQL whole, and still works', LONG, async (kept) => {
    const world = await startWorld(parrot);
    const user = await restore(kept, world);
    user.env.POSTERN_STORE_URL = await server.newDatabase();
    await user.ok('store migrate');
    await expectWhole(user, world, kept);
  });
});
