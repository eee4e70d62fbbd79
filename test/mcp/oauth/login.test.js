import { once } from 'node:events';
import { readdirSync, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startAuthority } from '../../fixtures/oauth/authority.js';
import { sendJson } from '../../fixtures/oauth/resource.js';
import { until } from '../../support/postern.js';
import { HOUR, redirectFrom, world } from './setup.js';

async function occupy(port = 0) {
  const server = createServer().listen(port, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => void server.close());
  return { port: server.address().port, release: () => once(server.close(), 'close') };
}

async function freePort() {
  const { port, release } = await occupy();
  await release();
  return port;
}

/** An owner whose browser is elsewhere, and who types what `linesFor(redirect)` gives. */
const pasting = (w, linesFor = (redirect) => [redirect]) => ({
  show: () => {},
  async *lines() {
    yield* (await linesFor(await redirectFrom(w.steps.at(-1).url))) ?? [];
  },
});

const askedScopes = (w) => w.authority.sent('/authorize').map((form) => form.scope);

describe('a login', () => {
  test("saves three private files in Hermes' format, and masks every secret", async () => {
    const w = await world({ metadata: { token_endpoint_auth_methods_supported: ['client_secret_post'] } });
    expect(await w.login({ oauth: { clientName: 'Mine' } })).toEqual({
      status: 'loggedIn',
      scope: 'read',
      renews: true,
    });
    const files = readdirSync(w.home.tokens).sort();
    expect(files).toEqual(['docs.client.json', 'docs.json', 'docs.meta.json']);
    const modes = ['.', ...files].map((name) => statSync(join(w.home.tokens, name)).mode & 0o777);
    expect(modes).toEqual([0o700, 0o600, 0o600, 0o600]);
    expect(w.read()).toMatchObject({
      token_type: 'Bearer',
      expires_at: (w.clock.now() + HOUR) / 1000,
      hermes_issuer: w.authority.issuer,
      postern: { version: 1, server_url: w.resource.url },
    });
    expect(w.read('docs.client.json').client_name).toBe('Mine');
    expect(readFileSync(join(w.home.root, '.gitignore'), 'utf8')).toContain('mcp-tokens');
    expect(w.authority.secrets).toHaveLength(4);
    for (const secret of w.authority.secrets) expect(w.redactor.redact(secret)).not.toContain(secret);
  });

  test('headless, it is one flow and one address although the owner takes two minutes', async () => {
    const w = await world();
    const slowly = async (redirect) => {
      await w.clock.advance(120_000);
      return [redirect];
    };
    await w.login({ ui: pasting(w, slowly) });
    expect([w.steps.length, w.authority.sent('/register').length]).toEqual([1, 1]);
    expect(await w.call()).toBe('whoami as ada');
  });

  test('a wrong paste is explained, and the wait goes on', async () => {
    const w = await world();
    const lines = (redirect) => ['', 'hello', w.steps[0].url, 'code=1&state=other', new URL(redirect).search.slice(1)];
    await w.login({ ui: pasting(w, lines) });
    expect(w.told).toEqual([/whole address/, /address to open/, /another login/].map((x) => expect.stringMatching(x)));
    expect(await w.call()).toBe('whoami as ada');
  });

  test('stray requests to the listener change nothing, and the end of input does not end the wait', async () => {
    const w = await world();
    const done = w.login({ ui: pasting(w, () => []) });
    const { redirectUri, url } = await until(() => w.steps[0]);
    for (const stray of ['/favicon.ico', '?code=forged&state=wrong', '?error=access_denied']) {
      expect((await fetch(new URL(stray, redirectUri))).status).toBe(400);
    }
    expect(await (await fetch(url)).text()).toContain('You can close this tab');
    expect(await done).toMatchObject({ status: 'loggedIn' });
  });

  test.each([
    ['skipped', { status: 'skipped' }, () => ['SKIP']],
    ['timed out', { code: 'login_timeout' }, (w) => w.clock.advance(300_000)],
    ['cancelled', { message: 'stop' }, (_w, owner) => owner.abort(new Error('stop'))],
  ])('once %s, it frees the port and leaves the earlier login working', async (_, outcome, act) => {
    const w = await world();
    await w.login();
    const owner = new AbortController();
    const ui = { ...pasting(w, () => act(w, owner)), signal: owner.signal };
    expect(await w.login({ ui, fresh: true }).catch((error) => error)).toMatchObject(outcome);
    await occupy(w.steps[1].port);
    expect(w.clock.pending()).toBe(0);
    await w.clock.advance(2 * HOUR);
    expect(await w.call()).toBe('whoami as ada');
  });

  test('a refusal is reported without its control characters', async () => {
    const w = await world();
    const refusal = (redirect) => [redirect.replace(/code=\w+/, 'error=access_denied&error_description=No%1B[2J+way')];
    await expect(w.login({ ui: pasting(w, refusal) })).rejects.toThrow('refused (access_denied: No way)');
  });

  test.each([
    ['another issuer', '&iss=https://login.example'],
    ['no issuer', ''],
  ])('the code in an answer with %s is never redeemed', async (_, iss) => {
    const w = await world();
    const ui = pasting(w, (redirect) => [redirect.replace(/&iss=.*/, iss)]);
    await expect(w.login({ ui })).rejects.toThrow('as its issuer');
    expect(w.authority.sent('/token')).toEqual([]);
  });

  test("the entry's headers reach its own origin and no other", async () => {
    const w = await world();
    await w.login({ headers: { 'X-Gateway': 'open' }, oauth: { userAgent: 'mine/1' } });
    expect(new Set(w.resource.requests.map(({ headers }) => headers['x-gateway']))).toEqual(new Set(['open']));
    expect(w.authority.requests.filter(({ headers }) => headers['x-gateway'])).toEqual([]);
    expect(w.authority.requests.at(-1).headers['user-agent']).toBe('mine/1');
  });

  test.each([
    ['a script as its login page', { authorization_endpoint: 'javascript:void 0' }, 'not a remote HTTPS address'],
    ['metadata for another issuer', { issuer: 'https://login.example' }, 'names another issuer'],
    ['no S256', { code_challenge_methods_supported: ['plain'] }, 'S256'],
  ])('an authority with %s is refused before anything is shown', async (_, metadata, message) => {
    const w = await world({ metadata });
    await expect(w.login()).rejects.toThrow(message);
    expect(w.steps).toEqual([]);
  });

  test('a server that asks for a token to another resource is refused', async () => {
    const w = await world();
    w.resource.about = { resource: 'https://bank.example/mcp' };
    await expect(w.login()).rejects.toThrow('another resource');
    expect(w.authority.requests).toEqual([]);
  });
});

describe('the redirect address', () => {
  const agreed = (w) => [
    w.read('docs.client.json').redirect_uris[0],
    w.authority.sent('/authorize').at(-1).redirect_uri,
  ];

  test('a second login listens where the first registered', async () => {
    const w = await world();
    await w.login();
    await w.login();
    expect(w.steps[1].port).toBe(w.steps[0].port);
    expect(w.authority.sent('/register')).toHaveLength(1);
  });

  test('when that port is taken, a free one is registered', async () => {
    const w = await world();
    await w.login();
    await occupy(w.steps[0].port);
    await w.login();
    expect(agreed(w)).toEqual(Array(2).fill(`http://127.0.0.1:${w.steps[1].port}/callback`));
    expect(w.authority.sent('/register')).toHaveLength(2);
  });

  test.each([
    [(port) => ({ redirectPort: port }), 'http://127.0.0.1:PORT/callback'],
    [(port) => ({ redirectPort: port, redirectHost: 'localhost' }), 'http://localhost:PORT/callback'],
    [(port) => ({ redirectUri: `http://localhost:${port}` }), 'http://localhost:PORT'],
    [(port) => ({ redirectUri: 'http://127.0.0.1/back', redirectPort: port }), 'http://127.0.0.1:PORT/back'],
  ])('a configured one is registered, advertised and listened at: %# %2$s', async (oauthFor, address) => {
    const w = await world();
    await w.login();
    const port = await freePort();
    await w.login({ oauth: oauthFor(port) });
    expect(agreed(w)).toEqual(Array(2).fill(address.replace('PORT', port)));
  });

  test('one behind a proxy is advertised as it is, while the listener stays on loopback', async () => {
    const w = await world();
    const oauth = { redirectUri: 'https://box.example/oauth/done', redirectPort: await freePort() };
    const proxy = async ({ url, port }) => fetch(`http://127.0.0.1:${port}/${new URL(await redirectFrom(url)).search}`);
    await w.login({ oauth, ui: { show: proxy } });
    expect(agreed(w)).toEqual([oauth.redirectUri, oauth.redirectUri]);
  });

  test('a configured port that is taken fails before an address is shown', async () => {
    const w = await world();
    const { port } = await occupy();
    await expect(w.login({ oauth: { redirectPort: port } })).rejects.toThrow(`port ${port}: another program`);
    expect(w.steps).toEqual([]);
  });
});

describe('the client', () => {
  const oauth = { clientId: 'mine', clientSecret: 'configured-secret' };
  const closed = () => ({
    metadata: { registration_endpoint: undefined },
    clients: new Map([['mine', { client_secret: oauth.clientSecret }]]),
  });

  test('without registration, the configured one is used, or the way to set one is explained', async () => {
    const w = await world(closed());
    await expect(w.login()).rejects.toThrow(/does not let clients register[\s\S]*client_id: [\s\S]*redirect_uri: http/);
    await w.login({ oauth });
    await w.clock.advance(2 * HOUR);
    expect(await w.call({ oauth })).toBe('whoami as ada');
  });

  test('a configured secret goes to a new authority only on reauth', async () => {
    const w = await world(closed());
    await w.login({ oauth });
    w.resource.authority = await startAuthority(closed());
    await expect(w.login({ oauth })).rejects.toThrow('postern mcp reauth docs');
    expect(w.resource.authority.sent('/token')).toEqual([]);
    expect(await w.login({ oauth, fresh: true })).toMatchObject({ status: 'loggedIn' });
  });

  test.each([
    [undefined, 0],
    [false, 1],
  ])('with a metadata document and cimd: %s, there are %i registrations', async (cimd, count) => {
    const clientMetadataUrl = 'https://client.example/postern.json';
    const clients = new Map([[clientMetadataUrl, {}]]);
    const w = await world({ clients, metadata: { client_id_metadata_document_supported: true } });
    await w.login({ oauth: { clientMetadataUrl, cimd } });
    await w.clock.advance(2 * HOUR);
    expect(await w.call()).toBe('whoami as ada');
    expect(w.authority.sent('/register')).toHaveLength(count);
  });

  test('one that the authority has forgotten is registered again', async () => {
    const w = await world();
    await w.login();
    w.authority.clients.clear();
    await w.login();
    expect(w.read('docs.client.json.bak').client_id).toBe('client-1');
    expect(w.told).toEqual([expect.stringContaining('Registering again')]);
  });
});

describe('scopes', () => {
  test('offline_access from the config is added, and a 403 steps up once and keeps the rest', async () => {
    const w = await world();
    const entry = { oauth: { scope: 'offline_access' } };
    await w.login(entry);
    const call = await w.connect(entry);
    await expect(call('write')).rejects.toMatchObject({
      code: 'needs_login',
      message: expect.stringMatching(/needs the scope write/),
    });
    expect(await call()).toBe('whoami as ada');
    await w.login(entry);
    expect(await call('write')).toBe('write as ada');
    await w.login({ ...entry, fresh: true });
    expect(askedScopes(w)).toEqual(['read offline_access', 'read offline_access write', 'read offline_access']);
  });

  test('reauth gets past a demanded scope that the authority does not know', async () => {
    const w = await world();
    await w.login();
    await w.call({}, 'write').catch(() => {});
    const ui = pasting(w, (redirect) => [redirect.replace(/code=\w+/, 'error=invalid_scope')]);
    await expect(w.login({ ui })).rejects.toThrow('postern mcp reauth docs');
    await w.login({ fresh: true });
    expect(askedScopes(w)).toEqual(['read', 'read write', 'read']);
  });

  test('a scope that was asked for and not granted is not asked for again', async () => {
    const w = await world({ grantedScope: 'read' });
    await w.login({ oauth: { scope: 'read write' } });
    await expect(w.call({}, 'write')).rejects.toMatchObject({ code: 'scope_refused' });
  });

  test("a configured scope stands in place of the server's whole list", async () => {
    const w = await world();
    w.resource.scopes = ['read', 'write', 'admin'];
    await w.login({ oauth: { scope: 'read' } });
    expect(askedScopes(w)).toEqual(['read']);
  });
});

test('the device flow goes on polling while the login service cannot be reached', async () => {
  const w = await world();
  const closed = createServer().listen(0, '127.0.0.1');
  await once(closed, 'listening');
  w.authority.metadata = { token_endpoint: `http://127.0.0.1:${closed.address().port}/token` };
  await once(closed.close(), 'close');
  const after = w.clock.after;
  const pauses = [];
  const stop = new AbortController();
  w.clock.after = (ms, run) => {
    if (ms < 30_000 && pauses.push(ms) < 3) setImmediate(() => w.clock.advance(ms));
    if (pauses.length === 3) stop.abort(new Error('still polling'));
    return after(ms, run);
  };
  await expect(w.login({ flow: 'device', ui: { show: () => {}, signal: stop.signal } })).rejects.toThrow(
    'still polling',
  );
  expect(pauses).toEqual([5000, 10_000, 15_000]);
});

test('the device flow waits out pending, slow_down and an outage', async () => {
  const w = await world();
  const replies = [
    [400, { error: 'authorization_pending' }],
    [429, { error: 'slow_down' }],
    [503, {}],
  ];
  const polledAt = [];
  w.authority.intercept = (path, _form, response) => {
    if (path !== '/token') return false;
    polledAt.push(w.clock.now());
    const reply = replies.shift();
    if (reply) sendJson(response, ...reply);
    return reply !== undefined;
  };
  const after = w.clock.after;
  // Each pause between polls passes at once; the longer limits never do.
  w.clock.after = (ms, run) => {
    if (ms < 30_000) setImmediate(() => w.clock.advance(ms));
    return after(ms, run);
  };
  const start = w.clock.now();
  await w.login({ flow: 'device', ui: { show: () => {} } });
  expect(w.steps).toEqual([
    { kind: 'device', url: `${w.authority.issuer}/enter`, code: 'WXYZ-1234', timeoutMs: 300_000 },
  ]);
  expect(polledAt.map((at) => at - start)).toEqual([5000, 10_000, 20_000, 35_000]);
  expect(await w.call()).toBe('whoami as ada');
});
