import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { fakeClock } from '../support/clock.js';
import { needsData } from '../support/needs.js';
import { jsonLines, until } from '../support/postern.js';
import { gate, openRun, signal, stageServer, startRun, text, tool } from './stage.js';

const numbered = (count) => Array.from({ length: count }, (_, index) => tool(`t${index}`));
const files = () => stageServer({ tools: ['write_file', 'read_file', 'read-dir'].map((name) => tool(name)) });

test('a tool is offered with its origin, its hints and its own schema', async () => {
  const inputSchema = { type: 'object', properties: { a: { $ref: '#/$defs/a' } }, $defs: { a: {} } };
  const fx = await stageServer({ tools: [tool('look-up', { inputSchema, annotations: { readOnlyHint: true } })] });
  const { servers } = await startRun({ 'my-fx': fx.entry(), wide: fx.entry({ supports_parallel_tool_calls: true }) });
  const digest = expect.stringMatching(/^[0-9a-f]{64}$/);
  expect(servers.tools()).toEqual([
    {
      name: 'mcp__my_fx__look_up',
      description: 'Runs look-up.',
      inputSchema,
      toolset: 'mcp-my-fx',
      hints: { readOnlyHint: true },
      order: 'toolset',
      mcp: { server: 'my-fx', tool: 'look-up', identity: digest, definition: digest },
    },
    expect.objectContaining({ name: 'mcp__wide__look_up', order: 'free' }),
  ]);
});

test('48 tools in pages of 30 all load once, though the last cursor repeats', async () => {
  const tools = numbered(48);
  const page = ({ cursor }) => ({ tools: cursor ? tools.slice(30) : tools.slice(0, 30), nextCursor: 'more' });
  const fx = await stageServer({ on: { 'tools/list': page } });
  expect((await startRun({ fx: fx.entry() })).offered()).toEqual(tools.map(({ name }) => name).sort());
});

test('of 19 tools with one malformed, 18 are kept and the bad one is named', async () => {
  const fx = await stageServer({ tools: [...numbered(18), tool('bad', { inputSchema: 'none' })] });
  const { offered, reasons, notices } = await startRun({ fx: fx.entry() });
  expect(offered()).toHaveLength(18);
  expect(reasons().bad).toBe('malformed: its inputSchema is not an object');
  expect(notices).toEqual([expect.stringMatching(/^fx: .*malformed: tool bad/)]);
});

test('names that clash, are too long or start with a digit all reach their own tool', async () => {
  const names = ['read-file', 'read_file', 'read.file', '读取', '写入', '3d', 'x'.repeat(65), `${'x'.repeat(64)}y`];
  const fx = await stageServer({ tools: names.map((name) => tool(name)) });
  const { servers, call, reasons } = await startRun({ fx: fx.entry() });
  for (const name of names) expect(await call(servers.toolName('fx', name))).toEqual(text(`ran ${name}`));
  expect(reasons()).toMatchObject({
    read_file: null,
    'read-file': 'renamed to keep it apart from other tools',
    ['x'.repeat(65)]: 'renamed to fit 64 characters',
  });
});

test('a tool can be named in any spelling', async () => {
  const { servers, call } = await startRun({ 'my-fx': (await files()).entry() });
  for (const spelling of [
    'read-dir',
    'read_dir',
    'mcp__my_fx__read_dir',
    'mcp__my-fx__read-dir',
    'mcp_my_fx_read_dir',
  ]) {
    expect(servers.toolName('my-fx', spelling)).toBe('mcp__my_fx__read_dir');
  }
  expect(servers.toolName('my-fx', 'read')).toBeUndefined();
  expect(await call('mcp_my_fx_read_dir')).toEqual(text('ran read-dir'));
  expect(await servers.open('read_file', { signal })).toBeUndefined();
});

test.each([
  [{ include: [] }, []],
  [{ include: 'read_file' }, ['read_file']],
  [{ include: ['read*'], exclude: ['read_file'] }, ['read-dir', 'read_file']],
  [{ exclude: ['*_file'] }, ['read-dir']],
  [{ exclude: ['mcp_fx_write_file', 'mcp__fx__read_dir'] }, ['read_file']],
])('the filter %j offers %j, and the report gives a reason for the rest', async (tools, expected) => {
  const { offered, reasons, notices } = await startRun({ fx: (await files()).entry({ tools }) });
  expect([offered(), notices]).toEqual([expected, []]);
  expect(Object.values(reasons()).filter((reason) => /in tools\./.test(reason))).toHaveLength(3 - expected.length);
});

test('a pattern that matches nothing gets a warning with the nearest name', async () => {
  const { offered, notices } = await startRun({ fx: (await files()).entry({ tools: { include: ['raed_file'] } }) });
  expect(offered()).toEqual([]);
  expect(notices).toEqual(['fx: tools.include has "raed_file", which matches no tool. Did you mean "read_file"?']);
});

test('a tagged name works in a filter, and gets no warning under tools.ask', async () => {
  const fx = await stageServer({ tools: [tool('a-b'), tool('a_b')] });
  const tagged = (await startRun({ fx: fx.entry() })).servers.toolName('fx', 'a-b');
  const { offered, notices } = await startRun({ fx: fx.entry({ tools: { include: tagged, ask: tagged } }) });
  expect([offered(), notices]).toEqual([['a-b'], []]);
});

test('a filtered tool cannot be called', async () => {
  const fx = await files();
  const { call } = await startRun({ fx: fx.entry({ tools: { exclude: 'write_file' } }) });
  await expect(call('mcp__fx__write_file')).rejects.toThrow('not offered: in tools.exclude');
  expect(fx.count('tools/call')).toBe(0);
});

test.each([true, false])(
  'with listChanged: %s, the next step sees a changed list, still filtered',
  async (listChanged) => {
    const fx = await stageServer({ tools: [tool('echo'), tool('old')], capabilities: { tools: { listChanged } } });
    const { servers, call, offered, logged } = await startRun({ fx: fx.entry({ tools: { exclude: 'drop_*' } }) });
    let changes = 0;
    servers.watch(() => changes++);
    Object.assign(fx, { tools: [tool('echo'), tool('late'), tool('drop_all')], announce: 'tools' });
    await call('mcp__fx__echo');
    await servers.settled(signal);
    expect([offered(), changes]).toEqual([['echo', 'late'], 1]);
    expect(logged).toContain('fx: added 2 tools (late, drop_all); removed 1 tool (old)');
    expect(await servers.open('mcp__fx__old', { signal, principal: { scope: {} } })).toBeUndefined();
  },
);

test('a server that announces a change and never lists it delays one step, not each', async () => {
  const [fx, clock] = [await stageServer({ announce: 'tools' }), fakeClock()];
  const { servers, call, offered } = await startRun({ fx: fx.entry() }, { clock });
  fx.on['tools/list'] = gate;
  await call('mcp__fx__echo');
  await until(() => fx.count('tools/list') === 2);
  await Promise.all([servers.settled(signal), clock.advance(3_000)]);
  await servers.settled(signal);
  expect(offered()).toEqual(['echo']);
});

test('text from a tool with an outputSchema is passed on, with one warning', async () => {
  const fx = await stageServer({ tools: [tool('sum', { outputSchema: { type: 'object' } })] });
  const { call, notices } = await startRun({ fx: fx.entry() });
  expect([await call('mcp__fx__sum'), await call('mcp__fx__sum')]).toEqual([text('ran sum'), text('ran sum')]);
  expect(notices).toEqual([expect.stringContaining('fx: sum declares an outputSchema but returned no structured')]);
});

const data = needsData('real tool lists', 'tools.jsonl');
test.skipIf(!data)(
  'every real tool registers under a legal name of its own, and none is withheld',
  async () => {
    const rows = jsonLines(readFileSync(data, 'utf8'));
    const entries = {};
    for (const name of new Set(rows.map(({ server }) => server))) {
      entries[name] = (await stageServer({ tools: rows.filter(({ server }) => server === name) })).entry();
    }
    // In turn: hundreds of servers that share this one thread with their clients would starve each other.
    const { servers } = await openRun(entries);
    for (const name of Object.keys(entries)) await servers.connect(name, signal);
    const names = servers.tools().map(({ name }) => name);
    expect(new Set(names).size).toBe(rows.length);
    expect(names.filter((name) => !/^mcp__\w{1,59}$/.test(name))).toEqual([]);
  },
  240_000,
);
