import { expect, test } from 'vitest';
import { newUser, until } from '../../support/postern.js';
import { signedIn, startDashboard } from './stage.js';

test('without the cookie every route answers 401, but for the health check', async () => {
  const { send, origin } = await startDashboard();
  for (const cookie of ['', 'postern_dashboard=', 'postern_dashboard=guess']) {
    for (const path of ['/', '/main.js', '/events', '/nowhere', '/?token=guess', '/?token='])
      expect((await send(path, { cookie })).status, path).toBe(401);
    expect((await send('/api/servers', { cookie, origin, body: '{}' })).status).toBe(401);
  }
  expect(await send('/healthz')).toMatchObject({ status: 200, text: 'ok\n' });
});

test('the link works once, and gives a cookie that scripts and other paths do not get', async () => {
  const { send, link } = await startDashboard();
  const { status, headers } = await send(link);
  const [cookie, ...attributes] = headers['set-cookie'][0].split('; ');
  expect([status, headers.location]).toEqual([303, expect.stringMatching(/^\/\w{24}\/$/)]);
  expect(attributes).toEqual([`Path=${headers.location}`, 'HttpOnly', 'SameSite=Strict']);
  expect((await send(link)).status).toBe(401);
  expect((await send(headers.location)).status).toBe(401);
  const page = await send(headers.location, { cookie });
  expect(page).toMatchObject({ text: 'the page', headers: { 'cache-control': 'no-store' } });
  expect(page.headers['content-security-policy']).toMatch(
    /^default-src 'none'; script-src 'self';.*frame-ancestors 'none'/,
  );
  expect(page.headers['content-security-policy']).not.toContain('unsafe');
});

test('even with the cookie, another Host or Origin and a bad body are refused', async () => {
  const { post, send, cookie } = await signedIn();
  const answers = await Promise.all([
    post('servers', '{}'),
    post('servers', '{}', { host: 'rebound.example', origin: 'http://rebound.example' }),
    ...['https://other.example', 'http://127.0.0.1:3000', 'null'].map((origin) => post('servers', '{}', { origin })),
    send('/api/servers', { cookie, 'content-type': 'application/json', body: '{}' }),
    post('servers', '{}', { 'content-type': 'text/plain' }),
    post('servers', '', { 'content-length': 1024 * 1024 + 1 }),
    post('servers', '{'),
    post('remove', '{"name": 1}'),
    post('constructor', '{}'),
    send('/api/servers', { cookie }),
  ]);
  expect(answers.map(({ status }) => status)).toEqual([200, 403, 403, 403, 403, 401, 415, 413, 400, 400, 404, 404]);
});

test("another process's edit of the config reaches the page, and a broken one is reported", async () => {
  const { owner, ask, cookie, origin } = await signedIn();
  const events = (await fetch(`${origin}/events`, { headers: { cookie } })).body.pipeThrough(new TextDecoderStream());
  const other = await owner.open();
  const announce = () =>
    other.store.conversations.post(
      { id: 'c', principal: 'owner', workspace: '', title: '' },
      { role: 'user', content: [] },
    );
  owner.configure({ mcp_servers: { late: { command: 'x', enabled: false } } });
  await announce();
  for await (const text of events) if (text.includes('data: changed') && (await ask('servers')).length > 0) break;
  owner.configure('mcp_servers: [');
  await announce();
  expect(await until(async () => (await ask('overview')).problem)).toContain('config.yaml');
  expect(await ask('servers')).toMatchObject([{ name: 'late' }]);
});

test('the command prints one address, and will not run for the agent', async () => {
  const user = newUser();
  const run = user.start(['dashboard']);
  const refused = await user.run(['dashboard'], { env: { POSTERN_CHILD: '1' } });
  expect(refused).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('serve the dashboard') });
  await until(() => run.output.stdout);
  run.child.kill('SIGINT');
  expect((await run.done).stdout).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/\?token=\w{64}\n$/);
});
