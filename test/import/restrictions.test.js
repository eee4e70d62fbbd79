import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { projectServers } from '../../src/import/index.js';
import { afterPrefix, applyRules } from '../../src/import/limits.js';
import { readSource } from '../../src/import/source.js';
import { matchesGlob } from '../../src/lib/text.js';
import { matchesTool } from '../../src/policy/tool-patterns.js';
import { readEntry } from '../../src/servers/entry.js';
import { openDriver } from '../../src/store/sqlite-driver.js';
import { scratch, writeTree } from '../support/postern.js';

const TOOLS = ['read', 'drop_all', 'drop.one'];
const db = { command: 'x' };
const list = { mcpServers: { db } };
const oc = { mcp: { db: { type: 'local', command: ['x'] } } };
const codex = (lines) => `[mcp_servers.db]\ncommand = "x"\n${lines}`;
const statement = (action, effect, resource = '*') => ({ action, resource, effect });

/** Imports the first of these files, which lie in a home whose project is `app`. */
async function imported(files, prepare = () => {}) {
  const userHome = scratch();
  const project = join(userHome, 'app');
  const text = (content) =>
    typeof content === 'string' ? content : JSON.stringify(content).replaceAll('APP', project);
  writeTree(userHome, Object.fromEntries(Object.entries(files).map(([name, content]) => [name, text(content)])));
  prepare(userHome, project);
  const where = { env: {}, userHome, project, platform: 'freebsd' };
  const { servers } = await readSource(join(userHome, Object.keys(files)[0]), { where, folders: [project, userHome] });
  return { ...servers[0], project, userHome };
}

function stateOf({ include, exclude = [], ask = [] }, tool) {
  const has = (patterns) => patterns.some((pattern) => matchesTool(pattern, 'db', tool));
  if (include ? !has(include) : has(exclude)) return 'off';
  return has(ask) ? 'ask' : 'on';
}

test.each([
  [
    'Gemini, enablement',
    { '.gemini/settings.json': list, '.gemini/mcp-server-enablement.json': { DB: { enabled: false } } },
  ],
  [
    "Gemini, a project's server",
    { 'app/.gemini/settings.json': list, '.gemini/mcp-server-enablement.json': { db: { enabled: false } } },
  ],
  [
    'Gemini, excluded in the project',
    { '.gemini/settings.json': list, 'app/.gemini/settings.json': { mcp: { excluded: ['Db'] } } },
  ],
  ['Gemini, not allowed', { '.gemini/settings.json': { ...list, mcp: { allowed: ['other'] } } }],
  ['Gemini, broken enablement', { '.gemini/settings.json': list, '.gemini/mcp-server-enablement.json': '{"db": ' }],
  [
    'Claude Code, .mcp.json',
    { 'app/.mcp.json': list, 'app/.claude/settings.local.json': { disabledMcpjsonServers: ['db'] } },
  ],
  [
    'Claude Code, by project',
    { 'app/.mcp.json': list, '.claude.json': { projects: { APP: { disabledMcpServers: ['db'] } } } },
  ],
  [
    'Claude Code, denied',
    { '.claude.json': list, '.claude/settings.json': { deniedMcpServers: [{ serverCommand: ['x'] }] } },
  ],
  ['Claude Code, not allowed', { '.claude.json': list, '.claude/settings.json': { allowedMcpServers: [] } }],
  [
    'Codex, in the project',
    { '.codex/config.toml': codex(''), 'app/.codex/config.toml': '[mcp_servers.db]\nenabled = false' },
  ],
  [
    'opencode, in the project',
    { '.config/opencode/opencode.json': oc, 'app/opencode.json': { mcp: { db: { enabled: false } } } },
  ],
  [
    'opencode, a policy',
    { 'list.json': { ...oc, policies: [statement('mcp.use', 'deny'), statement('mcp.use', 'allow', 'b')] } },
  ],
  [
    'VS Code',
    { 'app/.vscode/mcp.json': { servers: { db } }, '.config/Code/User/settings.json': { 'chat.mcp.access': 'none' } },
  ],
  ['Cline', { 'cline_mcp_settings.json': { mcpServers: { db: { ...db, disabled: true } } } }],
  ['Zed', { 'settings.json': { context_servers: { db: { command: { path: 'x' }, enabled: false } } } }],
  ['Hermes', { '.hermes/config.yaml': 'mcp_servers: {db: {command: x}}\nagent: {disabled_toolsets: [mcp-db]}' }],
])('a server that was off stays off, and the note says why: %s', async (_name, files) => {
  const { entry, notes } = await imported(files);
  expect([entry.command, entry.enabled, notes]).toEqual(['x', false, [expect.stringMatching(/^switched off by \S/)]]);
});

test.each([
  ['.config/Code/User/mcp.json', 'Code/User/globalStorage', 'mcp.enablement', [['mcp.config.usrlocal.db', false]]],
  ['.cursor/mcp.json', 'Cursor/User/workspaceStorage/1', 'cursor/disabledMcpServers', ['user-db']],
])("a switch in the editor's database holds for %s", async (file, folder, key, value) => {
  const { entry, notes } = await imported({ [file]: list }, (userHome, project) => {
    const database = join(userHome, '.config', folder, 'state.vscdb');
    mkdirSync(dirname(database), { recursive: true });
    writeTree(dirname(database), { 'workspace.json': JSON.stringify({ folder: pathToFileURL(project) }) });
    const driver = openDriver(database);
    driver.prepare('CREATE TABLE ItemTable (key TEXT, value BLOB)').run();
    driver.prepare('INSERT INTO ItemTable VALUES (?, ?)').run(key, JSON.stringify(value));
    driver.close();
  });
  expect([entry.enabled, notes]).toEqual([false, [expect.not.stringContaining('cannot be read')]]);
});

test.each([
  [
    'opencode 2',
    'ask off off',
    { 'a.json': { mcp: { servers: oc.mcp }, permissions: [statement('*', 'ask'), statement('db_drop_*', 'deny')] } },
  ],
  [
    'opencode 2, an exception',
    'on off off',
    { 'a.json': { ...oc, permissions: [statement('*', 'deny'), statement('db_read', 'allow')] } },
  ],
  [
    'opencode 2, a policy',
    'on off on',
    { 'a.json': { ...oc, policies: [statement('tool.use', 'deny', 'db_drop_all:*')] } },
  ],
  ['opencode, all off', 'off off off', { 'a.json': { ...oc, tools: { '*': false } } }],
  ['opencode, one word', 'ask ask ask', { 'a.json': { ...oc, permission: 'ask' } }],
  [
    'opencode, its usual agent',
    'on ask ask',
    { 'a.json': { ...oc, agent: { build: { permission: { '*_drop*': { '*': 'ask' } } } } } },
  ],
  [
    'opencode, a project lifts nothing',
    'off off off',
    {
      '.config/opencode/opencode.json': { ...oc, tools: { 'db*': false } },
      'app/opencode.json': { tools: { 'db*': true } },
    },
  ],
  [
    'Codex, by tool',
    'on ask off',
    { 'a.toml': codex('disabled_tools = ["drop.one"]\ntools.drop_all.approval_mode = "prompt"') },
  ],
  ['Codex, by default', 'ask ask ask', { 'a.toml': codex('default_tools_approval_mode = "prompt"') }],
  [
    'Claude Code',
    'ask ask off',
    {
      '.claude.json': list,
      '.claude/settings.json': {
        permissions: { deny: ['mcp__db__drop_one', 'Bash(rm *)', 'mcp__db2'], ask: ['mcp__db'] },
      },
    },
  ],
  [
    'Claude Code, every server',
    'off off off',
    { 'app/.mcp.json': list, 'app/.claude/settings.json': { permissions: { deny: ['mcp__*'] } } },
  ],
  [
    'Gemini',
    'ask off on',
    { '.gemini/settings.json': { ...list, tools: { exclude: ['drop_all'], confirmationRequired: ['mcp_db_read'] } } },
  ],
  [
    'Gemini, policies',
    'on off off',
    {
      '.gemini/settings.json': list,
      '.gemini/policies/a.toml': '[[rule]]\nmcpName = "db"\ntoolName = "read"\ndecision = "allow"\npriority = 9',
      '.gemini/policies/b.toml': '[[rule]]\ntoolName = "mcp_*"\ndecision = "deny"\npriority = 1',
    },
  ],
  [
    'Cursor',
    'on off on',
    { '.cursor/mcp.json': list, '.cursor/cli-config.json': { permissions: { deny: ['Mcp(db:drop_all)'] } } },
  ],
  [
    'VS Code',
    'on ask on',
    {
      '.config/Code/User/mcp.json': list,
      '.config/Code/User/settings.json': { 'chat.tools.eligibleForAutoApproval': { drop_all: false } },
    },
  ],
  [
    'Zed',
    'off ask on',
    {
      'a.json': {
        context_servers: { db },
        agent: {
          tool_permissions: { tools: { 'mcp:db:drop_all': { default: 'confirm' } } },
          profiles: { write: { context_servers: { db: { tools: { read: false } } } } },
        },
      },
    },
  ],
  [
    'a glob with an exception',
    'on off off',
    { 'a.json': { mcpServers: { db: { ...db, includeTools: ['read', 'drop*'], excludeTools: ['drop_all'] } } } },
  ],
])('tools are as restricted as they were: %s', async (_name, expected, files) => {
  const { server, warnings } = readEntry('db', (await imported(files)).entry);
  expect([TOOLS.map((tool) => stateOf(server.tools, tool)).join(' '), server.enabled, warnings]).toEqual([
    expected,
    true,
    [],
  ]);
});

test('every key that is dropped is named', async () => {
  const remote = { url: 'https://a.test', required: true, codemode: false, oauth: { clientId: 'a', audiences: ['b'] } };
  const modes = { default_tools_approval_mode: 'writes', tools: { read: { approval_mode: 'approve' } } };
  const { entry, notes } = await imported({ 'a.json': { mcpServers: { db: { ...remote, ...modes } } } });
  expect([entry.trust, notes.at(-1)]).toEqual([
    'untrusted',
    'not carried over: required, codemode, oauth.audiences, tools.read.approval_mode',
  ]);
});

test("the chat leaves off what the project's Claude Code settings switch off", async () => {
  const project = scratch();
  writeTree(project, {
    '.mcp.json': JSON.stringify(list),
    '.claude/settings.local.json': '{"disabledMcpjsonServers": ["db"]}',
  });
  expect(await projectServers({ project, trusted: { has: async () => true } })).toMatchObject({
    servers: [{ name: 'db', enabled: false }],
  });
});

const word = (...characters) => fc.string({ unit: fc.constantFrom(...characters), minLength: 1, maxLength: 4 });

test('a glob on a long name means the same tools by their own names', () => {
  const property = fc.property(word('a', 'b', '_', '*', '?'), word('a', 'b', '_'), (glob, tool) => {
    expect(afterPrefix(glob, 'a_').some((rest) => matchesGlob(rest, tool))).toBe(matchesGlob(glob, `a_${tool}`));
  });
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('no rules give a tool more than it had', () => {
  const rule = fc.record({ effect: fc.constantFrom('allow', 'ask', 'deny'), tool: word('a', 'b', '*', '?') });
  const property = fc.property(
    fc.array(fc.array(rule, { maxLength: 4 }), { maxLength: 2 }),
    word('a', 'b'),
    (lists, name) => {
      const state = stateOf(applyRules(lists.map((rules) => ({ rules }))).fields.tools ?? {}, name);
      const effects = lists.map((rules) => rules.findLast(({ tool }) => matchesGlob(tool, name))?.effect);
      if (effects.includes('deny')) expect(state).toBe('off');
      if (effects.includes('ask')) expect(state).not.toBe('on');
    },
  );
  fc.assert(property, { seed: 1, numRuns: 5000 });
});

describe('an entry is tied to the folder that was meant', () => {
  const local = (fields) => ({ mcpServers: { db: { command: 'node', ...fields } } });

  test.each(['app/.vscode/mcp.json', 'app/.cursor/mcp.json', 'app/.mcp.json', 'app/opencode.json'])(
    '%s',
    async (file) => {
      const { entry, project } = await imported({
        [file]: local({ args: ['${workspaceFolder}/s.mjs', '.'], cwd: 'tools' }),
      });
      expect(entry).toEqual({ command: 'node', args: [`${project}/s.mjs`, '.'], cwd: join(project, 'tools') });
    },
  );

  test("another project's file, to that project", async () => {
    const { entry, userHome } = await imported({ 'other/.cursor/mcp.json': local({ args: ['s.mjs'] }) });
    expect(entry.cwd).toBe(join(userHome, 'other'));
  });

  test("Claude Code's list for one project", async () => {
    const { entry, project } = await imported({ '.claude.json': { projects: { APP: local({ args: ['s.mjs'] }) } } });
    expect(entry.cwd).toBe(project);
  });

  test('a loose file, to where its script is', async () => {
    const { entry, userHome } = await imported({ 'got/a.json': local({ args: ['s.mjs'] }), 'got/s.mjs': '' });
    expect(entry.cwd).toBe(join(userHome, 'got'));
  });

  test('a list for all projects follows the open one, but for a script that is here', async () => {
    const open = await imported({ '.cursor/mcp.json': local({ args: ['/s.mjs', '${workspaceFolder}', '.'] }) });
    expect(open.entry).toEqual({ command: 'node', args: ['/s.mjs', '${workspaceFolder}', '.'] });
    const script = await imported({ '.cursor/mcp.json': local({ args: ['s.mjs'] }), 'app/s.mjs': '' });
    expect(script.entry.cwd).toBe(script.project);
  });
});
