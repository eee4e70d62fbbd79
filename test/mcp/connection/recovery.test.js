import { describe, expect, test } from 'vitest';
import { httpServer, stdioServer } from '../../fixtures/servers/index.js';
import { isRunning } from '../../sandbox/processes.js';
import { fakeClock } from '../../support/clock.js';
import { failureOf } from '../../support/failure.js';
import { until } from '../../support/postern.js';
import { connectTo, textOf } from './connect.js';

/** A server that answers everything with `gate.status` while that is set. */
async function gated(status, options, entry) {
  const gate = { status };
  const intercept = (_request, response) => gate.status && response.writeHead(gate.status).end();
  const [clock, server] = [fakeClock(), await httpServer({ ...options, intercept })];
  const fx = connectTo(server, { clock, entry });
  /** Moves the clock in steps, letting each attempt end before the next. */
  const pass = async (ms, stepMs = ms) => {
    for (let passed = 0; passed < ms; passed += stepMs) {
      const from = fx.seen.statuses.length;
      for (let left = stepMs; left > 0 && fx.seen.statuses.length === from; left -= 1000) await clock.advance(1000);
      await until(() => fx.connection.status !== 'connecting');
    }
  };
  return { gate, clock, server, fx, pass };
}

describe('the breaker', () => {
  test("stays closed through ten of a tool's own errors, and ten refusals", async () => {
    const fx = connectTo(await httpServer({ tools: ['fail', 'echo'] }));
    for (let i = 0; i < 10; i++) expect((await fx.call('fail')).isError).toBe(true);
    for (let i = 0; i < 10; i++) expect((await failureOf(fx.call('unknown'))).code).toBe('server_error');
    expect(textOf(await fx.call('echo'))).toBe('echo {}');
  });

  test('opens after three failures in a row, says for how long, and closes by itself', async () => {
    const { gate, clock, server, fx } = await gated();
    await fx.ready();
    gate.status = 502;
    for (let i = 0; i < 3; i++) expect((await failureOf(fx.call('echo'))).code).toBe('outcome_unknown');
    gate.status = undefined;
    await clock.advance(10_000);
    expect(await failureOf(fx.call('echo'))).toMatchObject({
      code: 'breaker_open',
      message: expect.stringContaining('Do not retry for 20 s'),
    });
    expect(server.events('tools/call')).toEqual([]);
    await clock.advance(20_000);
    expect(textOf(await fx.call('echo'))).toBe('echo {}');
  });

  test('counts one crash once, however many calls it takes down', async () => {
    const fx = connectTo(stdioServer({ tools: ['hang', 'crash', 'echo'] }), {
      entry: { supports_parallel_tool_calls: true },
    });
    await Promise.all(['hang', 'hang', 'hang', 'crash'].map((name) => failureOf(fx.call(name))));
    expect(textOf(await fx.call('echo'))).toBe('echo {}');
  });

  test('counts a failure to get ready only where that was for a call', async () => {
    const { fx } = await gated(503);
    const codeOf = async (forCall) =>
      (await failureOf(fx.connection.ready(new AbortController().signal, { forCall }))).code;
    for (const forCall of [false, false, false, true, true, true, false])
      expect(await codeOf(forCall)).toBe('http_error');
    expect(await codeOf(true)).toBe('breaker_open');
  });

  test('closes as soon as a server that was down is back', async () => {
    const { gate, fx } = await gated(503);
    for (let i = 0; i < 3; i++) await failureOf(fx.call('echo'));
    expect((await failureOf(fx.call('echo'))).code).toBe('breaker_open');
    gate.status = undefined;
    await fx.ready();
    expect(textOf(await fx.call('echo'))).toBe('echo {}');
  });
});

describe('reconnecting', () => {
  test('tries three times at first, and finds a server that is back after half an hour', async () => {
    const { gate, clock, fx, pass } = await gated(503);
    await failureOf(fx.ready());
    await pass(4000, 2000);
    expect(fx.seen.statuses).toEqual(['connecting', 'backoff', 'connecting', 'backoff', 'connecting', 'failed']);
    for (const end = clock.now() + 30 * 60_000; clock.now() < end; ) await pass(300_000);
    gate.status = undefined;
    await pass(300_000);
    expect([fx.connection.status, fx.seen.offers.length]).toEqual(['ready', 1]);
  });

  test('comes back unasked from each of six drops', async () => {
    const { server, fx, pass } = await gated(undefined, { sse: true });
    for (let drop = 0; drop < 6; drop++) {
      await fx.call('echo');
      server.cutConnections();
      await until(() => fx.connection.status === 'backoff');
      await pass(1000);
      expect(fx.connection.status).toBe('ready');
    }
  });

  test('serves the first call after an HTTP server was restarted', async () => {
    const first = await httpServer();
    const fx = connectTo(first, { clock: fakeClock() });
    await fx.call('echo');
    await first.close();
    await until(async () => (await failureOf(fx.call('echo'))).code === 'connect_failed');
    await httpServer({ port: first.port });
    expect(textOf(await fx.call('echo'))).toBe('echo {}');
  });

  test('waits for a login without using up tries or tripping the breaker, and notices one by itself', async () => {
    const { gate, fx, pass } = await gated(401);
    for (let i = 0; i < 5; i++) expect((await failureOf(fx.call('echo'))).code).toBe('needs_login');
    expect(new Set(fx.seen.statuses)).toEqual(new Set(['connecting', 'needsLogin']));
    gate.status = undefined;
    await pass(15_000);
    expect(fx.connection.status).toBe('ready');

    gate.status = 401;
    expect([(await failureOf(fx.call('echo'))).code, fx.connection.status]).toEqual(['needs_login', 'needsLogin']);
    gate.status = undefined;
    expect(textOf(await fx.call('echo'))).toBe('echo {}');
  });
});

describe('keepalive', () => {
  test.each(['refuse', 'ignore'])(
    'lists tools instead, and restarts nothing, where ping is met with "%s"',
    async (ping) => {
      const { clock, server, fx } = await gated(undefined, { faults: { ping } }, { keepalive_interval: 30 });
      await fx.ready();
      await clock.advance(30_000);
      await until(() => server.events('ping')[0]);
      if (ping === 'ignore') await clock.advance(10_000);
      await until(() => fx.seen.offers.length === 2);
      await clock.advance(30_000);
      await until(() => fx.seen.offers.length === 3);
      expect([server.events('ping').length, fx.seen.statuses]).toEqual([1, ['connecting', 'ready']]);
    },
  );

  test('finds a change that was never announced', async () => {
    const { clock, fx } = await gated(undefined, { tools: ['grow'], capabilities: { tools: {} } });
    await fx.call('grow', { quietly: true });
    await clock.advance(180_000);
    expect((await until(() => fx.seen.offers[1])).tools).toHaveLength(2);
  });

  test('replaces a server that has frozen', async () => {
    const [clock, server] = [fakeClock(), stdioServer({ tools: ['freeze', 'echo'] })];
    const fx = connectTo(server, { clock });
    await fx.call('freeze');
    await clock.advance(180_000 + 10_000 + 60_000);
    expect(fx.connection.status).toBe('backoff');
    expect(textOf(await fx.call('echo'))).toBe('echo {}');
    expect(server.events('start').map(({ pid }) => isRunning(pid))).toEqual([false, true]);
  });
});

describe('recycling', () => {
  test('stops an idle server, and starts it for the next call', async () => {
    const [clock, server] = [fakeClock(), stdioServer()];
    const fx = connectTo(server, { clock, entry: { idle_timeout_seconds: 60 } });
    await fx.call('echo');
    await clock.advance(59_000);
    await fx.call('echo');
    await clock.advance(59_000);
    expect(fx.connection.status).toBe('ready');
    await clock.advance(1000);
    await until(() => !isRunning(server.events('start')[0].pid));
    expect([fx.connection.status, clock.pending()]).toEqual(['idle', 0]);
    expect(textOf(await fx.call('echo'))).toBe('echo {}');
  });

  test('lets a call finish before a server that is too old goes', async () => {
    const entry = { max_lifetime_seconds: 60, supports_parallel_tool_calls: true };
    const { clock, server, fx } = await gated(undefined, { tools: ['hold', 'release'] }, entry);
    const held = fx.call('hold');
    await until(() => server.events('tools/call')[0]);
    await clock.advance(90_000);
    await fx.call('release');
    expect([textOf(await held), fx.connection.status]).toEqual(['released', 'idle']);
  });
});

describe('taking turns', () => {
  test('sends calls one by one, in order, and never one that was given up while it waited', async () => {
    const server = await httpServer({ tools: ['slow', 'echo'] });
    const fx = connectTo(server);
    const order = [];
    const controller = new AbortController();
    const all = Promise.all([
      fx.call('slow').then(() => order.push('slow')),
      failureOf(fx.call('echo', { dropped: true }, { signal: controller.signal })),
      fx.call('echo').then(() => order.push('echo')),
    ]);
    controller.abort();
    await all;
    expect([order, server.events('tools/call').length]).toEqual([['slow', 'echo'], 2]);
  });

  test('finishes accepted calls on a draining close, and takes no more', async () => {
    const fx = connectTo(await httpServer({ tools: ['slow'] }));
    const accepted = [fx.call('slow'), fx.call('slow')];
    const closed = fx.connection.close({ drain: true });
    expect((await failureOf(fx.call('slow'))).code).toBe('closed');
    expect((await Promise.all(accepted)).map(textOf)).toEqual(['slept', 'slept']);
    await closed;
    expect((await failureOf(fx.ready())).code).toBe('closed');
  });
});
