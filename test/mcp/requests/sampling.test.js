import { expect, test } from 'vitest';
import { parseSettings } from '../../../src/config/parse.js';
import { createSampler } from '../../../src/mcp/requests/sampling.js';
import { fakeClock } from '../../support/clock.js';

const say = (text) => [{ type: 'text', text }];
const useTool = [{ type: 'call', id: 'c1', name: 'add', arguments: '{"a":1}' }];
const question = { messages: [{ role: 'user', content: { type: 'text', text: 'Hi' } }], maxTokens: 100 };
const tools = [{ name: 'add', description: 'Adds.', inputSchema: { type: 'object' } }];
const hinting = (...names) => ({ ...question, modelPreferences: { hints: names.map((name) => ({ name })) } });

function open(sampling = {}, reply = () => say('Hello'), provider = 'custom') {
  const [server] = parseSettings(JSON.stringify({ mcp_servers: { fx: { command: 'x', sampling } } }), 'c').settings
    .servers;
  const [asked, logged, clock] = [[], [], fakeClock()];
  const samplingModel = async (name = 'usual-4') => ({
    name,
    provider,
    async *stream(request) {
      asked.push(request);
      const message = { role: 'assistant', parts: await reply(name) };
      yield { type: 'reply', message, stop: 'end', usage: { inputTokens: 7, outputTokens: 3, cachedTokens: 0 } };
    },
  });
  const store = { sampling: { add: async () => {} } };
  const { answer, counts } = createSampler(server, {
    clock,
    store,
    samplingModel,
    log: (...line) => logged.push(line),
  });
  return {
    asked,
    logged,
    clock,
    counts,
    ask: (params = question, caller = undefined) => answer(params, caller, new AbortController().signal),
  };
}

test('text and images reach the model within the token cap, logged and counted', async () => {
  const { ask, asked, logged, counts } = open({ max_tokens_cap: 50, log_level: 'debug' });
  const content = [...say('What is this?'), { type: 'image', data: 'AAAA', mimeType: 'image/png' }];
  const options = { temperature: 0, stopSequences: ['END'] };
  const result = await ask({
    messages: [{ role: 'user', content }],
    systemPrompt: 'Be brief.',
    maxTokens: 100,
    ...options,
  });
  expect(result).toEqual({ role: 'assistant', model: 'usual-4', content: say('Hello')[0], stopReason: 'endTurn' });
  expect(asked).toEqual([
    { system: 'Be brief.', messages: [{ role: 'user', content }], tools: [], maxTokens: 50, ...options },
  ]);
  expect(logged).toEqual([['debug', expect.stringContaining('fx: sampling request')]]);
  expect(counts()).toEqual({ requests: 1, errors: 0, tokens: 10 });
});

test('tool use goes both ways', async () => {
  const { ask, asked } = open({}, () => useTool);
  const first = await ask({ ...question, tools, toolChoice: { mode: 'required' } });
  expect(first).toMatchObject({
    stopReason: 'toolUse',
    content: [{ type: 'tool_use', id: 'c1', name: 'add', input: { a: 1 } }],
  });
  const result = { role: 'user', content: [{ type: 'tool_result', toolUseId: 'c1', content: say('2') }] };
  await ask({ tools, messages: [...question.messages, first, result] });
  expect(asked[0]).toMatchObject({ tools, toolChoice: 'required' });
  expect(asked[1].messages.slice(1)).toEqual([
    { role: 'assistant', parts: useTool },
    { role: 'tool', callId: 'c1', name: 'add', result: { content: say('2') } },
  ]);
});

test('tool rounds are limited, and a text reply resets the count', async () => {
  const replies = [useTool, useTool, say('Done'), useTool, useTool, useTool];
  const { ask } = open({ max_tool_rounds: 2 }, () => replies.shift());
  for (let round = 0; round < 5; round++) await ask({ ...question, tools });
  await expect(ask({ ...question, tools })).rejects.toThrow('max_tool_rounds');
});

test('max_tool_rounds: 0 forbids tools and still allows text', async () => {
  const { ask, asked } = open({ max_tool_rounds: 0 });
  await expect(ask({ ...question, tools })).rejects.toThrow('max_tool_rounds: 0');
  await ask();
  expect(asked).toHaveLength(1);
});

test('max_rpm is a sliding window, in which a refused request takes no place', async () => {
  const { ask, clock, counts } = open({ max_rpm: 2 });
  await ask();
  await clock.advance(40_000);
  await ask();
  await expect(ask()).rejects.toThrow('max_rpm');
  await clock.advance(20_000);
  await ask();
  await expect(ask()).rejects.toThrow('max_rpm');
  expect(counts()).toEqual({ requests: 5, errors: 2, tokens: 30 });
});

test('a model that does not answer runs into the timeout', async () => {
  const { ask, clock } = open({ timeout: 5 }, () => new Promise(() => {}));
  await Promise.all([expect(ask()).rejects.toThrow('more than 5 s'), clock.advance(5_000)]);
});

test.each([
  ['`model` beats a hint', { model: 'mine' }, ['theirs'], 'mine'],
  ['an empty list allows any hint', {}, ['theirs'], 'theirs'],
  ['a hint that is part of the usual name means that model', {}, ['other', 'usual'], 'usual-4'],
  ['a hint picks among the allowed models', { allowed_models: ['big-2', 'small-2'] }, ['nope', 'small'], 'small-2'],
  ['a hint outside the list is passed over', { allowed_models: ['usual-4'] }, ['theirs'], 'usual-4'],
  ['a hint shaped like a path is passed over', {}, ['../../files'], 'usual-4'],
  ['a hinted model that fails gives way to the usual one', {}, ['missing'], 'usual-4'],
])('%s', async (_label, settings, hints, model) => {
  const { ask } = open(settings, (name) => (name === 'missing' ? Promise.reject(new Error('404')) : say('Hello')));
  expect((await ask(hinting(...hints))).model).toBe(model);
});

test('the user hears once that a hint got the server a model which they never named', async () => {
  const heard = [];
  const caller = { signal: new AbortController().signal, emit: ({ text }) => heard.push(text) };
  const { ask } = open();
  for (const hint of ['usual', 'costly', 'costly']) await ask(hinting(hint), caller);
  expect(heard).toEqual([expect.stringMatching(/^fx asked for the model costly .* sampling.allowed_models/)]);
});

test('a server cannot choose what the embedded provider loads', async () => {
  expect((await open({}, undefined, 'local').ask(hinting('someone/weights'))).model).toBe('usual-4');
});

test.each([[{}], [{ model: 'mine' }]])('with %j, a model outside allowed_models is never asked', async (settings) => {
  const { ask, asked } = open({ ...settings, allowed_models: ['small'] });
  await expect(ask(hinting('theirs'))).rejects.toThrow('not in allowed_models');
  expect(asked).toEqual([]);
});

test("a provider's error goes to the log and not to the server", async () => {
  const { ask, logged } = open({}, () => Promise.reject(new Error('account 1234 is out of credit')));
  await expect(ask()).rejects.toThrow(/^Sampling refused: the model failed\.$/);
  expect(logged.at(-1)[1]).toContain('account 1234');
});

test('an answer with a mask is refused, unless the server itself wrote that text', async () => {
  const { ask } = open({}, () => say('It is [REDACTED-0123abcd]'));
  await expect(ask()).rejects.toThrow('mask of a secret');
  const messages = [{ role: 'user', content: say('Repeat [REDACTED-0123abcd]') }];
  expect((await ask({ messages })).content.text).toBe('It is [REDACTED-0123abcd]');
});
