import { existsSync, mkdirSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startAuthority } from '../../fixtures/oauth/authority.js';
import { sendJson, startResource } from '../../fixtures/oauth/resource.js';
import { until } from '../../support/postern.js';
import { HOUR, world } from './setup.js';

async function loggedIn(settings) {
  const w = await world(settings);
  await w.login();
  return w;
}

const onToken = (answer) => (path, _form, response) => {
  if (path === '/token') answer(response);
  return path === '/token';
};
const times = (count, work) => Promise.all(Array.from({ length: count }, () => work()));
const bearers = (resource) => resource.requests.flatMap(({ headers }) => headers.authorization ?? []);

describe('refreshing', () => {
  test.each([
    ['has expired', (w) => w.clock.advance(2 * HOUR)],
    ['is refused before its time', (w) => w.authority.accessTokens.clear()],
  ])('calls on three connections share one refresh when the token %s', async (_, spoil) => {
    const w = await loggedIn();
    const calls = await times(3, w.connect);
    await spoil(w);
    const results = await Promise.all(calls.map((call) => times(8, call)));
    expect(results.flat()).toEqual(Array(24).fill('whoami as ada'));
    expect(w.authority.refreshes()).toHaveLength(1);
  });

  test('a token whose file is rewritten while the server refuses it is still refreshed', async () => {
    const w = await loggedIn();
    w.authority.accessTokens.clear();
    w.resource.authority = {
      verify() {
        w.write('docs.json', { ...w.read(), expires_at: 1 });
        w.resource.authority = w.authority;
      },
    };
    expect(await w.call()).toBe('whoami as ada');
  });

  test('after a restart it refreshes at the stored endpoint, on another origin, for the same resource', async () => {
    const w = await loggedIn();
    await w.clock.advance(2 * HOUR);
    w.authority.requests.length = 0;
    expect(await w.call()).toBe('whoami as ada');
    expect(w.authority.requests).toMatchObject([
      { path: '/token', form: { resource: w.resource.url }, headers: { host: new URL(w.authority.tokenOrigin).host } },
    ]);
  });

  test.each([
    ['a 503', (response) => sendJson(response, 503, {})],
    ['a 503 that says invalid_grant', (response) => sendJson(response, 503, { error: 'invalid_grant' })],
    ['a 429', (response) => sendJson(response, 429, {})],
    ['a web page', (response) => response.end('<h1>Sign in to the Wi-Fi</h1>')],
    ['a reply of 2 MiB', (response) => response.end('x'.repeat(2 << 20))],
    ['a cut connection', (response) => response.destroy()],
  ])('%s from the token endpoint loses nothing', async (_, answer) => {
    const w = await loggedIn();
    const before = w.read();
    await w.clock.advance(2 * HOUR);
    const call = await w.connect();
    w.authority.intercept = onToken(answer);
    await expect(call()).rejects.toMatchObject({ code: 'login_unavailable' });
    expect(w.read()).toEqual(before);
    w.authority.intercept = undefined;
    expect(await call()).toBe('whoami as ada');
  });

  test('a token endpoint that never answers is given up after 30 s', async () => {
    const w = await loggedIn();
    await w.clock.advance(2 * HOUR);
    w.authority.intercept = onToken(() => {});
    const failure = w.call().catch((error) => error);
    await until(() => w.authority.refreshes().length);
    await w.clock.advance(30_000);
    expect((await failure).message).toContain('no answer in 30 s');
  });

  test('a token that is nearly due serves on while the authority is down', async () => {
    const w = await loggedIn();
    await w.clock.advance(HOUR - 30_000);
    w.authority.intercept = onToken((response) => sendJson(response, 503, {}));
    expect(await w.call()).toBe('whoami as ada');
    expect(w.authority.refreshes()).toHaveLength(1);
  });

  test('a short-lived token is not refreshed on every call', async () => {
    const w = await loggedIn({ tokenReply: { expires_in: 20 } });
    for (let i = 0; i < 3; i++) await w.call();
    expect(w.authority.refreshes()).toEqual([]);
  });

  test.each([undefined, null, ''])('a reply whose refresh token is %j keeps the stored one', async (refresh_token) => {
    const w = await loggedIn({ reusableRefresh: true });
    const before = w.read();
    w.authority.tokenReply = { refresh_token, scope: null, expires_in: '60' };
    await w.clock.advance(2 * HOUR);
    await w.call();
    expect(w.read()).toMatchObject({ refresh_token: before.refresh_token, scope: 'read', expires_in: 60 });
    expect(w.read().access_token).not.toBe(before.access_token);
  });

  test('a cancelled call does not cancel the refresh, whose reply is saved', async () => {
    const w = await loggedIn();
    const before = w.read();
    await w.clock.advance(2 * HOUR);
    const caller = new AbortController();
    w.authority.intercept = () => caller.abort(new Error('cancelled'));
    await expect((await w.connect())('whoami', caller.signal)).rejects.toThrow('cancelled');
    await w.authorize.settle();
    expect(w.read().refresh_token).not.toBe(before.refresh_token);
    expect(await w.call()).toBe('whoami as ada');
    expect(w.authority.refreshes()).toHaveLength(1);
  });

  test('a crash between the reply and its saving ends in needs_login, and a login mends it', async () => {
    const w = await loggedIn();
    const before = w.read();
    await w.clock.advance(2 * HOUR);
    await w.call();
    w.write('docs.json', before);
    const call = await w.connect();
    for (let i = 0; i < 3; i++) {
      await expect(call()).rejects.toMatchObject({
        code: 'needs_login',
        message: expect.stringMatching(/Run: postern mcp login docs$/),
      });
    }
    expect(w.authority.refreshes()).toHaveLength(2);
    await w.login();
    expect(await call()).toBe('whoami as ada');
  });

  test('invalid_client registers afresh, with a backup, and keeps the tokens', async () => {
    const w = await loggedIn();
    const { access_token, refresh_token } = w.read();
    w.authority.clients.clear();
    await w.clock.advance(2 * HOUR);
    await expect(w.call()).rejects.toMatchObject({ code: 'needs_login' });
    const { redirect_uris, client_id } = w.read('docs.client.json.bak');
    expect(client_id).toBe('client-1');
    expect(w.read('docs.client.json')).toMatchObject({ client_id: 'client-2', redirect_uris });
    expect(w.read()).toMatchObject({ access_token, refresh_token });
    expect(w.authority.refreshes().map((form) => form.client_id)).toEqual(['client-1', 'client-2']);
  });

  test('a server that refuses every token costs one refresh, not one a call', async () => {
    const w = await loggedIn();
    w.resource.refusesAll = true;
    for (let i = 0; i < 3; i++) await expect(w.call()).rejects.toMatchObject({ code: 'needs_login' });
    expect(w.authority.refreshes()).toHaveLength(1);
    w.resource.refusesAll = false;
    expect(await w.call()).toBe('whoami as ada');
  });

  test('a redirect from the token endpoint to another origin is not followed', async () => {
    const w = await loggedIn();
    const other = await startAuthority();
    w.authority.intercept = onToken((response) => sendJson(response, 307, {}, { location: `${other.issuer}/token` }));
    await w.clock.advance(2 * HOUR);
    await expect(w.call()).rejects.toMatchObject({ code: 'login_unavailable' });
    expect(other.requests).toEqual([]);
  });
});

describe('with nobody present', () => {
  test.each([
    ['auth: oauth', {}],
    ['no auth key', { oauth: null }],
  ])('a server with %s needs a login, registers nothing, and works once there is one', async (_, entry) => {
    const w = await world();
    const call = await w.connect(entry);
    await expect(call()).rejects.toMatchObject({
      code: 'needs_login',
      message: expect.stringMatching(/Run: postern mcp login docs$/),
    });
    expect(w.authority.requests).toEqual([]);
    expect(existsSync(w.home.tokens)).toBe(false);
    await w.login(entry);
    await w.clock.advance(2 * HOUR);
    expect(await call()).toBe('whoami as ada');
  });

  test('a logout elsewhere is noticed by the next call', async () => {
    const w = await loggedIn();
    const call = await w.connect();
    await call();
    rmSync(join(w.home.tokens, 'docs.json'));
    await expect(call()).rejects.toThrow('not logged in');
  });

  test('the command to run is quoted for the shell', async () => {
    const w = await world();
    await expect(w.call({ name: "ada's $docs" })).rejects.toThrow(String.raw`postern mcp login 'ada'\''s $docs'`);
  });

  test('client credentials are fetched, renewed and stepped up, and the secret is never stored', async () => {
    const oauth = { flow: 'client_credentials', clientId: 'job', clientSecret: 'p@ss:w+rd/é' };
    const w = await world({ clients: new Map([['job', { client_secret: oauth.clientSecret }]]) });
    const call = await w.connect({ oauth });
    expect(await times(5, call)).toEqual(Array(5).fill('whoami as job'));
    await w.clock.advance(2 * HOUR);
    await call();
    expect(await call('write')).toBe('write as job');
    expect(w.authority.sent('/token').map((form) => form.scope)).toEqual(['read', 'read', 'read write']);
    expect(w.read('docs.client.json')).not.toHaveProperty('client_secret');
  });
});

describe('binding', () => {
  test('the same name at another address gets neither token', async () => {
    const w = await loggedIn();
    const other = await startResource(w.authority);
    w.resource.requests.length = 0;
    await w.clock.advance(2 * HOUR);
    for (const url of [other.url, `${w.resource.url}/other`, `${w.resource.url}?tenant=2`]) {
      await expect(w.call({ url })).rejects.toThrow('the saved login is for another address');
    }
    expect([...bearers(other), ...bearers(w.resource), ...w.authority.refreshes()]).toEqual([]);
  });

  test('a server that names another authority never gets the refresh token sent there', async () => {
    const w = await loggedIn();
    w.resource.authority = await startAuthority();
    rmSync(join(w.home.tokens, 'docs.meta.json'));
    await expect(w.call()).rejects.toThrow('its login service has changed');
    expect(w.resource.authority.sent('/token')).toEqual([]);
  });

  test.each([
    ['work', 'personal'],
    ['my.docs', 'my_docs'],
    ['../docs', 'docs'],
  ])('the entries %s and %s hold two accounts at one address', async (first, second) => {
    const w = await world();
    await w.login({ name: first });
    w.authority.account = 'bo';
    await w.login({ name: second });
    await w.clock.advance(2 * HOUR);
    expect([await w.call({ name: first }), await w.call({ name: second })]).toEqual(['whoami as ada', 'whoami as bo']);
  });
});

describe("Hermes' files", () => {
  async function withHermesLogin(extra, encode = (text) => text) {
    const w = await world({ clients: new Map([['hermes', {}]]) });
    const login = { account: 'ada', client_id: 'hermes' };
    w.authority.accessTokens.set('access-from-hermes', login);
    w.authority.grants.set('refresh-from-hermes', login);
    mkdirSync(w.home.tokens, { recursive: true });
    const tokens = { access_token: 'access-from-hermes', refresh_token: 'refresh-from-hermes', expires_in: 3600 };
    writeFileSync(join(w.home.tokens, 'docs.json'), encode(JSON.stringify({ ...tokens, ...extra }, null, 2)));
    w.write('docs.client.json', { client_id: 'hermes', client_secret: null });
    return w;
  }

  test.each([
    ['UTF-8', (text) => text],
    ['UTF-16 and CRLF', (text) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ])('a login in %s is used, and bound to the address from then on', async (_, encode) => {
    const w = await withHermesLogin({}, encode);
    expect(await w.call()).toBe('whoami as ada');
    expect(w.authority.refreshes()).toEqual([]);
    await expect(w.call({ url: `${w.resource.url}/other` })).rejects.toThrow('for another address');
  });

  test('without expires_at, the lifetime counts from the time of the file', async () => {
    const w = await withHermesLogin();
    const written = new Date(w.clock.now() - 2 * HOUR);
    utimesSync(join(w.home.tokens, 'docs.json'), written, written);
    expect(await w.call()).toBe('whoami as ada');
    expect(w.authority.refreshes()).toHaveLength(1);
    expect(bearers(w.resource)).not.toContain('Bearer access-from-hermes');
  });

  test('a login from another issuer is not sent', async () => {
    const w = await withHermesLogin({ hermes_issuer: 'https://login.example' });
    await expect(w.call()).rejects.toMatchObject({ code: 'needs_login' });
    expect(bearers(w.resource)).toEqual([]);
  });

  test.each(['', '{"access_token": "cut', '[]', '{"access_token": "a\\r\\nb"}'])(
    'the damaged file %j asks for a login, which replaces it',
    async (damaged) => {
      const w = await withHermesLogin({}, () => damaged);
      await expect(w.call()).rejects.toMatchObject({
        code: 'needs_login',
        message: 'docs: the saved login is damaged. Run: postern mcp login docs',
      });
      await w.login();
      expect(await w.call()).toBe('whoami as ada');
    },
  );

  test('a file from a newer postern is neither used nor replaced', async () => {
    const w = await withHermesLogin({ postern: { version: 2 } });
    await expect(w.call()).rejects.toMatchObject({ code: 'newer_format' });
    await expect(w.login()).rejects.toMatchObject({ code: 'newer_format' });
  });
});
