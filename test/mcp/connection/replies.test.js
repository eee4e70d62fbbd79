import { describe, expect, onTestFinished, test } from 'vitest';
import { parseJsonExactly, stringifyJson } from '../../../src/lib/json.js';
import { verbatimServer } from '../../fixtures/servers/verbatim.mjs';
import { until } from '../../support/postern.js';
import { connectTo } from './connect.js';

const NUMBERS = '{"id":1234567890123456789,"more":[1.000000000000000001,1e400,3.10,-0]}';
const reply = (result) => `{"jsonrpc": "2.0", "id": @ID, "result": ${result}}`;

describe.each(['stdio', 'json', 'stream', 'sse'])('over %s', (kind) => {
  const open = async () => connectTo(await verbatimServer(kind, onTestFinished));

  test('numbers keep their digits both ways, in a large message too', async () => {
    const { call } = await open();
    for (const text of [NUMBERS, `{"pad":"${'x'.repeat(1_100_000)}","in":${NUMBERS}}`])
      expect(stringifyJson((await call('echo', parseJsonExactly(text))).structuredContent) === text).toBe(true);
    const result = await call('raw', { text: reply(`{"_meta":${NUMBERS}}`) });
    expect(stringifyJson(result._meta)).toBe(NUMBERS);
  });

  test("Python's bare NaN and infinities arrive as strings", async () => {
    const { call } = await open();
    const result = await call('raw', {
      text: reply('{"structuredContent": {"a": [NaN, Infinity, -Infinity, "NaN"]}}'),
    });
    expect(result.structuredContent).toEqual({ a: ['NaN', 'Infinity', '-Infinity', 'NaN'] });
  });

  test('a reply that cannot be read fails its call, and the next call works', async () => {
    const { call } = await open();
    for (const text of [
      reply('{"a": nan}'),
      reply('{"a": "two\nlines"}'),
      '{"result":{"a":undefined},"jsonrpc":"2.0","id":@ID}',
      '{"jsonrpc":"2.0","id":@ID,"res',
      '{"jsonrpc":"2.0","id":@ID}',
      "{'jsonrpc': '2.0', 'id': @ID, 'result': {}}",
      '{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"Parse error"}}',
    ]) {
      await expect(call('raw', { text }), text).rejects.toThrow(/not valid JSON|does not answer/);
      expect((await call('echo', { a: 1 })).structuredContent).toEqual({ a: 1 });
    }
  });
});

test("a server's log lines fail no call", async () => {
  const { call } = connectTo(await verbatimServer('stdio'));
  const logs = [
    '{"level":"info","id":1}',
    '{"jsonrpc":"2.0","id":1,"method":"tools/call",...',
    'sent {"id": 2, "result": ...',
  ];
  expect(await call('raw', { text: [...logs, reply('{"a":1}')].join('\n') })).toEqual({ a: 1 });
});

test("a server's request is answered under its 64-bit id", async () => {
  const { call } = connectTo(await verbatimServer('stdio'));
  await call('raw', { text: `{"jsonrpc":"2.0","id":1234567890123456789,"method":"ping"}\n${reply('{}')}` });
  const answer = await until(async () => (await call('raw', { text: reply('{"answer":@ANSWER}') })).answer);
  expect(stringifyJson([answer.id, answer.result])).toBe('[1234567890123456789,{}]');
});
