import { expect, test } from 'vitest';
import { systemClock } from '../../src/lib/clock.js';
import { createRedactor } from '../../src/policy/redact.js';
import { isDisabled, misspeltEntries } from '../../src/toolbox/disabled.js';
import { createToolbox } from '../../src/toolbox/index.js';

const OWNER = { id: 'owner', role: 'owner', scope: {} };
const terminal = { name: 'terminal', toolset: 'terminal' };
const readFile = { name: 'read_file', toolset: 'file' };
const theirs = {
  name: 'mcp__fs__read_file',
  toolset: 'mcp-fs',
  inputSchema: {},
  order: 'free',
  mcp: { server: 'fs', tool: 'read_file' },
};

function toolboxWith(tool, { gate = async () => ({ allowed: true, decision: 'allow', rules: [] }), run } = {}) {
  return createToolbox({
    sources: [{ tools: () => [tool], open: async () => ({ tool, plan: async () => ({ actions: [], run }) }) }],
    settings: () => ({ disabled: [] }),
    gate,
    longResults: { reader: { tool: { name: 'read_result' } }, shorten: async (result) => result },
    audit: { write: async () => {} },
    redactor: createRedactor([]),
    clock: systemClock,
  });
}

test.each([
  ['file', [readFile]],
  ['read_*', [readFile]],
  ['mcp-fs', [theirs]],
  ['mcp_fs_read_file', [theirs]],
  ['mcp__fs__read_*', [theirs]],
])('%s in tools.disabled switches off what it names', (entry, off) => {
  expect([terminal, readFile, theirs].filter((tool) => isDisabled([entry], tool))).toEqual(off);
});

test("a near miss in tools.disabled is named, and Hermes' other toolsets are not", () => {
  expect(misspeltEntries(['termnal', 'file', 'browser', 'web', 'vision', 'mcp-fs'], [terminal, readFile])).toEqual([
    'tools.disabled has "termnal", which switches nothing off. Did you mean "terminal"?',
  ]);
});

test('a call through tool_call is ordered as the tool that it names', () => {
  const call = { name: 'tool_call', args: JSON.stringify({ name: theirs.name }) };
  expect(toolboxWith(theirs).toolFor(call, OWNER)).toBe(theirs);
});

test.each([
  ['gate', 'Nothing was run'],
  ['run', 'may have had some effect'],
])('a call that is cancelled in its %s tells the model: %s', async (stage, told) => {
  const stop = new AbortController();
  const toolbox = toolboxWith(theirs, { [stage]: () => new Promise(() => stop.abort()) });
  const context = { principal: OWNER, signal: stop.signal, emit: () => {} };
  const { outcome, result } = await toolbox.call({ name: theirs.name, args: {} }, context);
  expect([outcome, result.content[0].text]).toEqual(['cancelled', expect.stringContaining(told)]);
});
