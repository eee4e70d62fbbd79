import { expect, test } from 'vitest';
import { startProvider } from '../fixtures/providers/index.js';
import { stdioServer } from '../fixtures/servers/index.js';
import { calling, done, scriptedUser } from '../support/chat.js';
import { newUser } from '../support/postern.js';

const WIPE = { name: 'wipeRecords', description: 'Erases every record.', annotations: { destructiveHint: true } };
const names = (request) => request.tools.map(({ name }) => name);

test('600 tools cost under 2 KB, and each is found, described and called through the toolbox as itself', async () => {
  const server = stdioServer({ tools: [WIPE, 'grow', 'secret_one'], generate: 600 });
  const script = [
    calling('tool_search', { query: 'delete records' }),
    calling('tool_describe', { name: 'mcp__fx__gen599' }),
    calling('tool_call', { name: 'mcp__fx__gen599', arguments: { text: 'hi' } }),
    calling('tool_call', { name: 'mcp__fx__wipeRecords' }),
    calling('tool_call', { name: 'mcp__fx__grow', arguments: { tool: 'latecomer' } }),
    calling('tool_search', { query: 'latecomer secret' }),
    done,
  ];
  const tools = { exclude: 'secret_*', allow: ['grow'] };
  const user = await scriptedUser(script, { mcp_servers: { fx: { ...server.entry, tools } } });
  await user.ask('-t', 'fx');
  const [first] = user.model.requests;
  expect(names(first)).toEqual(['tool_search', 'tool_describe', 'tool_call', 'read_result']);
  expect(JSON.stringify(first.body.tools).length).toBeLessThan(2000);

  const [found, described, called, denied, , later] = user.model.requests.at(-1).results;
  expect(JSON.parse(found).tools[0]).toEqual({
    name: 'mcp__fx__wipeRecords',
    server: 'fx',
    tool: 'wipeRecords',
    description: WIPE.description,
  });
  expect(JSON.parse(described).parameters.type).toBe('object');
  expect(called).toContain('gen599 {"text":"hi"}');
  expect(denied).toContain('Denied');
  expect(JSON.parse(later).tools.map(({ tool }) => tool)).toEqual(['latecomer']);
  expect((await user.json('audit', '--session', 'latest')).slice(2, 4)).toMatchObject([
    { server: 'fx', tool: 'gen599', outcome: 'ok' },
    { server: 'fx', tool: 'wipeRecords', outcome: 'denied' },
  ]);
  expect(await user.json('tools', 'search', 'delete', 'records')).toEqual(JSON.parse(found));
  expect(server.events('start')).toHaveLength(1);
});

test.each([
  ['responses', 128],
  ['gemini', 512],
])('with search off, the tools past the cap of %s are named as left out', async (wire, cap) => {
  const model = await startProvider(wire, [done]);
  const mcp_servers = { fx: stdioServer({ tools: [], generate: cap + 1 }).entry };
  const user = newUser({ model: model.config, mcp_servers, tools: { tool_search: { enabled: 'off' } } });
  const { code, stderr } = await user.run(['chat', '-q', 'go', '-t', 'fx']);
  expect([code, model.requests[0].tools.length]).toEqual([0, cap]);
  expect(stderr).toContain(`takes ${cap} tools at most, so 2 from mcp-fx are left out`);
});
