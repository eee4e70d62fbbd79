import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { stdioServer } from '../../fixtures/servers/index.js';
import { isRunning } from '../../sandbox/processes.js';
import { fakeClock } from '../../support/clock.js';
import { failureOf } from '../../support/failure.js';
import { until } from '../../support/postern.js';
import { connectTo, namesOf, textOf } from './connect.js';

const methodsOf = (server) => server.events().map(({ event }) => event);

describe('a local server', () => {
  test('stays connected through a banner, text in front of replies, odd keys and 1 MB of stderr', async () => {
    const fx = connectTo(stdioServer({ banner: true, prefix: 'working... ', sloppy: true, stderrBytes: 1_000_000 }));
    expect(textOf(await fx.call('echo'))).toBe('echo {}');
    await until(() => fx.serverLog().length > 1_000_000);
    expect(fx.serverLog()).toContain('[stdout] Fixture server 1.0\n[stdout] {broken');
    expect(fx.serverLog()).toContain('[stdout] working...');
    expect(fx.seen.statuses).toEqual(['connecting', 'ready']);
  });

  test('that exits at start is reported at once, with its code and last words but no secret', async () => {
    const fx = connectTo(stdioServer({ exitAtStart: 7, stderr: 'bad key hunter2-hunter2\n' }), { clock: fakeClock() });
    const { code, message } = await failureOf(fx.ready());
    expect(code).toBe('connect_failed');
    expect(message).toMatch(
      /^fx: the server exited with code 7\.\nIts last lines on stderr:\n {2}bad key \S+\n {2}cannot start$/,
    );
    expect(message + fx.serverLog()).not.toContain('hunter2');
    expect(`fx: ${fx.seen.reason}`).toBe(message);
  });

  test.each([
    "AttributeError: 'Server' object has no attribute 'list_resources'",
    "ModuleNotFoundError: No module named 'mcp.server.fastmcp'",
    "ImportError: cannot import name 'McpError' from 'mcp.shared.exceptions'",
  ])('that dies of %s is told of the older Python package', async (line) => {
    const fx = connectTo(stdioServer({ exitAtStart: 1, stderr: `${line}\n` }), { clock: fakeClock() });
    expect((await failureOf(fx.ready())).message).toContain('--with "mcp<2"');
  });

  test('that prints its usage and leaves is quoted, and one that floods its output can still be closed', async () => {
    const script = (code) => connectTo({ entry: { command: process.execPath, args: ['-e', code] } });
    expect((await failureOf(script("console.log('Usage: serve DIR')").ready())).message).toMatch(
      /on stdout:\n {2}Usage: serve DIR$/,
    );
    const flood = script("(function again() { process.stdout.write('y\\n'.repeat(30000), again); })()");
    const failure = failureOf(flood.ready());
    await until(() => flood.serverLog().length > 1_000_000);
    await flood.connection.close();
    expect((await failure).code).toBe('closed');
  });

  test('that hangs is ended at connect_timeout, and its last words are shown', async () => {
    const clock = fakeClock();
    const server = stdioServer({ silent: true, stderr: 'waiting for the database\n' });
    const fx = connectTo(server, { clock, entry: { connect_timeout: 20 } });
    const failure = failureOf(fx.ready());
    const { pid } = await until(() => server.events('initialize')[0]);
    await clock.advance(20_000);
    expect((await failure).message).toMatch(/not ready within 20 s.*waiting for the database/s);
    expect(isRunning(pid)).toBe(false);
  });

  test('that is still starting is ended by close', async () => {
    const server = stdioServer({ silent: true });
    const fx = connectTo(server, { clock: fakeClock() });
    const failure = failureOf(fx.ready());
    const { pid } = await until(() => server.events('initialize')[0]);
    await fx.connection.close();
    expect([(await failure).code, isRunning(pid), fx.seen.statuses]).toEqual([
      'closed',
      false,
      ['connecting', 'closed'],
    ]);
  });

  test('that crashes fails that call without repeating it, and serves the next, though a child holds its pipes', async () => {
    const server = stdioServer({ tools: ['echo', 'crash'], stubborn: true });
    const fx = connectTo(server, { clock: fakeClock() });
    await fx.ready();
    server.set({ tools: ['echo', 'crash'] });
    const [crashed, next] = [failureOf(fx.call('crash')), fx.call('echo')];
    expect((await crashed).message).toMatch(/outcome unknown.*exited with code 3.*out of cheese/s);
    expect(textOf(await next)).toBe('echo {}');
    expect(server.events('tools/call').map(({ params }) => params.name)).toEqual(['crash', 'echo']);
    expect(isRunning(server.events('child')[0].child)).toBe(false);
  });

  test("gets its own variables and folder, and none of the host's secrets", async () => {
    const env = { PATH: process.env.PATH, OPENAI_API_KEY: 'made-up', HTTPS_PROXY: 'http://127.0.0.1:9' };
    const fx = connectTo(stdioServer({ tools: ['env'] }), { env, entry: { env: { MODE: 'on' }, cwd: 'sub' } });
    mkdirSync(join(fx.workspace, 'sub'));
    const seen = JSON.parse(textOf(await fx.call('env')));
    expect(seen).toMatchObject({ env: { MODE: 'on', HTTPS_PROXY: env.HTTPS_PROXY }, cwd: join(fx.workspace, 'sub') });
    expect(seen.env).not.toHaveProperty('OPENAI_API_KEY');
  });

  test('gets the proxy, its exceptions and the private CA', async () => {
    const env = {
      HTTPS_PROXY: 'http://127.0.0.1:9',
      NO_PROXY: 'a.test',
      SSL_CERT_FILE: '/a',
      REQUESTS_CA_BUNDLE: '/a',
    };
    const fx = connectTo(stdioServer({ tools: ['env'] }), { env });
    expect(JSON.parse(textOf(await fx.call('env'))).env).toMatchObject(env);
  });

  test('whose program is missing fails without quick retries', async () => {
    const fx = connectTo({ entry: { command: 'no-such-program-here' } }, { clock: fakeClock() });
    expect(await failureOf(fx.ready())).toMatchObject({ code: 'program_missing' });
    expect(fx.connection.status).toBe('failed');
  });
});

describe('choosing a revision on stdio', () => {
  test('never shows server/discover to an old server that it knows nothing of', async () => {
    const server = stdioServer({ version: '2024-11-05', faults: { 'server/discover': 'exit' } });
    expect((await connectTo(server).ready()).protocolVersion).toBe('2024-11-05');
    expect(methodsOf(server)).toEqual(['start', 'initialize', 'notifications/initialized', 'tools/list']);
  });

  test.each([
    ['refuse', 1],
    ['ignore', 1],
    ['exit', 2],
  ])('uses initialize when a server remembered as stateless does "%s" on server/discover', async (fault, starts) => {
    const clock = fakeClock();
    const server = stdioServer({ faults: { 'server/discover': fault } });
    const ready = connectTo(server, { clock, remembered: { era: 'stateless' } }).ready();
    await until(() => server.events('server/discover')[0]);
    if (fault === 'ignore') await clock.advance(3000);
    expect((await ready).remembered.era).toBe('legacy');
    expect(server.events('start')).toHaveLength(starts);
  });

  test('goes straight to the protocol revision that it remembers', async () => {
    const server = stdioServer({ era: 'stateless' });
    await connectTo(server, { remembered: { era: 'stateless' } }).ready();
    expect(methodsOf(server)).not.toContain('initialize');
  });

  test('finds a stateless server that starts more slowly than the probe waits, on the same process', async () => {
    const clock = fakeClock();
    const server = stdioServer({ era: 'stateless', delayMs: 400 });
    const ready = connectTo(server, { clock, remembered: { era: 'stateless' } }).ready();
    await until(() => server.events('start')[0] && clock.pending() === 2);
    await clock.advance(3000);
    expect(namesOf(await ready)).toEqual(['echo']);
    expect(server.events('start')).toHaveLength(1);
  });
});
