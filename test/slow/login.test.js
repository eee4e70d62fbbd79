import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { startAuthority } from '../fixtures/oauth/authority.js';
import { approveElsewhere, startOidc } from '../fixtures/oauth/oidc.js';
import { addressIn, expireLogin, logIn } from '../fixtures/oauth/owner.js';
import { startResource } from '../fixtures/oauth/resource.js';
import { startProvider } from '../fixtures/providers/index.js';
import { makeCertificates } from '../net/certificates.js';
import { needsProgram } from '../support/needs.js';
import { newUser, until } from '../support/postern.js';
import { openTerminal } from '../support/terminal.js';

const chromiumPath = needsProgram('Login in a browser', 'chromium');
const tmux = needsProgram('Login at a terminal', 'tmux');
const openssl = needsProgram('Login with certificates', 'openssl');
const whoami = (user) => user.run(['mcp', 'call', 'docs', 'whoami']);

/** A `$BROWSER` that only notes the address, in the file that this gives. */
function noteBrowser(user) {
  const program = join(user.userHome, 'browser');
  writeFileSync(program, '#!/bin/sh\nprintf %s "$1" > "$0.opened"\n', { mode: 0o755 });
  user.env.BROWSER = program;
  return `${program}.opened`;
}

describe('against oidc-provider', () => {
  test.skipIf(!chromiumPath)('a login through Chromium works until the logout revokes it', async () => {
    const { resource, provider } = await startOidc();
    const user = newUser({ mcp_servers: { docs: { url: resource.url, auth: 'oauth' } } });
    const opened = noteBrowser(user);
    const login = user.start(['mcp', 'login', 'docs'], { input: '' });

    const { chromium } = await import('playwright-core');
    const browser = await chromium.launch({ executablePath: chromiumPath, args: ['--disable-gpu', '--disable-quic'] });
    onTestFinished(() => browser.close());
    const page = await browser.newPage();
    // The provider's pages name a web font.
    await page.route(
      (url) => url.hostname !== '127.0.0.1',
      (route) => route.abort(),
    );
    await page.goto(await until(() => existsSync(opened) && readFileSync(opened, 'utf8')));
    await page.fill('[name=login]', 'ada');
    await page.fill('[name=password]', 'any');
    await page.getByRole('button', { name: 'Sign-in' }).click();
    await page.getByRole('button', { name: 'Continue' }).click();
    await page.getByText('You can close this tab').waitFor();

    const { stderr, ...result } = await login.done;
    expect(result).toMatchObject({ code: 0, stdout: 'Logged in to docs.\n' });
    expect(stderr).toContain('docs offers 3 tools');
    expect((await whoami(user)).stdout).toBe('whoami as ada\n');

    const { refresh_token } = JSON.parse(readFileSync(join(user.home, 'mcp-tokens/docs.json'), 'utf8'));
    expect(await provider.RefreshToken.find(refresh_token)).toBeDefined();
    expect(await user.run(['mcp', 'logout', 'docs'])).toMatchObject({ code: 0, stderr: '' });
    expect(await provider.RefreshToken.find(refresh_token)).toBeUndefined();
    expect(readdirSync(join(user.home, 'mcp-tokens'))).toEqual([]);
  });

  test('after a login by pasting, 4 processes with 25 calls each make one refresh and no failed call', async () => {
    // A quick refresh would be over before the second process looked, with or without a lock.
    const { resource, provider, grants } = await startOidc({ tokenDelayMs: 750 });
    const allConnected = () => model.requests.length >= 4;
    let expiry;
    const model = await startProvider('chat', async ({ results }) => {
      if (results.length > 0) return { text: `${results.filter((text) => text.includes('whoami as bo')).length} good` };
      await until(allConnected);
      expiry ??= provider.AccessToken.find(expireLogin(user, 'docs').access_token).then((token) => token.destroy());
      await expiry;
      return { calls: Array.from({ length: 25 }, (_, n) => ({ name: 'mcp__docs__whoami', args: { n } })) };
    });
    const docs = { url: resource.url, supports_parallel_tool_calls: true };
    const user = newUser({ model: model.config, mcp_servers: { docs } }, { USER: 'bo', SSH_CONNECTION: 'a 1 box 22' });

    const login = user.start(['mcp', 'login', 'docs']);
    const redirect = await approveElsewhere(await until(() => addressIn(login.output.stderr)), 'bo');
    login.child.stdin.write(`${redirect}\n`);
    const { code, stderr } = await login.done;
    const { port } = new URL(redirect);
    expect(stderr).toContain(`ssh -N -L ${port}:127.0.0.1:${port} bo@box`);
    expect(code).toBe(0);

    const runs = await Promise.all(Array.from({ length: 4 }, () => user.run(['chat', '-q', 'go'])));
    expect(runs.map((run) => run.stdout)).toEqual(Array(4).fill('25 good\n'));
    expect(grants).toEqual(['authorization_code', 'refresh_token']);
  });

  test('the device flow and client credentials need no browser here', async () => {
    const job = { client_id: 'job', client_secret: 'a+b/c=%41 secret' };
    const { resource } = await startOidc({
      clients: [{ ...job, grant_types: ['client_credentials'], response_types: [], redirect_uris: [] }],
    });
    const entry = (oauth) => ({ url: resource.url, auth: 'oauth', oauth });
    const user = newUser({
      mcp_servers: { docs: entry({ flow: 'device' }), job: entry({ flow: 'client_credentials', ...job }) },
    });
    const login = user.start(['mcp', 'login', 'docs']);
    await approveElsewhere(await until(() => addressIn(login.output.stderr)), 'cy');
    expect((await user.run(['mcp', 'call', 'job', 'whoami'])).stdout).toBe('whoami as job\n');
    expect(await login.done).toMatchObject({ code: 0, stderr: expect.stringContaining('docs offers 3 tools') });
  });
});

describe('the commands', () => {
  async function setUp(others = {}) {
    const authority = await startAuthority();
    const { url } = await startResource(authority);
    return { authority, url, user: newUser({ mcp_servers: { docs: { url }, ...others } }) };
  }

  test('with nobody present nothing opens or waits, and the status says what to run', async () => {
    const { authority, user } = await setUp();
    const opened = noteBrowser(user);
    expect(await whoami(user)).toMatchObject({ code: 1, stderr: expect.stringContaining('postern mcp login docs') });
    const status = async () => JSON.parse((await user.run(['mcp', 'list', '--json'])).stdout)[0].status;
    expect(await status()).toBe('needsLogin');
    expect([existsSync(opened), authority.requests]).toEqual([false, []]);
    await logIn(user, ['login', 'docs', '--no-browser']);
    expect([existsSync(opened), await status()]).toEqual([false, 'ready']);
    await user.run(['mcp', 'logout', 'docs']);
    expect(await status()).toBe('needsLogin');
  });

  test('Ctrl-C in the midst of a refresh does not lose the login', async () => {
    const { authority, user } = await setUp();
    await logIn(user, ['login', 'docs']);
    expireLogin(user, 'docs');
    const call = user.start(['mcp', 'call', 'docs', 'whoami']);
    authority.intercept = async () => {
      call.child.kill('SIGINT');
      await Promise.race([call.done, setTimeout(500)]);
    };
    expect((await call.done).code).toBe(130);
    authority.intercept = undefined;
    expect((await whoami(user)).stdout).toBe('whoami as ada\n');
    expect(authority.refreshes()).toHaveLength(1);
  });

  test('reauth --all goes on past a server that fails, and status tells them apart', async () => {
    const { authority, url, user } = await setUp();
    const broken = { url, auth: 'oauth', oauth: { client_metadata_url: 'not-https' } };
    user.configure({
      mcp_servers: { broken, docs: { url, auth: 'oauth' }, off: { url, auth: 'oauth', enabled: false } },
    });
    expect(await logIn(user, ['reauth', '--all'])).toMatchObject({ code: 1, stdout: 'Logged in to docs.\n' });
    expect(JSON.parse((await user.run(['auth', 'status', '--json'])).stdout).servers).toMatchObject([
      { server: 'broken', status: 'needsLogin' },
      { server: 'docs', status: 'loggedIn', issuer: authority.issuer, scope: 'read', renews: true },
      { server: 'off', status: 'needsLogin' },
    ]);
  });

  test.each([
    [['login', 'docs'], { input: 'skip\n' }, 1, 'Skipped the login'],
    [['login', 'dcs'], {}, 1, 'Did you mean docs?'],
    [['login', 'local'], {}, 1, 'has no login'],
    [['reauth'], {}, 2, '--all'],
    [['login', 'docs'], { env: { POSTERN_CHILD: '1' } }, 1, 'will not log in'],
  ])('mcp %j with %j exits %i', async (args, options, code, words) => {
    const { user } = await setUp({ local: { command: 'true' } });
    expect(await user.run(['mcp', ...args], options)).toMatchObject({ code, stderr: expect.stringContaining(words) });
  });

  test.skipIf(!openssl)("a login's requests use the entry's CA and client certificate", async () => {
    const user = newUser();
    const { path, read, server } = makeCertificates(user.work);
    const tls = { ...server, ca: read('ca.pem'), requestCert: true };
    const authority = await startAuthority({ tls, clients: new Map([['job', { client_secret: 'its-secret' }]]) });
    const { url } = await startResource(authority, { tls });
    const oauth = { flow: 'client_credentials', client_id: 'job', client_secret: 'its-secret' };
    const docs = { url, auth: 'oauth', oauth, ssl_verify: path('ca.pem'), client_cert: path('both.pem') };
    user.configure({ mcp_servers: { docs } });
    expect((await user.run(['mcp', 'login', 'docs'])).code).toBe(0);
    expireLogin(user, 'docs');
    expect((await whoami(user)).stdout).toBe('whoami as job\n');
    expect(authority.sent('/token')).toHaveLength(2);
  });

  test.skipIf(!tmux)('at a terminal, mcp test offers the login and takes a long paste', async () => {
    const { user } = await setUp();
    const terminal = openTerminal(user, ['mcp', 'test', 'docs']);
    await terminal.waitFor('Log in now?');
    terminal.press('y', 'Enter');
    const address = addressIn(await terminal.waitFor('Type skip'));
    const redirect = (await fetch(address, { redirect: 'manual' })).headers.get('location');
    terminal.paste(redirect.replace('?', `?padding=${'x'.repeat(5000)}&`));
    terminal.press('Enter');
    expect(await terminal.waitFor('[exit')).toMatch(/whoami[\s\S]*\[exit 0\]/);
  });
});
