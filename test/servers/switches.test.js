import fc from 'fast-check';
import { expect, test } from 'vitest';
import { covers, filterWithSwitch } from '../../src/servers/filters.js';
import { chooseTools, setServerEnabled } from '../../src/servers/switches.js';
import { listToolsets, switchTools } from '../../src/servers/toolsets.js';
import { httpServer } from '../fixtures/servers/index.js';
import { newOwner, signal } from './owner.js';

const turn = (host, on, ...names) =>
  switchTools(
    host,
    names.map((name) => ({ name, on })),
    signal,
  );
const offered = (host) => host.toolbox.list(host.owner()).map(({ name }) => name);

test('switching one tool changes that tool and no other, whatever the filter', () => {
  const names = ['get_a', 'get_b', 'set_a', '*', 'get_?', 'a[0]'];
  const known = names.map((tool, at) => ({ tool, name: `mcp__s__t${at}` }));
  const patterns = fc.array(fc.constantFrom(...names, 'get_*', '*_a', 'mcp__s__t1', 'gone'), { maxLength: 4 });
  const isOn = ({ include, exclude }, tool) =>
    (include ?? exclude).some((pattern) => covers(pattern, 's', tool)) === (include !== undefined);
  const filters = fc.record({ include: fc.option(patterns, { nil: undefined }), exclude: patterns });
  fc.assert(
    fc.property(filters, fc.constantFrom(...known), fc.boolean(), (filter, target, on) => {
      const after = filterWithSwitch(filter, 's', known, target, on);
      const wanted = known.map((tool) => (tool === target ? on : isOn(filter, tool)));
      expect(known.map((tool) => isOn(after, tool))).toEqual(wanted);
    }),
    { numRuns: 500 },
  );
});

test('a checklist keeps untouched globs, names a partial choice, and writes no filter for all', async () => {
  const { entry } = await httpServer({ tools: ['get_a', 'get_b', 'drop'] });
  const owner = newOwner({ mcp_servers: { fx: { ...entry, tools: { include: 'get_*', ask: ['drop'] } } } });
  const host = await owner.open();
  const choose = async (...chosen) => {
    await chooseTools(host, await host.servers.examine('fx', signal), chosen);
    return owner.saved().mcp_servers.fx.tools;
  };
  expect(await choose('get_a', 'get_b')).toEqual({ include: 'get_*', ask: ['drop'] });
  expect(await choose('drop')).toEqual({ include: ['drop'], ask: ['drop'] });
  expect(await choose()).toEqual({ include: [], ask: ['drop'] });
  expect(await choose('get_a', 'get_b', 'drop')).toEqual({ ask: ['drop'] });
});

test('a checklist keeps what holds back tools that the server does not have yet', async () => {
  const { entry } = await httpServer({ tools: ['get_a', 'drop'] });
  const [named, barred] = [{ include: ['drop', 'get_a'] }, { exclude: ['drop', 'delete_*'] }];
  const owner = newOwner({ mcp_servers: { named: { ...entry, tools: named }, barred: { ...entry, tools: barred } } });
  const host = await owner.open();
  for (const name of ['named', 'barred'])
    await chooseTools(host, await host.servers.examine(name, signal), ['get_a', 'drop']);
  expect(owner.saved().mcp_servers).toMatchObject({
    named: { tools: named },
    barred: { tools: { exclude: ['delete_*'] } },
  });
});

test.each([
  ['the only included tool off', false, ['include:', '  # safe', '  - get_a # reads']],
  ['one of a glob off', false, ['# mine', 'include:', '  - get_* # reads', '  - drop # needed']],
  ['a tool off beside an empty list', false, ['exclude: [ # none yet', '  # - drop', '  ]']],
  ['the only excluded tool on', true, ['# mine', 'exclude: # risky', '  - get_a # slow']],
])('switching %s keeps the comments of the tools block', async (_name, on, lines) => {
  const { url } = await httpServer({ tools: ['get_a', 'get_b', 'drop'] });
  const before = `mcp_servers:\n  fx:\n    url: ${url}\n    tools:\n${lines.map((line) => `      ${line}\n`).join('')}`;
  const owner = newOwner(before);
  const host = await owner.open();
  await turn(host, on, 'fx:get_a');
  expect(offered(host).includes('mcp__fx__get_a')).toBe(on);
  expect(owner.read('config.yaml').match(/#.*/g).sort()).toEqual(before.match(/#.*/g).sort());
});

test("disable and enable change one line, in the entry's own spelling", async () => {
  const text = (a, b) =>
    `mcp_servers:\r\n  a: # first\r\n    command: 'x'\r\n${a}  b: {command: y, disabled: ${b}}\r\n`;
  const owner = newOwner(text('', true));
  const host = await owner.open();
  await setServerEnabled(host, 'a', true);
  expect(owner.read('config.yaml')).toBe(text('', true));
  await setServerEnabled(host, 'a', false);
  await setServerEnabled(host, 'b', true);
  expect(owner.read('config.yaml')).toBe(text('    enabled: false\r\n', false));
});

test('built-in toolsets and tools switch through tools.disabled, and out of the list that Hermes keeps', async () => {
  const owner = newOwner({ agent: { disabled_toolsets: ['file', 'browser'] } });
  const host = await owner.open();
  await turn(host, true, 'read_file');
  expect(offered(host).filter((name) => /file|patch/.test(name))).toEqual(['read_file']);
  expect(owner.saved().agent.disabled_toolsets).toEqual(['browser']);
  await turn(host, true, 'file');
  await turn(host, false, 'terminal', 'terminal');
  expect(owner.saved().tools.disabled).toEqual(['terminal']);
  await expect(turn(host, true, 'process')).rejects.toThrow('postern tools enable terminal');
  await expect(turn(host, false, 'patch', 'wrte_file')).rejects.toThrow('Did you mean write_file?');
  expect(offered(host)).toContain('patch');
});

test("a server's tools switch through its filters, in any spelling, and its name stands for its toolset", async () => {
  const { entry } = await httpServer({ tools: ['get_a', 'get_b'], prompts: [{ name: 'hello' }] });
  const down = { url: 'http://127.0.0.1:9', enabled: false };
  const owner = newOwner({ mcp_servers: { fx: entry, down } });
  const host = await owner.open();
  const ofServer = () => offered(host).filter((name) => name.startsWith('mcp__'));
  await turn(host, false, 'fx:get_a', 'mcp__fx__list_prompts', 'down:anything');
  expect(ofServer()).toEqual(['mcp__fx__get_b', 'mcp__fx__get_prompt']);
  expect(owner.saved().mcp_servers.down.tools).toEqual({ exclude: ['anything'] });
  await turn(host, true, 'mcp__fx__get_a', 'fx:list_prompts');
  expect(owner.saved().mcp_servers.fx).toEqual(entry);
  await expect(turn(host, false, 'get_b')).rejects.toThrow('Did you mean fx:get_b?');
  await turn(host, false, 'fx');
  expect(ofServer()).toEqual([]);
  await turn(host, true, 'mcp-fx');
  expect(listToolsets(host).filter(({ server }) => server)).toMatchObject([
    { name: 'mcp-fx', enabled: true, tools: { length: 4 } },
    { name: 'mcp-down', enabled: false, tools: null },
  ]);
});
