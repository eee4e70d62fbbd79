// Why the grants are postern's own: login services that bend RFC 6749 or 8628, and that openid-client turns away.
// If a later release of it takes all of these, the grants can move to it.
import * as library from 'openid-client';
import { expect, test } from 'vitest';
import { sendJson } from '../../fixtures/oauth/resource.js';
import { HOUR, world } from './setup.js';

function libraryClient({ authority, read }) {
  const { issuer, tokenOrigin } = authority;
  const server = { issuer, token_endpoint: `${tokenOrigin}/token`, device_authorization_endpoint: `${issuer}/device` };
  const client = new library.Configuration(server, read('docs.client.json').client_id);
  library.allowInsecureRequests(client);
  return client;
}

const refreshWithLibrary = (w) => library.refreshTokenGrant(libraryClient(w), w.read().refresh_token);
const refusalOf = (work) =>
  work.then(
    () => 'accepted',
    (error) => error.cause.message,
  );

test('openid-client refreshes at a login service that keeps to the letter', async () => {
  const w = await world();
  await w.login();
  expect(w.authority.verify((await refreshWithLibrary(w)).access_token)).toMatchObject({ account: 'ada' });
});

test.each([
  ['scope', null],
  ['scope', ['read']],
  ['expires_in', null],
  ['token_type', undefined],
  ['token_type', 'user'],
  ['id_token', ''],
])('a reply whose %s is %j renews the login, where openid-client would lose it', async (field, value) => {
  const w = await world();
  await w.login();
  w.authority.tokenReply = { [field]: value };
  await w.clock.advance(2 * HOUR);
  expect(await w.call()).toBe('whoami as ada');
  expect(w.authority.refreshes()).toHaveLength(1);

  expect(await refusalOf(refreshWithLibrary(w))).toContain(field);
  // The refresh token was spent all the same.
  expect(w.authority.grants.has(w.read().refresh_token)).toBe(false);
});

test('a device login bears with verification_url, and with authorization_pending under HTTP 200', async () => {
  const w = await world();
  const after = w.clock.after;
  // Each pause between polls passes at once; the longer limits never do.
  w.clock.after = (ms, run) => {
    if (ms < 30_000) setImmediate(() => w.clock.advance(ms));
    return after(ms, run);
  };
  const device = { device_code: 'code', user_code: 'WXYZ-1234', expires_in: 600 };
  const page = `${w.authority.issuer}/enter`;
  let pending = 1;
  w.authority.intercept = (path, form, response) => {
    if (path === '/device') {
      w.authority.grants.set(device.device_code, { ...form, account: 'ada' });
      sendJson(response, 200, { ...device, verification_url: page });
    } else if (path === '/token' && pending-- > 0) sendJson(response, 200, { error: 'authorization_pending' });
    return response.writableEnded;
  };
  await w.login({ flow: 'device', ui: { show: () => {} } });
  expect(w.steps).toMatchObject([{ kind: 'device', url: page }]);
  expect(await w.call()).toBe('whoami as ada');

  const client = libraryClient(w);
  expect(await refusalOf(library.initiateDeviceAuthorization(client, {}))).toContain('verification_uri');
  pending = 1;
  const started = { ...device, verification_uri: page, interval: 0 };
  expect(await refusalOf(library.pollDeviceAuthorizationGrant(client, started))).toContain('access_token');
});
