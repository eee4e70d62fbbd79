import { expect, test } from 'vitest';
import { terminalOwner } from '../../src/apps/cli/chat/owner.js';
import { listToolsets, switchTools } from '../../src/servers/toolsets.js';
import { hostWith } from './host.js';

test('a toolset is off until it is switched on or named', async () => {
  const { host, offered, call } = await hostWith({ tools: {} });
  const turn = (on) => switchTools(host, [{ name: 'vision', on }], new AbortController().signal);
  expect(offered()).not.toContain('vision_analyze');
  expect((await call('vision_analyze', { image_url: 'a', question: 'b' })).text).toContain('Unknown tool');
  expect(offered({ ...host.owner(['vision']), parent: host.owner() })).not.toContain('vision_analyze');
  await turn(true);
  expect(offered()).toContain('vision_analyze');
  await turn(false);
  expect(offered()).not.toContain('vision_analyze');
  expect(offered(host.owner(['vision']))).toContain('vision_analyze');
});

test("a tool without its service is not offered and says what it needs, also under Hermes' settings", async () => {
  const hermes = {
    web: { backend: 'firecrawl' },
    tts: { provider: 'edge' },
    browser: { path: '/missing', backend: 'x' },
  };
  const { host, offered, notices } = await hostWith(hermes);
  const needs = listToolsets(host).flatMap(({ tools }) => tools.filter((tool) => tool.needs));
  expect(Object.fromEntries(needs.map((tool) => [tool.name, tool.needs]))).toMatchObject({
    web_search: 'Set web.search_backend to searxng, brave or tavily, not firecrawl.',
    browser_click: 'Correct browser.path: /missing is not a program.',
    image_generate: 'Set OPENAI_API_KEY in .env, or image_gen.openai.base_url.',
    text_to_speech: 'Set tts.provider to openai or system, not edge.',
  });
  expect(offered().filter((name) => needs.some((tool) => tool.name === name))).toEqual([]);
  expect(notices).toEqual([]);
});

test('the web tools take under 600 bytes of a request', async () => {
  const { host } = await hostWith({}, { SEARXNG_URL: 'http://127.0.0.1:9' });
  const sent = host.toolbox
    .list(host.owner())
    .filter(({ toolset }) => toolset === 'web')
    .map(({ name, description, inputSchema }) => ({
      type: 'function',
      function: { name, description, parameters: inputSchema },
    }));
  expect(sent).toHaveLength(2);
  expect(JSON.stringify(sent).length).toBeLessThan(600);
});

test.each([
  [{ platform_toolsets: { cli: ['file', 'vision', 'spotify'] }, toolsets: ['all'] }, ['read_file', 'vision_analyze']],
  [{ toolsets: ['web'], tools: { enabled: ['vision'] } }, ['web_extract', 'vision_analyze']],
  [{ toolsets: ['hermes-cli'] }, ['terminal', 'read_file', 'web_extract']],
  [{ toolsets: ['hermes-cli', 'vision'] }, ['terminal', 'read_file', 'web_extract', 'vision_analyze']],
  [{ platform_toolsets: { cli: [] } }, []],
])('%j limits the terminal chat', async (config, expected) => {
  const { host, offered } = await hostWith({ tools: {}, ...config });
  const names = offered(terminalOwner(host, undefined));
  expect(['terminal', 'read_file', 'web_extract', 'vision_analyze'].filter((name) => names.includes(name))).toEqual(
    expected,
  );
});
