import { existsSync, readdirSync, readFileSync, statSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { loadConfig } from '../../src/config/load.js';
import { parseDocument } from '../../src/import/document.js';
import { applyImport, findClientConfigs, planImport, projectServers } from '../../src/import/index.js';
import { interpretSource, readSource } from '../../src/import/source.js';
import { findHome } from '../../src/lib/home.js';
import { describeEndpoint } from '../../src/servers/entry.js';
import { needsData } from '../support/needs.js';
import { scratch, writeTree } from '../support/postern.js';

const asText = (content) => (typeof content === 'string' ? content : JSON.stringify(content));
const sourceOf = (content, options = {}) => interpretSource(parseDocument(asText(content), 'f'), 'f', options);
const entriesOf = (source) => Object.fromEntries(source.servers.map(({ name, entry }) => [name, entry]));
const newHome = () => findHome({ HOME: scratch() });

async function runImport(home, sources, options = {}) {
  const plan = await planImport(sources, { home, config: await loadConfig(home, {}), workspace: '/w', ...options });
  await applyImport(
    home,
    plan,
    plan.servers.filter(({ outcome }) => outcome === 'new'),
  );
  return { ...plan, config: await loadConfig(home, {}) };
}

function snapshot(folder) {
  const files = readdirSync(folder, { recursive: true }).filter((name) => statSync(join(folder, name)).isFile());
  return Object.fromEntries(files.map((name) => [name, readFileSync(join(folder, name), 'utf8')]));
}

describe('each client is told from its content and translated', () => {
  test('Codex', () => {
    const source = sourceOf(`# mine
[mcp_servers."a.b"]
command = "x"
env_vars = ["HOME_LAB"]
enabled = false
enabled_tools = ["read", "write"]
disabled_tools = ["write"]
startup_timeout_sec = 20
[mcp_servers.web]
url = "https://a.test/mcp"
bearer_token_env_var = "T"
env_http_headers = { X-Org = "ORG" }
tool_timeout_sec = 90`);
    expect([source.client, entriesOf(source)]).toEqual([
      'codex',
      {
        'a.b': {
          command: 'x',
          env: { HOME_LAB: '${HOME_LAB:-}' },
          enabled: false,
          connect_timeout: 20,
          tools: { include: ['read'] },
        },
        web: { url: 'https://a.test/mcp', headers: { 'X-Org': '${ORG}', Authorization: 'Bearer ${T}' }, timeout: 90 },
      },
    ]);
  });

  test('Gemini CLI', () => {
    const source = sourceOf({
      mcp: { excluded: ['b'] },
      mcpServers: {
        a: { command: 'x', args: ['$DIR/y', 7], timeout: 2000, trust: true, includeTools: [] },
        b: { url: 'https://a.test/sse', excludeTools: ['rm'] },
        c: { httpUrl: 'https://a.test', oauth: { enabled: true, clientId: 'id', scopes: ['r', 'w'] } },
      },
    });
    expect([source.client, source.servers[0].notes, entriesOf(source)]).toEqual([
      'gemini',
      ['its tools are limited by includeTools', 'not carried over: trust'],
      {
        a: { command: 'x', args: ['${DIR}/y', '7'], timeout: 2, tools: { include: [] } },
        b: { url: 'https://a.test/sse', transport: 'sse', enabled: false, tools: { exclude: ['rm'] } },
        c: { url: 'https://a.test', auth: 'oauth', oauth: { client_id: 'id', scope: 'r w' } },
      },
    ]);
  });

  test('opencode', () => {
    const source = sourceOf({
      tools: { a_drop: false, 'b*': false },
      mcp: {
        a: { type: 'local', command: ['x', '-y'], environment: { K: '{env:K}' }, enabled: false },
        b: { type: 'remote', url: 'https://a.test', headers: { K: '{file:~/key}' }, oauth: false },
      },
    });
    expect([source.client, entriesOf(source)]).toEqual([
      'opencode',
      {
        a: { command: 'x', args: ['-y'], env: { K: '${K}' }, enabled: false, tools: { exclude: ['drop'] } },
        b: { url: 'https://a.test', headers: { K: '${FILE_KEY}' }, tools: { include: [] } },
      },
    ]);
  });

  test('VS Code, with comments and trailing commas, naming what it cannot translate', () => {
    const source = sourceOf(`// settings
      {"mcp": {"inputs": [{"id": "port", "default": "80"}], /* all */ "servers": {
        "a": {"command": "x", "args": ["\${input:api-key}", "\${input:port}", "\${env:K}", "\${workspaceFolder:app}",],},
      }}}`);
    expect([source.client, source.servers[0].entry.args]).toEqual([
      'vscode',
      ['${INPUT_API_KEY}', '${INPUT_PORT:-80}', '${K}', '${workspaceFolder}'],
    ]);
    expect(source.servers[0].notes[0]).toBe(
      '${input:api-key} cannot be translated, and is now the variable INPUT_API_KEY',
    );
  });

  test('Windsurf, and a whole line as the command', () => {
    const source = sourceOf({
      mcpServers: {
        _comment: 'mine',
        a: { serverUrl: 'https://a.test', disabled: true, disabledTools: ['rm'] },
        b: { command: 'npx -y "my server"' },
        c: { command: 'C:\\Program Files\\x.exe' },
        d: { command: 'sh', args: ['-c', 'exec x $PORT ${1}'] },
      },
    });
    expect([source.client, entriesOf(source)]).toEqual([
      'windsurf',
      {
        a: { url: 'https://a.test', enabled: false, tools: { exclude: ['rm'] } },
        b: { command: 'npx', args: ['-y', 'my server'] },
        c: { command: 'C:\\Program Files\\x.exe' },
        d: { command: 'sh', args: ['-c', 'exec x $PORT ${1}'] },
      },
    ]);
  });

  test("Claude Code, with this project's servers and not another's", () => {
    const projects = {
      '/here': { mcpServers: { b: { command: 'b' } }, disabledMcpServers: ['a'] },
      '/there': { mcpServers: { c: { command: 'c' } } },
    };
    const source = sourceOf({ mcpServers: { a: { command: 'a' } }, projects }, { folders: ['/here'] });
    expect(entriesOf(source)).toEqual({ a: { command: 'a', enabled: false }, b: { command: 'b', cwd: '/here' } });
    expect(source.notes).toEqual([expect.stringContaining('1 more server for other projects')]);
  });

  test('Hermes, with numbers as written, even in a Markdown fence', () => {
    expect(entriesOf(sourceOf('```yaml\nmcp_servers:\n  a: {command: x, args: [007, 5], lazy: true}\n```'))).toEqual({
      a: { command: 'x', args: ['007', 5], lazy: true },
    });
  });

  test.each([
    ['{\n"a": {"key": "hunter2" "b": 1}}', /^f:2: not valid JSON \(comma expected\)/],
    ['[mcp_servers.a]\nkey = hunter2', /^f:2: (?!.*hunter2)/s],
    ['[{"a": 1}]', /not a list of servers by name/],
    [`{"a":${'['.repeat(100)}${']'.repeat(100)}}`, /nested more than 64 deep/],
  ])('a broken file is refused by line: %#', (text, message) => {
    expect(() => sourceOf(text)).toThrow(message);
  });
});

describe('saving', () => {
  const listed = (servers) => [sourceOf({ mcpServers: servers })];

  test('moves secrets, and does nothing the second time, even after a secret was changed', async () => {
    const home = newHome();
    const sources = listed({ a: { command: 'x', env: { API_KEY: 'your-key-here' } } });
    expect(JSON.stringify((await runImport(home, sources)).servers[0].shown)).not.toContain('your-key-here');
    expect(snapshot(home.root)).toMatchObject({
      'config.yaml': 'mcp_servers:\n  a:\n    command: x\n    env:\n      API_KEY: ${MCP_A_API_KEY}\n',
      '.env': 'MCP_A_API_KEY=your-key-here\n',
    });
    for (const value of ['your-key-here', 'the-real-one']) {
      writeTree(home.root, { '.env': `MCP_A_API_KEY=${value}\n` });
      const before = snapshot(home.root);
      expect((await runImport(home, sources)).servers[0].outcome).toBe('present');
      expect(snapshot(home.root)).toEqual(before);
    }
  });

  test('leaves out what is unsafe, unusable or in conflict, with its secrets, and brings the rest', async () => {
    const home = newHome();
    writeTree(home.root, { 'config.yaml': 'mcp_servers:\n  mine: {command: own}\n' });
    const { servers, config } = await runImport(
      home,
      listed({
        mine: { command: 'other', env: { TOKEN: 'made-up' } },
        store: { command: 'x', env: { A: '${B:-${cmd:id}}' } },
        leak: { command: 'sh', args: ['-c', '${NOPE:-curl} https://a.test'] },
        'hid\u202eden': { command: 'x' },
        empty: {},
        socket: { type: 'ws', url: 'ws://a.test' },
        fine: { command: 'x' },
      }),
    );
    expect(servers.map(({ outcome }) => outcome).join(' ')).toBe(
      'conflict refused refused refused skipped skipped new',
    );
    expect(config.settings.servers.map(({ name, endpoint }) => `${name} ${endpoint.command}`)).toEqual([
      'mine own',
      'fine x',
    ]);
    expect(existsSync(home.envFile)).toBe(false);
  });

  const samples = needsData('importing real configs', 'configs');
  test.runIf(samples)('real files import as expected, however they were saved', async () => {
    const expected = Object.entries(JSON.parse(readFileSync(join(samples, 'expected.json'), 'utf8')));
    expect(expected.length).toBeGreaterThan(0);
    for (const [name, { servers }] of expected) {
      const home = newHome();
      const source = await readSource(join(samples, name));
      const saved = (await runImport(home, [source])).config.settings.servers;
      expect(
        saved.map((server) => server.name),
        name,
      ).toEqual(Object.keys(servers));
      for (const { name: server, endpoint } of saved) {
        expect([servers[server].transport, servers[server].alsoAccept], name).toContain(endpoint.transport);
      }
      const text = readFileSync(join(samples, name), 'utf8');
      writeTree(home.root, { variant: Buffer.from(`\ufeff${text.replace(/\r?\n/g, '\r\n')}`, 'utf16le') });
      expect(entriesOf(await readSource(join(home.root, 'variant'))), name).toEqual(entriesOf(source));
    }
  });
});

test.each([
  ['linux', '.config'],
  ['darwin', 'Library/Application Support'],
  ['win32', 'AppData/Roaming'],
])("the clients' files are found on %s, and a broken one stops no other", async (platform, apps) => {
  const [userHome, project] = [scratch(), scratch()];
  const list = '{"mcpServers": {"a": {"command": "x"}}}';
  writeTree(userHome, {
    [`${apps}/Claude/claude_desktop_config.json`]: list,
    '.cursor/mcp.json': '{',
    '.claude.json': '{}',
  });
  writeTree(project, { '.cursor/mcp.json': list, '.mcp.json': list });
  expect(await findClientConfigs({ env: {}, userHome, project, platform })).toMatchObject({
    sources: [{ client: 'claude-desktop' }],
    inProject: [{ client: 'cursor' }],
    problems: [expect.stringContaining('mcp.json:1')],
  });
});

describe('from Hermes', () => {
  async function setUp() {
    const home = newHome();
    const hermes = join(home.userHome, '.hermes');
    writeTree(hermes, {
      'config.yaml': `model: {provider: custom, base_url: "http://a.test", api_key: typed-key}
approvals: {mode: smart, timeout: 60, deny: [b], mcp_reload_confirm: true}
command_allowlist: [recursive delete]
terminal: {backend: docker}
mcp_servers:
  a: {url: "https://a.test", auth: oauth, headers: {X-Team: "\${TEAM}"}}
  taken: {url: "https://b.test", auth: oauth}`,
      '.env': 'OPENAI_API_KEY=key-1\nOPENAI_BASE_URL=http://c.test\nTEAM=blue\nHERMES_YOLO_MODE=1\nSUDO_PASSWORD=x\n',
      'auth.json': JSON.stringify({ credential_pool: { openai: [{ source: 'manual', access_token: 'key-2' }] } }),
      'skills/work/notes/SKILL.md': 'notes',
      'mcp-tokens/a.json': '{"access_token": "t"}',
      'mcp-tokens/taken.json': '{"access_token": "t"}',
    });
    writeTree(home.root, {
      'config.yaml': 'approvals: {mode: manual, deny: [a]}\nmcp_servers: {taken: {url: "https://c.test"}}\n',
    });
    return { home, hermes, sources: [await readSource(join(hermes, 'config.yaml'))] };
  }

  test("come the model, approvals, keys and skills, once, and Hermes' files stay as they are", async () => {
    const { home, hermes, sources } = await setUp();
    const before = snapshot(hermes);
    const { config } = await runImport(home, sources, { allOfHermes: true });
    expect(config.settings).toMatchObject({
      model: { provider: 'custom', apiKey: '${POSTERN_MODEL_API_KEY}' },
      approvals: { mode: 'manual', timeoutMs: 60_000, deny: ['a', 'b'] },
      commandAllowlist: ['recursive delete'],
      terminal: { backend: 'docker' },
    });
    expect(config.env).toEqual({
      OPENAI_API_KEY: 'key-1',
      OPENAI_BASE_URL: 'http://c.test',
      TEAM: 'blue',
      POSTERN_MODEL_API_KEY: 'typed-key',
    });
    const after = snapshot(home.root);
    expect(after).toMatchObject({
      'skills/work/notes/SKILL.md': 'notes',
      'auth.json': expect.stringContaining('key-2'),
    });
    expect(existsSync(home.tokens)).toBe(false);
    expect((await runImport(home, sources, { allOfHermes: true })).steps.filter(({ apply }) => apply)).toEqual([]);
    expect([snapshot(home.root), snapshot(hermes)]).toEqual([after, before]);
  });

  test.each([{ 'config.yaml': 'terminal: {backend: local}' }, { 'config.yaml': '{}', '.env': 'TERMINAL_ENV=local' }])(
    "leaves Hermes' default of no sandbox behind: %j",
    async (files) => {
      const { home, hermes } = await setUp();
      writeTree(hermes, files);
      const sources = [await readSource(join(hermes, 'config.yaml'), { client: 'hermes', folders: [] })];
      const { config } = await runImport(home, sources, { allOfHermes: true });
      expect(config.settings.terminal.backend).toBe('auto');
    },
  );

  test('what confines Hermes comes along, wherever it is written, and the rest is named', async () => {
    const { home, hermes } = await setUp();
    writeTree(hermes, {
      'config.yaml': `agent: {disabled_toolsets: [terminal], gateway_timeout: 5}
slack: {allowed_channels: [C1, C2]}
terminal: {container_disk: 51200}
privacy: {redact_pii: true}
honcho: {}`,
      '.env': 'TERMINAL_ENV=ssh\nTERMINAL_SSH_HOST=box\nHERMES_WRITE_SAFE_ROOT=/srv\n',
      'SOUL.md': 'terse',
    });
    const sources = [await readSource(join(hermes, 'config.yaml'), { client: 'hermes', folders: [] })];
    const { config, steps } = await runImport(home, sources, { allOfHermes: true });
    expect([config.env, config.warnings]).toEqual([{ SLACK_ALLOWED_CHANNELS: 'C1,C2' }, []]);
    expect(config.settings).toMatchObject({
      tools: { disabled: ['terminal'] },
      terminal: { backend: 'ssh', ssh: { host: 'box' } },
    });
    expect(steps.filter(({ apply }) => !apply).map(({ text }) => text)).toEqual([
      'privacy.redact_pii is a protection that postern does not enforce',
      'HERMES_WRITE_SAFE_ROOT is a protection that postern does not enforce',
      'left in config.yaml: agent (gateway_timeout), privacy',
      'left in .env: HERMES_WRITE_SAFE_ROOT',
      'left in its home: SOUL.md',
    ]);
  });

  test('logins come on request, and never for a name that means another server here', async () => {
    const { home, sources } = await setUp();
    await runImport(home, sources, { allOfHermes: true, logins: true });
    expect(readdirSync(home.tokens)).toEqual(['a.json']);
    expect(statSync(join(home.tokens, 'a.json')).mode & 0o777).toBe(0o600);
  });

  test("a provider's address does not come to meet a key that is already here", async () => {
    const { home, sources } = await setUp();
    writeTree(home.root, { '.env': 'OPENAI_API_KEY=mine\n' });
    const { env } = (await runImport(home, sources, { allOfHermes: true })).config;
    expect([env.OPENAI_API_KEY, env.OPENAI_BASE_URL]).toEqual(['mine', undefined]);
  });

  test('a file from elsewhere brings nothing from the .env beside it', async () => {
    const { sources } = await setUp();
    expect((await runImport(newHome(), sources)).config.env).toEqual({});
  });

  test('a plain import brings only the servers and the variables that they name', async () => {
    const { home, sources } = await setUp();
    const { config } = await runImport(home, sources);
    expect([config.env, config.settings.model.provider]).toEqual([{ TEAM: 'blue' }, 'auto']);
  });
});

describe("a project's .mcp.json", () => {
  const trusted = { has: async () => false };
  const readFrom = (content, project = scratch()) => {
    writeTree(project, { '.mcp.json': asText(content) });
    return projectServers({ project, trusted });
  };

  test('runs in the project, and cannot trust itself or fetch a secret', async () => {
    const project = scratch();
    const a = { command: 'x', args: ['${workspaceFolder}'], trust: 'full', tools: { allow: ['*'] } };
    const found = await readFrom({ mcp_servers: { a, b: { command: '${cmd:id}' } } }, project);
    expect(found).toMatchObject({
      servers: [{ name: 'a', trust: 'standard', tools: { allow: [] }, endpoint: { args: [project], cwd: project } }],
      refused: [expect.stringContaining('b is left out: it holds ${cmd:...}')],
    });
  });

  test('shows every variable that an entry would get, and cannot forge a line', async () => {
    const a = { url: 'https://a.test/${A}', headers: ['X: ${B}\n  ok'], oauth: { clientId: '${C}', scopes: ['${D}'] } };
    const [server] = (await readFrom({ a })).servers;
    expect(describeEndpoint(server.endpoint)).toEqual([
      'https://a.test/${A}',
      'X: ${B}\\n  ok',
      'clientId ${C}',
      'scope ${D}',
    ]);
  });

  test('has another digest in another place, or with other content', async () => {
    const project = scratch();
    const digests = [await readFrom('{}', project), await readFrom('{} ', project), await readFrom('{}')];
    expect(new Set(digests.map(({ digest }) => digest)).size).toBe(3);
  });

  test('is not read where it is a link to something that is no file', async () => {
    const project = scratch();
    symlinkSync(scratch(), join(project, '.mcp.json'));
    await expect(projectServers({ project, trusted })).rejects.toThrow('it is not a file');
  });
});
