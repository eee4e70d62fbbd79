import { describe, expect, test } from 'vitest';
import { chooseProvider } from '../../src/model/choose.js';
import { modelsAtHand } from '../../src/model/detect.js';
import { resolveEndpoint } from '../../src/model/endpoint.js';
import { openModel } from '../../src/model/index.js';
import { ollamaUrl } from '../../src/model/providers.js';
import { ask, deltas, modelOptions, serve } from './support.js';

/** Where a request would go, and with which key. Nothing is sent. */
async function target(config, env = {}, overrides = {}) {
  const options = modelOptions(config, { env, ...overrides });
  const { api, baseUrl, name, keys } = await resolveEndpoint(await chooseProvider(options), options);
  return [api, baseUrl.href, name, await keys.current()].join(' ').trim();
}

const KEYS = { ANTHROPIC_API_KEY: 'a', OPENAI_API_KEY: 'o', GEMINI_API_KEY: 'g', OPENROUTER_API_KEY: 'r' };
const CUSTOM = { provider: 'custom', base_url: 'http://box.test/v1', default: 'm' };
const ROUTER = 'https://openrouter.ai/api/v1';

test.each([
  ['the only key', {}, { GEMINI_API_KEY: 'g' }, /^gemini https:..generativelanguage.* g$/],
  ["the maker of the model's name", { model: 'gpt-5.5' }, KEYS, 'responses https://api.openai.com/v1 gpt-5.5 o'],
  ["Hermes' template", { model: { provider: 'auto', base_url: ROUTER, default: 'a/b' } }, KEYS, `chat ${ROUTER} a/b r`],
  [
    "Hermes' template with another provider",
    { model: { provider: 'anthropic', base_url: ROUTER, default: 'anthropic/claude-opus-4.6' } },
    KEYS,
    'anthropic https://api.anthropic.com/v1 claude-opus-4-6 a',
  ],
  ["a custom endpoint, without anyone else's key", { model: CUSTOM }, KEYS, /^chat http:..box.test.v1 m$/],
  ['a pasted path', { model: { ...CUSTOM, base_url: 'http://box.test/v1/chat/completions/?v=1' } }, {}, '/v1?v=1 m'],
  [
    'OPENAI_BASE_URL',
    { model: 'm' },
    { OPENAI_API_KEY: 'o', OPENAI_BASE_URL: 'http://box.test/v1' },
    'chat http://box.test/v1 m o',
  ],
  ['a second variable, once chosen', { model: { provider: 'google' } }, { GOOGLE_API_KEY: 'x' }, / x$/],
  [
    'a named provider',
    {
      model: { provider: 'work' },
      providers: {
        work: { api: 'http://box.test', key_env: 'W', transport: 'anthropic_messages', default_model: 'm' },
      },
    },
    { ...KEYS, W: 'w' },
    'anthropic http://box.test/v1 m w',
  ],
  [
    'an entry of custom_providers',
    {
      model: { provider: 'custom:my-box', default: 'm' },
      custom_providers: [{ name: 'My Box', base_url: 'http://box.test/v1', api_key: 'k' }],
    },
    KEYS,
    'chat http://box.test/v1 m k',
  ],
])('goes by %s', async (_name, config, env, expected) => {
  expect(await target(config, env)).toMatch(expected);
});

test("a provider picked for one run gets neither the configured one's key nor its address", async () => {
  const config = { model: { ...CUSTOM, api_key: 'private' } };
  const expected = 'responses https://api.openai.com/v1 gpt-5.5 o';
  expect(await target(config, KEYS, { choice: { provider: 'openai', name: 'gpt-5.5' } })).toBe(expected);
  expect(await target(config, KEYS, { choice: { name: 'openai:gpt-5.5' } })).toBe(expected);
  expect(await target(config, KEYS, { choice: { name: 'qwen3:4b' } })).toBe('chat http://box.test/v1 qwen3:4b private');
});

test.each([
  [{ model: { base_url: ROUTER, api_key: 'k', default: 'a/b' } }],
  [{ model: { api_key: 'k', default: 'claude-x' } }],
  [{ model: { provider: 'custom:box', default: 'm' }, providers: { box: { api: 'http://box.test', api_key: 'k' } } }],
])('finds the same model again by its provider and name: %j', async (config) => {
  const { provider, name } = await openModel(modelOptions(config));
  const again = await target(config, KEYS, { choice: { provider, name } });
  expect([again, again.endsWith(' k')]).toEqual([await target(config, KEYS), true]);
});

test('prefers the provider that the owner last added a key for', async () => {
  expect(await target({}, KEYS, { savedProviders: async () => ['nous', 'openrouter'] })).toContain(ROUTER);
});

test.each([
  [
    {},
    { CLAUDE_CODE_OAUTH_TOKEN: 'c', ANTHROPIC_AUTH_TOKEN: 't', GOOGLE_API_KEY: 'x', OPENAI_API_KEY: ' ' },
    'No model is set up',
  ],
  [{ provider: 'anthropic' }, { CLAUDE_CODE_OAUTH_TOKEN: 'c', OPENAI_API_KEY: 'o' }, 'Set ANTHROPIC_API_KEY'],
  [{ provider: 'antropic' }, KEYS, 'Did you mean anthropic?'],
  [{ api_key: 'k' }, KEYS, 'Set model.provider'],
  [{ provider: 'custom' }, KEYS, 'Set model.base_url'],
  [{ ...CUSTOM, base_url: 'localhost:8080' }, {}, 'must start with http://'],
  [{ ...CUSTOM, default: undefined }, {}, 'set model.default'],
  [{ ...CUSTOM, key_env: 'BOX_KEY' }, {}, 'Set BOX_KEY'],
])('with %j says what to set', async (model, env, advice) => {
  await expect(target({ model }, env)).rejects.toMatchObject({
    code: 'no_model',
    message: expect.stringContaining(advice),
  });
});

describe('Ollama', () => {
  const startOllama = () =>
    serve(async (request, response) => {
      const sizes = { small: 1, huge: 9, large: 5, cloud: 7 };
      const { model } = JSON.parse(Buffer.concat(await request.toArray()).toString() || '{}');
      const models = Object.entries(sizes).map(([name, size]) => ({
        name,
        size,
        remote_host: name === 'cloud' ? 'https://ollama.com' : undefined,
      }));
      response.end(JSON.stringify(model ? { capabilities: model === 'huge' ? [] : ['tools'] } : { models }));
    });

  test('is at hand with its largest model that calls tools, between keys and the embedded model', async () => {
    const env = { OLLAMA_HOST: await startOllama(), OPENAI_API_KEY: 'o', GOOGLE_API_KEY: 'x' };
    expect(await modelsAtHand(modelOptions({}, { env }))).toMatchObject([
      { provider: 'openai', why: 'OPENAI_API_KEY is set' },
      { provider: 'ollama', name: 'large', baseUrl: `${env.OLLAMA_HOST}/v1` },
      { provider: 'local' },
    ]);
    expect(await target({}, { OLLAMA_HOST: env.OLLAMA_HOST })).toBe(`chat ${env.OLLAMA_HOST}/v1 large`);
  });

  test.each([
    [{}, 4_096],
    [{ context_length: 9_000 }, 9_000],
  ])('with %j has a context of %i once the model is loaded', async (section, tokens) => {
    const loaded = [{ name: 'other:latest', context_length: 512 }];
    const OLLAMA_HOST = await serve((request, response) => {
      if (request.url === '/api/ps') return response.end(JSON.stringify({ models: loaded }));
      loaded.push({ name: 'small:latest', context_length: 4_096 });
      response.end(deltas({ content: 'Hi' }).body);
    });
    const config = { model: { provider: 'ollama', default: 'small', ...section } };
    const model = await openModel(modelOptions(config, { env: { OLLAMA_HOST } }));
    await ask(model);
    expect(model.contextTokens).toBe(tokens);
  });

  test('is left out where something else answers', async () => {
    const env = { OLLAMA_HOST: await serve((_request, response) => response.end('<html>')) };
    expect(await modelsAtHand(modelOptions({}, { env }))).toMatchObject([{ provider: 'local' }]);
  });

  test.each([
    ['0.0.0.0', 'http://127.0.0.1:11434/v1'],
    ['', 'http://127.0.0.1:11434/v1'],
    ['::', 'http://[::1]:11434/v1'],
    ['[::]:8000', 'http://[::1]:8000/v1'],
    ['"box.test/llm"', 'http://box.test:11434/llm/v1'],
    ['http://0.0.0.0:8000/v1/', 'http://127.0.0.1:8000/v1'],
    [':8000', 'http://127.0.0.1:8000/v1'],
    ['https://box.test/', 'https://box.test/v1'],
  ])('reads OLLAMA_HOST=%s', (OLLAMA_HOST, expected) => {
    expect(ollamaUrl({ OLLAMA_HOST })).toBe(expected);
  });
});
