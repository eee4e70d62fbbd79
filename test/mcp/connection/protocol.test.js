import { pathToFileURL } from 'node:url';
import { describe, expect, test } from 'vitest';
import { RpcError } from '../../../src/mcp/connection/errors.js';
import { httpServer, stdioServer } from '../../fixtures/servers/index.js';
import { fakeClock } from '../../support/clock.js';
import { failureOf } from '../../support/failure.js';
import { until } from '../../support/postern.js';
import { connectTo, namesOf, textOf } from './connect.js';

const WAYS = [
  ['stdio', 'legacy', stdioServer],
  ['stdio', 'stateless', stdioServer],
  ['http', 'legacy', httpServer],
  ['http', 'stateless', httpServer],
  ['sse', 'legacy', (options) => httpServer({ ...options, sse: true })],
];

describe.each(WAYS)('over %s, with a %s server', (transport, era, start) => {
  const serve = (options) => start({ era, ...options });

  test('lists, calls, and passes on progress, logs, instructions and roots', async () => {
    const server = await serve({ tools: ['echo', 'progress', 'log', 'roots'], instructions: 'Be kind.' });
    const fx = connectTo(server);
    expect(await fx.ready()).toMatchObject({
      transport,
      protocolVersion: era === 'legacy' ? '2025-11-25' : '2026-07-28',
      serverInfo: { name: 'fixture', version: '1.0.0' },
      instructions: 'Be kind.',
      remembered: { era, transport },
    });
    expect(await fx.call('echo', { text: 'é😀' })).toEqual({
      content: [{ type: 'text', text: 'echo {"text":"é😀"}' }],
    });

    const updates = [];
    await fx.call('progress', {}, { onProgress: (update) => updates.push(update) });
    expect(updates).toEqual([1, 2].map((progress) => ({ progress, total: 2, message: `step ${progress}` })));
    await fx.call('log', { text: 'password hunter2-hunter2 refused' });
    expect(fx.serverLog()).toMatch(/\[warning db\] password \S+ refused/);
    expect(fx.serverLog()).not.toContain('hunter2');
    expect(JSON.parse(textOf(await fx.call('roots'))).roots[0].uri).toBe(pathToFileURL(fx.workspace).href);
    expect(await failureOf(fx.call('nothing'))).toMatchObject({ code: 'server_error', rpcCode: -32602 });
    expect(server.events('start')).toHaveLength(transport === 'stdio' ? 1 : 0);
  });

  test('sees changed tools and prompts', async () => {
    const server = await serve({ tools: ['grow', 'replace'], prompts: [{ name: 'old' }] });
    const fx = connectTo(server);
    await fx.ready();
    if (transport === 'http' && era === 'legacy')
      await until(() => server.requests.some(({ method }) => method === 'GET'));
    await fx.call('grow');
    await fx.call('replace', { prompts: [{ name: 'new' }] });
    await until(() => fx.seen.offers.at(-1).prompts[0].name === 'new');
    expect(namesOf(await fx.ready())).toEqual(['grow', 'replace', 'late']);
  });

  test('cancels only the call that timed out or was given up', async () => {
    const clock = fakeClock();
    const server = await serve({ tools: ['echo', 'hang'] });
    const fx = connectTo(server, { clock, entry: { timeout: 60 } });
    const timedOut = failureOf(fx.call('hang'));
    await until(() => server.events('tools/call').length === 1);
    await clock.advance(60_000);
    expect(await timedOut).toMatchObject({ code: 'timeout', message: expect.stringContaining('after 60 s') });

    const controller = new AbortController();
    const givenUp = failureOf(fx.call('hang', {}, { signal: controller.signal }));
    await until(() => server.events('tools/call').length === 2);
    controller.abort(new Error('enough'));
    expect((await givenUp).message).toBe('enough');

    const cancelled = () =>
      transport === 'http' && era === 'stateless'
        ? server.events('hung up').map(({ id }) => id)
        : server.events('notifications/cancelled').map(({ params }) => params.requestId);
    await until(() => cancelled().length === 2);
    expect(cancelled()).toEqual(server.events('tools/call').map(({ id }) => id));
    expect(textOf(await fx.call('echo'))).toBe('echo {}');
    expect(fx.seen.statuses).toEqual(['connecting', 'ready']);
  });

  test('waits while the caller thinks about a form, and fills in its defaults', async () => {
    const clock = fakeClock();
    const onElicitation = async (_params, caller) => {
      await clock.advance(120_000);
      return { action: 'accept', content: { name: caller } };
    };
    const fx = connectTo(await serve({ tools: ['elicit'] }), {
      clock,
      onElicitation,
      entry: { timeout: 60, max_timeout: 60 },
    });
    expect(JSON.parse(textOf(await fx.call('elicit')))).toEqual({
      action: 'accept',
      content: { name: 'ada', colour: 'blue' },
    });
  });

  test('puts a question to its own caller, or to nobody where two could be meant', async () => {
    const server = await serve({ tools: ['hang', 'sample'] });
    const onSampling = async (_params, caller) => ({ asked: caller ?? 'nobody' });
    const fx = connectTo(server, { onSampling, entry: { supports_parallel_tool_calls: true } });
    const askedFor = async (caller) => JSON.parse(textOf(await fx.call('sample', {}, { caller }))).asked;
    fx.call('hang', {}, { caller: 'ada' }).catch(() => {});
    expect(await askedFor('ada')).toBe('ada');
    expect(await askedFor('bob')).toBe(era === 'stateless' || transport === 'http' ? 'bob' : 'nobody');
  });

  test('fails only the call whose reply is over 64 MiB', async () => {
    const fx = connectTo(await serve({ tools: ['echo', 'big'], idLast: era === 'legacy', json: era === 'stateless' }));
    expect(await failureOf(fx.call('big', { bytes: 64 * 1024 * 1024 + 1 }))).toMatchObject({ code: 'too_large' });
    expect(textOf(await fx.call('big', { bytes: 2_000_000 }))).toHaveLength(2_000_000);
    expect(fx.seen.statuses).toEqual(['connecting', 'ready']);
  });

  test('leaves no timer behind when closed in the middle of a call', async () => {
    const clock = fakeClock();
    const server = await serve({ tools: ['hang'] });
    const fx = connectTo(server, { clock, entry: { max_lifetime_seconds: 100 } });
    const [running, queued] = [failureOf(fx.call('hang')), failureOf(fx.call('hang'))];
    await until(() => server.events('tools/call').length === 1);
    await fx.connection.close();
    expect([(await running).code, (await queued).code]).toEqual(['outcome_unknown', 'closed']);
    expect(clock.pending()).toBe(0);
  });
});

describe('questions', () => {
  test('declares no ability that has no handler, and refuses its requests', async () => {
    const server = await httpServer({ tools: ['sample'] });
    const fx = connectTo(server);
    expect(JSON.parse(textOf(await fx.call('sample'))).error.code).toBe(-32601);
    expect(server.events('initialize')[0].params.capabilities).toEqual({ roots: {} });
  });

  test("answers with the handler's own error", async () => {
    const onSampling = async () => Promise.reject(new RpcError(-1, 'Rate limit reached'));
    const fx = connectTo(await httpServer({ tools: ['sample'] }), { onSampling });
    expect(JSON.parse(textOf(await fx.call('sample')))).toEqual({ error: { code: -1, message: 'Rate limit reached' } });
  });

  test('ends the call of a stateless server, which cannot be told of a refusal', async () => {
    const onSampling = async () => Promise.reject(new RpcError(-1, 'Rate limit reached'));
    const fx = connectTo(await httpServer({ era: 'stateless', tools: ['sample'] }), { onSampling });
    expect((await failureOf(fx.call('sample'))).message).toMatch(/^fx: .* was refused: Rate limit reached$/);
  });

  test.each(['legacy', 'stateless'])('withdraws the question of a %s server when its call is given up', async (era) => {
    const controller = new AbortController();
    let question;
    const onElicitation = (_params, _caller, signal) => {
      question = signal;
      controller.abort(new Error('enough'));
      return new Promise(() => {});
    };
    const fx = connectTo(await httpServer({ era, tools: ['elicit'] }), { onElicitation });
    expect((await failureOf(fx.call('elicit', {}, { signal: controller.signal }))).message).toBe('enough');
    expect(question.aborted).toBe(true);
  });

  test('shows the address that a call needs opened first', async () => {
    const elicitation = { mode: 'url', url: 'https://example.com/connect', message: 'Connect', elicitationId: '1' };
    const error = { code: -32042, message: 'Not connected', data: { elicitations: [elicitation] } };
    const asked = [];
    const onElicitation = async (params) => asked.push(params) && { action: 'accept' };
    const fx = connectTo(await httpServer({ tools: [{ name: 'mail', error }] }), { onElicitation });
    expect((await failureOf(fx.call('mail'))).message).toContain('Call again once they have finished');
    expect(asked).toEqual([elicitation]);
  });

  test('gives up on a server that asks without end', async () => {
    const result = { resultType: 'input_required', inputRequests: { q: { method: 'roots/list' } } };
    const fx = connectTo(await httpServer({ era: 'stateless', json: true, tools: [{ name: 'nag', result }] }));
    expect((await failureOf(fx.call('nag'))).message).toContain('asked for input 100 times');
  });
});

describe('tasks', () => {
  const start = async (options) => {
    const server = await httpServer({ era: 'stateless', tools: ['task'] });
    return { server, fx: connectTo(server, options) };
  };

  test('follows a task to its result, answering its question once', async () => {
    const { server, fx } = await start({ onElicitation: async () => ({ action: 'decline' }) });
    const messages = [];
    const result = await fx.call('task', { asks: true }, { onProgress: ({ message }) => messages.push(message) });
    expect(JSON.parse(textOf(result))).toEqual({ action: 'decline' });
    expect(messages).toEqual(['poll 1', 'poll 2']);
    expect(server.events('tasks/update')).toHaveLength(1);
  });

  test('reports a task that failed', async () => {
    const { fx } = await start();
    expect((await failureOf(fx.call('task', { fails: true }))).message).toBe('fx: the task failed: the job broke');
  });

  test('cancels the task of a call that is given up', async () => {
    const { server, fx } = await start();
    const controller = new AbortController();
    await failureOf(
      fx.call('task', { forever: true }, { signal: controller.signal, onProgress: () => controller.abort() }),
    );
    expect((await until(() => server.events('tasks/cancel')[0])).params.taskId).toBe('t0');
  });
});
