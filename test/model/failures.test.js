import { describe, expect, test } from 'vitest';
import { openKeyPool } from '../../src/credentials/keys.js';
import { systemClock } from '../../src/lib/clock.js';
import { openModel } from '../../src/model/index.js';
import { replyCalls, replyText } from '../../src/types/model.js';
import { API_KEY, startProvider } from '../fixtures/providers/index.js';
import { APIS, answered, ask, called, connect, modelOptions, PNG, READ, user } from './support.js';

const refusal = (status, message, fields) => ({ status, body: { error: { message, ...fields } } });
const waits = ({ events }) => events.filter(({ type }) => type === 'retry').map(({ waitMs }) => waitMs);
const OK = { text: 'ok' };

describe.each(APIS)('%s', (api) => {
  test('waits as long as the provider asks', async () => {
    const { model } = await connect(api, [
      { status: 429, headers: { 'retry-after': '200' } },
      { status: 503, headers: { 'retry-after': 'Tue, 01 Jan 2030 00:00:09 GMT' } },
      { status: 429, headers: { 'retry-after-ms': '250', 'retry-after': '1' } },
      refusal(429, 'You exceeded your current quota', { details: [{ retryDelay: '3.5s' }] }),
      OK,
    ]);
    expect(waits(await ask(model))).toEqual([200_000, 9_000, 250, 3_500]);
  });

  test('names a refused key without showing it', async () => {
    const { model, requests } = await connect(api, [refusal(401, `Incorrect key \x1b[2J${API_KEY}`)]);
    const error = await ask(model).catch((thrown) => thrown);
    expect(error).toMatchObject({ code: 'bad_key', message: expect.stringContaining('model.api_key') });
    expect(error.message).not.toMatch(new RegExp(`${API_KEY}|\x1b`));
    expect(requests).toHaveLength(1);
  });

  test('tries again after an error inside the stream', async () => {
    const error = { type: 'overloaded_error', code: 'server_error', message: 'Overloaded' };
    const event =
      api === 'gemini'
        ? { error: { code: 503, message: 'Overloaded', status: 'UNAVAILABLE' } }
        : { type: 'error', sequence_number: 0, error };
    const { model } = await connect(api, [{ body: `data: ${JSON.stringify(event)}\n\n` }, OK]);
    expect(waits(await ask(model))).toHaveLength(1);
  });

  test('says that an endpoint is down', async () => {
    const { model, close } = await connect(api, []);
    close();
    await expect(ask(model)).rejects.toMatchObject({
      code: 'unreachable',
      message: expect.stringContaining('127.0.0.1'),
    });
  });
});

test.each([
  ['context_overflow', 400, 'prompt is too long: 210000 tokens > 100000 maximum', 100_000],
  ['context_overflow', 400, "This model's maximum context length is 8192 tokens. However, you requested 9000", 8_192],
  [
    'context_overflow',
    400,
    'The input token count (99999) exceeds the maximum number of tokens allowed (65536).',
    65_536,
  ],
  ['context_overflow', 500, 'request (5000 tokens) exceeds the available context size (4096 tokens)', 4_096],
  [
    'context_overflow',
    400,
    'Prompt contains 66385 tokens, too large for model with 32768 maximum context length',
    32_768,
  ],
  ['context_overflow', 429, 'Request too large for gpt on tokens per min (TPM): Limit 30000, Requested 37313.', 30_000],
  ['context_overflow', 413, 'Too large'],
  ['quota', 403, 'Key limit exceeded (total limit).'],
  ['quota', 429, 'Rate limit exceeded: free-models-per-day'],
  ['request_refused', 403, 'The model requires moderation and your input was flagged'],
  ['request_refused', 404, 'No endpoints found that support tool use'],
  ['bad_key', 400, 'API key not valid. Please pass a valid API key.'],
  ['unknown_model', 404, 'model "nope" not found, try pulling it first'],
  ['unknown_model', 400, 'nope is not a valid model ID'],
  ['quota', 400, 'Your credit balance is too low'],
  ['quota', 402, 'Pay up'],
  ['request_refused', 400, 'No.'],
])('fails at once with %s on %i "%s"', async (code, status, message, contextTokens = 128_000) => {
  const { model, requests } = await connect('chat', [refusal(status, message)]);
  await expect(ask(model)).rejects.toMatchObject({ code, message: expect.stringContaining(message) });
  expect([requests.length, model.contextTokens]).toEqual([1, contextTokens]);
});

test('backs off, and gives up after a few tries', async () => {
  const { model, requests } = await connect('chat', () => ({ status: 502, body: '<h1>Bad Gateway</h1>' }));
  await expect(ask(model)).rejects.toThrow('(HTTP 502: Bad Gateway)');
  expect(requests).toHaveLength(5);
});

test.each(['0', '-1', 'Mon, 01 Jan 2001 00:00:00 GMT', 'soon'])('backs off despite Retry-After: %s', async (wait) => {
  const { model } = await connect('chat', [{ status: 429, headers: { 'retry-after': wait } }, OK]);
  expect(waits(await ask(model))[0]).toBeGreaterThanOrEqual(1_500);
});

describe('the reason that a reply ended', () => {
  const half = (finish) => ({ text: 'Half', calls: [{ name: 'read' }], finish });

  test.each([
    ['chat', 'insufficient_system_resource'],
    ['chat', 'aborted'],
    ['anthropic', 'schema_enforcement_failed'],
    ['gemini', 'OTHER'],
    ['gemini', 'MALFORMED_FUNCTION_CALL'],
    ['gemini', 'UNEXPECTED_TOOL_CALL'],
    ['gemini', 'TOO_MANY_TOOL_CALLS'],
  ])('%s: %s is a failure, and tried again', async (api, finish) => {
    const { model } = await connect(api, [half(finish), OK]);
    const reply = await ask(model);
    expect([waits(reply).length, replyText(reply.message)]).toEqual([1, 'ok']);
  });

  test.each([
    ['chat', 'model_length', 'length', 0],
    ['chat', 'eos', 'end', 1],
    ['anthropic', 'model_context_window_exceeded', 'length', 0],
    ['anthropic', 'tool_calls', 'end', 1],
    ['gemini', 'LANGUAGE', 'filtered', 0],
    ['gemini', 'IMAGE_PROHIBITED_CONTENT', 'filtered', 0],
  ])('%s: %s means %s', async (api, finish, stop, calls) => {
    const reply = await ask((await connect(api, [half(finish)])).model);
    expect([reply.stop, replyCalls(reply.message).length]).toEqual([stop, calls]);
  });
});

test('does not sit out a wait of an hour', async () => {
  const { model } = await connect('chat', [{ status: 429, headers: { 'retry-after': '3600' } }]);
  await expect(ask(model)).rejects.toMatchObject({ code: 'rate_limit', message: expect.stringContaining('in 3600 s') });
});

test('stops waiting when cancelled', async () => {
  const { model } = await connect('chat', [{ status: 429, headers: { 'retry-after': '250' } }]);
  const cancel = new AbortController();
  const events = model.stream({ system: '', messages: [user('Hi')], tools: [] }, cancel.signal);
  expect((await events.next()).value).toMatchObject({ type: 'retry' });
  const waiting = events.next();
  cancel.abort(new Error('Ctrl-C'));
  await expect(waiting).rejects.toThrow('Ctrl-C');
});

describe('keys', () => {
  async function withPool(script) {
    const provider = await startProvider('chat', script);
    const options = modelOptions({ model: { ...provider.config, api_key: undefined } });
    const envKeys = ['first', 'second', 'third'].map((name) => ({ name, value: `${name}-key-0123456789` }));
    const keys = (name) => openKeyPool({ ...options, provider: name, envKeys, clock: systemClock });
    const used = () => provider.requests.map(({ headers }) => /Bearer (\w+)/.exec(headers.authorization)?.[1]);
    return { model: await openModel({ ...options, keys }), used };
  }
  const SPENT = refusal(429, 'You exceeded your current quota', { code: 'insufficient_quota' });

  test('moves on to the next key at once, and stays with it', async () => {
    const { model, used } = await withPool([{ status: 429, headers: { 'retry-after': '200' } }, SPENT, OK, OK]);
    expect(waits(await ask(model))).toEqual([0, 0]);
    await ask(model);
    expect(used()).toEqual(['first', 'second', 'third', 'third']);
  });

  test('fails once every key is spent', async () => {
    const { model, used } = await withPool(() => SPENT);
    await expect(ask(model)).rejects.toMatchObject({ code: 'quota' });
    expect(used()).toEqual(['first', 'second', 'third']);
  });

  test('runs key_cmd again when its key has expired', async () => {
    const runs = [];
    const runCommand = async (argv) => `token-number-${runs.push(argv)}\n`;
    const section = { api_key: undefined, key_cmd: 'op read "op://My Vault/key"' };
    const { model, requests } = await connect('chat', [{ status: 401 }, OK], section, { runCommand });
    await ask(model);
    expect(runs[0]).toEqual(['op', 'read', 'op://My Vault/key']);
    expect(requests.map(({ headers }) => headers.authorization)).toEqual([
      'Bearer token-number-1',
      'Bearer token-number-2',
    ]);
  });
});

describe('a part of the prompt that the provider refuses', () => {
  const odd = { ...READ, name: 'odd', inputSchema: { properties: { id: { type: 'string', format: 'ulid' } } } };

  test.each([
    "Invalid schema for function 'odd': unknown format",
    'tools.1.custom.input_schema: JSON schema is invalid',
    '* GenerateContentRequest.tools[0].function_declarations[1].parameters: unknown format',
  ])('simplifies only the tool in "%s", from then on', async (message) => {
    const { model, requests } = await connect('chat', ({ tools }) =>
      tools[1].schema.properties.id.format ? refusal(400, message) : OK,
    );
    await ask(model, { tools: [READ, odd] });
    await ask(model, { tools: [READ, odd] });
    expect(requests).toHaveLength(3);
    expect(requests[2].tools).toEqual([
      requests[0].tools[0],
      {
        name: 'odd',
        description: expect.stringContaining('ulid'),
        schema: { type: 'object', properties: { id: { type: 'string' } } },
      },
    ]);
  });

  test('is sent again where leaving it out did not help', async () => {
    const unclear = refusal(400, 'Invalid parameters');
    const { model, requests } = await connect('chat', [unclear, unclear, OK]);
    await expect(ask(model)).rejects.toMatchObject({ code: 'request_refused' });
    await ask(model);
    expect(requests.map(({ tools }) => tools[0].schema.required)).toEqual([['path'], undefined, ['path']]);
  });

  test('swaps an image for a note where the model cannot see', async () => {
    const { model, requests } = await connect('chat', [
      refusal(404, 'No endpoints found that support image input'),
      OK,
    ]);
    const messages = [{ role: 'user', content: [{ type: 'image', data: PNG, mimeType: 'image/png' }] }];
    expect(replyText((await ask(model, { messages })).message)).toBe('ok');
    expect(requests[1].body.messages[1].content).toContain('Not attached: this model does not take it');
  });

  test('leaves out reasoning that no longer verifies', async () => {
    const first = { reasoning: 'Hmm.', calls: [{ name: 'read', id: 'c' }] };
    const { model, requests } = await connect('responses', [
      first,
      refusal(400, 'The encrypted content could not be verified'),
      OK,
    ]);
    const { message } = await ask(model);
    await ask(model, { messages: [user('Go'), message, answered('c', 'A')] });
    expect(requests.map(({ body }) => JSON.stringify(body).includes('signature-0'))).toEqual([false, true, false]);
  });

  test("leaves out Claude's thinking once the tools that it is bound to have changed", async () => {
    const complaint =
      'messages.1.content.0: Invalid `signature` in `thinking` block. The block is bound to a different conversation.';
    const first = { reasoning: 'Hmm.', calls: [{ name: 'read', id: 'c' }] };
    const { model, requests } = await connect('anthropic', ({ tools, body }, index) =>
      index === 0
        ? first
        : tools.length > 1 && JSON.stringify(body).includes('signature-0')
          ? refusal(400, complaint)
          : OK,
    );
    const messages = [user('Go'), (await ask(model)).message, answered('c', 'A')];
    for (let round = 0; round < 2; round++) await ask(model, { messages, tools: [READ, odd] });
    expect(requests.map(({ body }) => JSON.stringify(body).includes('signature-0'))).toEqual([
      false,
      true,
      false,
      false,
    ]);
  });

  test.each(['chat', 'anthropic'])('%s stops forcing a call, but never stops forbidding one', async (api) => {
    const { model, requests } = await connect(api, [refusal(400, 'tool_choice: type "any" is not supported'), OK, OK]);
    await ask(model, { toolChoice: 'required' });
    await ask(model, { toolChoice: 'none' });
    const choices = requests.map(
      ({ body }) => body.tool_choice?.type ?? body.tool_choice ?? (body.tools ? 'auto' : 'none'),
    );
    expect(choices).toEqual([api === 'chat' ? 'required' : 'any', 'auto', 'none']);
  });

  test('drops or renames optional fields', async () => {
    const { model, requests } = await connect('chat', [
      refusal(422, 'stream_options: Extra inputs are not permitted'),
      refusal(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
      OK,
    ]);
    await ask(model, { maxTokens: 50, tools: [] });
    expect(Object.keys(requests[2].body)).toEqual(['model', 'messages', 'stream', 'max_completion_tokens']);
  });
});

test('keeps the digits of a 64-bit id under a renamed argument, and in the history', async () => {
  const id = '1234567890123456789';
  const tool = { ...READ, inputSchema: { properties: { $id: { type: 'integer' } } } };
  const { model, requests } = await connect('anthropic', ({ tools: [{ schema }] }) => ({
    calls: [{ name: 'read', id: 'c', args: `{"${Object.keys(schema.properties)[0]}": ${id}}` }],
  }));
  const { message } = await ask(model, { tools: [tool] });
  expect(replyCalls(message)[0].arguments).toBe(`{"$id":${id}}`);
  await ask(model, { messages: [user('Go'), called('c', 'read', `{"id": ${id}}`), answered('c', 'A')] });
  expect(requests[1].sent).toContain(id);
});
