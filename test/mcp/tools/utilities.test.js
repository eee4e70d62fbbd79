import { expect, test } from 'vitest';
import { signal, stageServer, startRun, text, tool } from '../stage.js';

const image = { type: 'image', data: 'AAAA', mimeType: 'image/png' };
const everything = { tools: {}, resources: {}, prompts: {} };
const greet = { name: 'greet', description: 'Greets.', arguments: [{ name: 'who', required: true }] };
const listsGreet = { 'prompts/list': () => ({ prompts: [greet, null, { name: 7 }] }) };

test('a server with only prompts connects, is never asked for tools, and gets the two prompt tools', async () => {
  const fx = await stageServer({ capabilities: { prompts: {} }, on: listsGreet });
  const { servers, offered, call } = await startRun({ fx: fx.entry() });
  expect([offered(), fx.count('tools/list')]).toEqual([['list_prompts', 'get_prompt'], 0]);
  expect(servers.tools().map(({ hints }) => hints)).toEqual([{ readOnlyHint: true }, { readOnlyHint: true }]);
  expect(servers.prompts()).toEqual([{ server: 'fx', ...greet }]);
  expect(await call('mcp__fx__list_prompts')).toEqual(text(JSON.stringify({ prompts: [greet] })));
});

test.each([
  [{ resources: false }, ['echo', 'list_prompts', 'get_prompt'], 1],
  [{ prompts: false }, ['echo', 'list_resources', 'read_resource'], 0],
  [{ include: [], exclude: ['list_prompts', 'read_*'] }, ['list_resources', 'read_resource', 'get_prompt'], 1],
])('tools: %j leaves %j', async (tools, expected, prompts) => {
  const fx = await stageServer({ capabilities: everything, on: listsGreet });
  const { servers, offered } = await startRun({ fx: fx.entry({ tools }) });
  expect([offered(), servers.prompts().length]).toEqual([expected, prompts]);
});

test('a changed list of prompts is picked up', async () => {
  const fx = await stageServer({ capabilities: everything, on: { ...listsGreet }, announce: 'prompts' });
  const { servers, call, logged } = await startRun({ fx: fx.entry() });
  fx.on['prompts/list'] = () => ({ prompts: [{ name: 'part' }] });
  await call('mcp__fx__echo');
  await servers.settled(signal);
  expect(servers.prompts()).toEqual([{ server: 'fx', name: 'part', arguments: [] }]);
  expect(logged).toContain('fx: added 1 prompt (part); removed 1 prompt (greet)');
});

test('a prompt comes back whole, with its speakers, and its arguments go as text', async () => {
  const get = (params) => ({
    messages: [
      { role: 'user', content: image },
      { role: 'assistant', content: text(JSON.stringify(params.arguments)).content[0] },
    ],
  });
  const fx = await stageServer({ capabilities: everything, on: { 'prompts/get': get } });
  const { content } = await (await startRun({ fx: fx.entry() })).call('mcp__fx__get_prompt', {
    name: 'p',
    arguments: { n: 5 },
  });
  expect(content.map((block) => block.text ?? block)).toEqual(['[user]', image, '[assistant]', '{"n":"5"}']);
});

test('a resource comes back whole, an image as an image', async () => {
  const [note, zip] = [
    { uri: 'a:note', text: 'Hello' },
    { uri: 'a:zip', mimeType: 'application/zip', blob: 'BBBB' },
  ];
  const contents = [note, { uri: 'a:image', mimeType: 'image/png', blob: 'AAAA' }, zip];
  const fx = await stageServer({ capabilities: everything, on: { 'resources/read': () => ({ contents }) } });
  expect(await (await startRun({ fx: fx.entry() })).call('mcp__fx__read_resource', { uri: 'a:' })).toEqual({
    content: [{ type: 'resource', resource: note }, image, { type: 'resource', resource: zip }],
  });
});

test.each([
  ['a cursor that repeats', (at) => String(Math.min(at + 1, 2)), 3, undefined],
  ['pages without end', (at) => String(at + 1), 50, '50'],
])('a list of resources with %s ends, also where templates are unknown', async (_label, next, count, nextCursor) => {
  const page = ({ cursor = '0' }) => ({ resources: [{ uri: `a:${cursor}` }], nextCursor: next(Number(cursor)) });
  const fx = await stageServer({ capabilities: everything, on: { 'resources/list': page } });
  const { structuredContent } = await (await startRun({ fx: fx.entry() })).call('mcp__fx__list_resources');
  const resources = Array.from({ length: count }, (_, at) => ({ uri: `a:${at}` }));
  expect(structuredContent).toEqual({ resources, resourceTemplates: [], nextCursor });
});

test("a server's own read_resource keeps its name, and ours stays reachable", async () => {
  const on = { 'resources/read': () => ({ contents: ['ours'] }) };
  const fx = await stageServer({ tools: [tool('read_resource')], capabilities: everything, on });
  const { servers, call } = await startRun({ fx: fx.entry() });
  expect(await call('mcp__fx__read_resource')).toEqual(text('ran read_resource'));
  expect(await call(servers.toolName('fx', 'resources/read'), { uri: 'a:' })).toEqual(text('ours'));
});
