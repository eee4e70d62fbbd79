import { expect, test } from 'vitest';
import { until } from '../../../support/postern.js';
import { newWorld } from './setup.js';

const PROMPT = 'notifications/claude/channel/permission_request';
const prompt = (request_id) => ({
  request_id,
  tool_name: 'Bash',
  description: 'Tidy up',
  input_preview: '{"command":"rm -r x"}',
});

test('a request is shown whole, answered once, and the answer is on record', async () => {
  const { chat, request, store, connect } = await newWorld();
  const ada = await chat('42', 'Ada');
  const id = await request(ada, { what: 'rm -rf bu\u200bild' });
  const { call } = connect();
  expect(await call('permissions_list_open')).toEqual({
    count: 1,
    approvals: [
      {
        id,
        session_key: ada.sessionKey,
        tool: 'terminal',
        what: 'rm -rf bu<U+200B>ild',
        requested_by: 'owner',
        why: [{ rule: 'recursive-delete', reason: 'It deletes a folder' }],
        created_at: expect.any(String),
        expires_at: null,
        decisions: ['allow-once', 'deny'],
      },
    ],
  });
  expect((await call('permissions_respond', { id, decision: 'yes' })).error).toMatch(
    /^Invalid arguments: decision must be one of/,
  );
  const decision = 'allow-once';
  expect(await call('permissions_respond', { id, decision })).toEqual({ resolved: true, approval_id: id, decision });
  expect((await call('permissions_respond', { id, decision: 'deny' })).error).toContain('was already allowed');
  expect(await store.approvals.get(id)).toMatchObject({
    answer: { allow: true, scope: 'once' },
    answeredBy: 'client:test',
  });
  const records = await store.audit.list({ limit: 9 });
  expect(records.map(({ outcome }) => outcome)).toEqual(['error', 'ok', 'error']);
  expect(records[1]).toMatchObject({
    principal: 'client:test',
    tool: 'permissions_respond',
    args: JSON.stringify({ id, decision }),
  });
});

test('an expired request is not listed, and answering it is an error', async () => {
  const { request, connect } = await newWorld();
  const id = await request(undefined, { expiresAt: Date.now() - 1 });
  expect((await connect().call('permissions_list_open')).count).toBe(0);
  expect((await connect().call('permissions_respond', { id, decision: 'allow-once' })).error).toContain('has expired');
});

test('a client can give exactly the decisions that are listed for it', async () => {
  const { request, store, connect } = await newWorld();
  const all = ['allow-once', 'allow-always', 'deny'];
  const once = ['allow-once', 'deny'];
  const cases = [
    [{}, {}, once],
    [{ allowAlways: true }, {}, all],
    [{ allowAlways: true }, { scopes: ['once'] }, once],
    [{ allowAlways: true }, { throughClient: true, principal: 'client:other' }, []],
    [{ allowAlways: true }, { what: `rm -rf x # ghp_${'a1B2'.repeat(9)}` }, ['deny']],
    [{ allowAlways: true, isChild: true }, {}, []],
    [{ allowAlways: true, token: {} }, {}, []],
    [{ allowAlways: true, token: { approveOverHttp: true } }, {}, once],
    [{ token: { approveOverHttp: true, allowAlways: true } }, {}, all],
  ];
  for (const [scope, asked, allowed] of cases) {
    const { call } = connect(scope);
    for (const decision of all) {
      const id = await request(undefined, asked);
      const { approvals } = await call('permissions_list_open');
      expect(approvals.find((listed) => listed.id === id).decisions).toEqual(allowed);
      await call('permissions_respond', { id, decision });
      const [record] = await store.audit.list({ limit: 1 });
      const answer = decision === 'deny' ? { allow: false } : { allow: true, scope: decision.slice('allow-'.length) };
      expect([(await store.approvals.get(id)).answer, record.outcome]).toEqual(
        allowed.includes(decision) ? [answer, 'ok'] : [null, 'denied'],
      );
    }
  }
});

test("the channel pushes only owners' new messages in scope", async () => {
  const { chat, say, reply, connect } = await newWorld({ TELEGRAM_ALLOWED_USERS: '42' });
  const [ada, other] = [await chat('42', 'Ada'), await chat('-7', 'Other', { type: 'group' })];
  await say(ada, 'old');
  const { onNotification, heard, service, call } = connect({ channel: true, conversations: ['telegram:42'] });
  expect(service).toMatchObject({
    legacyOnly: true,
    experimental: { 'claude/channel': {}, 'claude/channel/permission': {} },
  });
  onNotification('notifications/initialized', {});
  await call('events_poll');
  await say(ada, 'from a guest', 'telegram:99');
  await say(other, 'out of scope', 'telegram:42');
  await reply(ada, 'from the bot');
  await say(ada, 'run the tests');
  await until(() => heard.length > 0);
  expect(heard).toMatchObject([
    {
      method: 'notifications/claude/channel',
      params: { content: 'run the tests', meta: { session_key: ada.sessionKey, target: 'telegram:42', user: 'Ada' } },
    },
  ]);
});

test('a relayed prompt is answered by the owner, and never by a client', async () => {
  const { store, connect } = await newWorld();
  const { onNotification, heard, call } = connect({ channel: true });
  for (const [request_id, answer, behavior] of [
    ['abcde', { allow: true, scope: 'once' }, 'allow'],
    ['fghij', { allow: false }, 'deny'],
  ]) {
    onNotification(PROMPT, prompt(request_id));
    onNotification(PROMPT, prompt(request_id));
    const { id, what } = await until(async () => (await store.approvals.pending())[0]);
    expect(what).toBe('{"command":"rm -r x"}');
    expect((await call('permissions_respond', { id, decision: 'allow-once' })).error).toContain(
      'through an MCP client',
    );
    await store.approvals.answer(id, answer, 'owner');
    const verdict = await until(() => heard.pop());
    expect(verdict).toEqual({ method: 'notifications/claude/channel/permission', params: { request_id, behavior } });
    expect(await store.approvals.pending()).toEqual([]);
  }
  const records = (await store.audit.list({ limit: 9 })).filter(({ tool }) => tool === 'Bash (Claude Code)');
  expect(records.map(({ approvedBy }) => approvedBy)).toEqual(['owner', null]);
});

test('a prompt gets no verdict when it expires, and is not relayed without the right to answer', async () => {
  const { store, connect } = await newWorld({}, { approvals: { timeout: 1 } });
  const clients = [{ isChild: true }, { noApprovals: true }, { readOnly: true }, {}].map((scope) =>
    connect({ channel: true, ...scope }),
  );
  for (const { onNotification } of clients) onNotification(PROMPT, prompt('abcde'));
  await until(async () => (await store.audit.list({ limit: 1 }))[0]?.outcome === 'expired');
  expect((await store.events.after(0, 9)).map(({ type }) => type)).toEqual(['approval_requested', 'approval_resolved']);
  expect(clients.flatMap(({ heard }) => heard)).toEqual([]);
});
