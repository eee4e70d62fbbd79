import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { reportOnConfig } from '../../src/apps/cli/commands/config/report.js';
import { editConfig } from '../../src/config/edit.js';
import { parseLayer } from '../../src/config/layers/chain.js';
import { layeredSettings } from '../../src/config/layers/merge.js';
import { loadConfig } from '../../src/config/load.js';
import { findHome } from '../../src/lib/home.js';
import { judgeCommand } from '../../src/policy/command/index.js';
import { guardsOn } from '../../src/policy/paths.js';
import { planView } from '../../src/sandbox/native/view.js';
import { findKnownPaths } from '../../src/types/known-paths.js';
import { scratch, writeTree } from '../support/postern.js';

const lay = (shared, own, env) => layeredSettings([parseLayer(shared, 'shared')], parseLayer(own, 'own'), env);

function machine(files, env = {}) {
  const HOME = scratch();
  writeTree(HOME, files);
  const home = findHome({ HOME });
  return { HOME, home, load: () => loadConfig(home, { HOME, ...env }) };
}
const OWN = '.postern/config.yaml';

describe('extends', () => {
  test('follows ~, relative paths and chains, from where a linked file really is', async () => {
    const { HOME, home, load } = machine({
      'fleet/machines/a.yaml': 'extends: ../team.yaml\napprovals: {deny: c}',
      'fleet/team.yaml':
        '\ufeffextends: ~/base.yaml\r\napprovals: {deny: [b, a], timeout: 2}\r\ncatalog: {folders: ours}',
      'base.yaml': 'approvals: {deny: [a], timeout: 1}\nagent: {max_turns: 7}',
    });
    mkdirSync(home.root);
    symlinkSync(join(HOME, 'fleet/machines/a.yaml'), home.configFile);
    const { settings, warnings } = await load();
    expect(warnings).toEqual([]);
    expect(settings).toMatchObject({
      maxSteps: 7,
      approvals: { deny: ['a', 'b', 'c'], timeoutMs: 2000 },
      catalog: { folders: [join(HOME, 'fleet/ours')] },
    });
  });

  const chain = Object.fromEntries([...Array(10).keys()].map((n) => [`s${n || ''}.yaml`, `extends: s${n + 1}.yaml`]));
  test.each([
    [{}, /config.yaml:2: extends names .*s.yaml, which does not exist/],
    [{ 's.yaml': '# nothing yet' }, /config.yaml:2: .* holds no settings/],
    [{ 's.yaml/x': '' }, /config.yaml:2: .* is not a file/],
    [{ 's.yaml': 'extends: .postern/config.yaml' }, /s.yaml:1: extends goes round in a circle/],
    [{ 's.yaml': 'extends: [a, b]' }, /s.yaml:1: extends must be the path of one file/],
    [{ 's.yaml': 'extends: https://example.com/a.yaml' }, /s.yaml:1: .* not an address/],
    [{ 's.yaml': 'extends: ${HOME}/a.yaml' }, /s.yaml:1: .* no variable can choose/],
    [{ 's.yaml': 'a: 1\n<<<<<<< HEAD\nb: 1\n=======\n' }, /s.yaml:2: /],
    [{ 's.yaml': 'a: 1\napprovals: strict' }, /s.yaml:2: approvals must be a section/],
    [{ 's.yaml': 'approvals:\n  mode: never' }, /s.yaml:2: approvals.mode must be/],
    [{ 's.yaml': 'approvals:\n  deny:\n    - a\n    - b: c' }, /s.yaml:4: approvals.deny.1 must be text/],
    [chain, /more than 8 files/],
  ])('stops at a shared file that cannot be used: %#', async (files, message) => {
    const own = 'approvals: {mode: manual, deny: [x]}\nextends: ../s.yaml';
    await expect(machine({ [OWN]: own, ...files }).load()).rejects.toThrow(message);
  });

  test('a config that is a link to nothing is not an absent one', async () => {
    const { home, load } = machine({ '.postern/x': '' });
    symlinkSync('gone.yaml', home.configFile);
    await expect(load()).rejects.toThrow('is a link to nothing');
  });

  test('remarks name the file that has the value', () => {
    const { settings, warnings } = lay(
      'aprovals: {}\nmcp_servers:\n  a:\n    timeout: soon\n  b:\n    command: x\n    tools:\n      exclude: {a: b}',
      'mcp_servers:\n  a:\n    command: x\n    lasy: true',
    );
    expect(warnings.map((text) => text.split(' ', 2).join(' '))).toEqual([
      'shared:1: aprovals',
      'own:4: mcp_servers.a.lasy',
    ]);
    expect(settings.servers.map(({ problem }) => problem.split(' ')[0])).toEqual(['shared:4:', 'shared:8:']);
  });
});

describe('a value of the machine', () => {
  const server = (shared, own) => lay(`mcp_servers: {a: ${shared}}`, `mcp_servers: {a: ${own}}`).settings.servers[0];

  test('wins under any spelling, and leaves its neighbours', () => {
    expect(lay('model: {base_url: a, default: m}', 'model: {url: b}').settings.model).toMatchObject({
      baseUrl: 'b',
      name: 'm',
    });
    expect(lay('model: {provider: p, name: m}', 'model: n').settings.model).toMatchObject({ provider: 'p', name: 'n' });
    expect(server('{command: x, args: [a], env: {A: 1, B: 2}}', '{args: [b], env: {B: 007}}').endpoint).toMatchObject({
      args: ['b'],
      env: { A: '1', B: '007' },
    });
    expect(server('{command: x, disabled: true}', '{enabled: true}').enabled).toBe(true);
    expect(server('{url: "http://a"}', '{command: " x "}').endpoint).toMatchObject({
      transport: 'stdio',
      command: 'x',
    });
  });

  test("that names another provider gets none of the shared one's key or address", () => {
    const { model } = lay('model: {provider: custom, base_url: a, api_key: k}', 'model: {provider: openai}').settings;
    expect([model.provider, model.baseUrl, model.apiKey]).toEqual(['openai', undefined, undefined]);
  });

  const RULES = `
approvals: {deny: [d], ask: [a]}
tools: {disabled: [t]}
skills: {disabled: [s]}
security: {website_blocklist: {enabled: true, domains: [w.example]}}
mcp_servers: {db: {command: x, tools: {ask: [q], exclude: [e]}}}`;

  test('never removes a rule, whatever it puts at the rule or above it', () => {
    const paths = [
      ...['approvals.deny', 'approvals.ask', 'tools.disabled', 'skills.disabled', 'approvals.cron_mode'],
      ...['security.website_blocklist.enabled', 'security.website_blocklist.domains'],
      ...['mcp_servers.db.tools.ask', 'mcp_servers.db.tools.exclude', 'mcp_servers.db.command'],
    ].flatMap((path) => path.split('.').map((_, at, steps) => steps.slice(0, at + 1)));
    const value = fc.constantFrom(null, '', [], {}, false, 'off', 'approve', 0, ['other'], { other: null });
    const put = (into, [step, ...rest], item) => ({
      ...(into?.constructor === Object && into),
      [step]: rest.length ? put(into?.[step], rest, item) : item,
    });
    let loaded = 0;
    const holds = (changes) => {
      let settings;
      try {
        ({ settings } = lay(RULES, stringify(changes.reduce((own, [path, item]) => put(own, path, item), {}))));
      } catch (error) {
        return expect(error.code).toBe('config_invalid');
      }
      loaded++;
      const { approvals, tools, skills, security, servers } = settings;
      const lists = [approvals.deny, approvals.ask, tools.disabled, skills.disabled, security.addresses.blockedDomains];
      expect([...lists.map(([first]) => first), approvals.cronMode]).toEqual(['d', 'a', 't', 's', 'w.example', 'deny']);
      const [db] = servers;
      if (!db.problem) expect([db.tools.ask[0], db.tools.shared[0].exclude]).toEqual(['q', ['e']]);
    };
    const change = fc.tuple(fc.constantFrom(...paths), value);
    fc.assert(
      fc.property(fc.array(change, { minLength: 1, maxLength: 3 }), (changes) => void holds(changes)),
      { numRuns: 150 },
    );
    expect(loaded).toBeGreaterThan(25);
  });

  const db = (keys) => `mcp_servers: {db: {command: x, ${keys}}}`;
  test.each([
    ['approvals: {mode: manual}', 'approvals: {mode: no}'],
    ['approvals: {mode: smart}', 'approvals: {mode: OFF}'],
    ['approvals: {mode: manual}', 'approvals: {skip_when_confined: true}'],
    ['approvals: {ask: a}', 'approvals: {single_query_mode: allow}'],
    [db('tools: {ask: a}'), 'approvals: {cron_mode: approve}'],
    [db('trust: untrusted'), 'approvals: {mode: off}'],
    [db('trust: untrusted'), db('trust: standard')],
    [db('trust: standard'), db('tools: {allow: "*"}')],
    [db('tools: {allow: [a]}'), db('tools: {allow: [a, b]}')],
    [db('sandbox: true'), db('sandbox: false')],
    [db('sandbox: true'), db('sandbox: {network: true}')],
    [db('sampling: {enabled: no}'), db('sampling: {enabled: yes}')],
    [db('sampling: {allowed_models: a}'), db('sampling: {allowed_models: []}')],
    ['security: {allow_private_urls: false}', 'browser: {allow_private_urls: true}'],
    ['security: {allow_private_urls: false}', 'security: {private_allowlist: [10.0.0.0/8]}'],
    ['security: {tirith_fail_open: false}', 'security: {tirith_fail_open: 1}'],
    ['terminal: {backend: docker}', 'terminal: {env_type: Local}'],
    ['terminal: {backend: docker, docker_network: false}', 'terminal: {container_network: true}'],
    ['gateway: {owners: [1]}', 'gateway: {owners: [1, 2]}'],
    ['platform_toolsets: {slack: [web]}', 'platform_toolsets: {slack: [all]}'],
  ])('under %s, is ignored with a warning: %s', (shared, own) => {
    const { settings, warnings } = lay(shared, own);
    expect(settings).toEqual(lay(shared, '').settings);
    expect(warnings).toEqual([
      expect.stringMatching(/^own:1: \S+ is ignored, because it would loosen \S+ of shared:1\.$/),
    ]);
  });

  test('may be stricter, and is free where the shared file is silent', () => {
    const { settings, warnings } = lay(
      `approvals: {mode: off}\ngateway: {owners: [1, 2]}\n${db('trust: full, sandbox: false')}`,
      `approvals: {mode: smart, cron_mode: approve}\ngateway: {owners: 2}\n${db('trust: untrusted, sandbox: true')}`,
    );
    expect(warnings).toEqual([]);
    expect(settings).toMatchObject({
      approvals: { mode: 'smart', cronMode: 'approve' },
      gateway: { owners: ['2'] },
      servers: [{ trust: 'untrusted', endpoint: { sandbox: { network: false } } }],
    });
  });

  test('in a variable does not beat the shared file', () => {
    expect(lay('terminal: {backend: docker}', '', { TERMINAL_ENV: 'local' }).settings.terminal.backend).toBe('docker');
  });
});

test('an edit that would be ignored is refused', async () => {
  const { home, HOME } = machine({ [OWN]: 'extends: ~/s.yaml\n', 's.yaml': '\napprovals: {mode: manual}' });
  const edit = editConfig(home.configFile, (draft) => draft.set(['approvals', 'mode'], 'off'), HOME);
  await expect(edit).rejects.toThrow(/s.yaml:2, so nothing was changed/);
  expect(readFileSync(home.configFile, 'utf8')).toBe('extends: ~/s.yaml\n');
});

test('a shared file is guarded as the config is, under both of its names', () => {
  const { HOME, home } = machine({ 'app/.git/HEAD': '', 'app/v1/s.yaml': 'a: 1' });
  const project = join(HOME, 'app');
  symlinkSync('v1', join(project, 'now'));
  const knownPaths = findKnownPaths(home, project, [join(project, 'now/s.yaml')]);
  const rules = (line) => judgeCommand(line, { cwd: project, knownPaths, deny: [], ask: [] }).map(({ rule }) => rule);
  for (const name of ['now/s.yaml', 'v1/s.yaml']) {
    expect(guardsOn('write', join(project, name), knownPaths)).toMatchObject([
      { rule: 'postern-settings', level: 'deny' },
    ]);
    expect(rules(`echo x > ${name}`)).toContain('postern-settings');
  }
  for (const line of ['git stash', 'ln -sfn v0 now', 'mv v1 v2', 'mv -T v0 now'])
    expect(rules(line)).toContain('postern-shared-config');
  for (const line of ['git status', 'touch notes.md', 'mkdir -p build', 'cp ../a.txt .'])
    expect(rules(line), line).toEqual([]);
  const view = planView({ read: [], write: [project], programs: [] }, knownPaths, {});
  expect(view.rules).toContainEqual({ path: join(project, 'v1/s.yaml'), access: 'hidden', isFolder: false });
});

test('the report holds no secret, and keeps references and plain values', async () => {
  const shared = `
store: {url: "host=db password=LEAK1 user=me"}
security: {redact_secrets: false}
model: {api_key: LEAK2, max_tokens: 900, key_env: MY_KEY, extra_headers: {X-Org: LEAK3, Accept: text/plain}}
providers: {p: {api_key: "\${KEY:-LEAK4}", key_cmd: vault read --token LEAK5, base_url: "https://LEAK6@a.example/v1?key=LEAK7"}}
telegram: {token: 777000777, api_keys: [LEAK8]}
mcp_servers:
  a:
    command: run
    args: [--token, LEAK9, "postgres://me:LEAK10@db/x", "--db=\${DB:-postgres://me:LEAK11@db/x}", "--note=\${NOTE}"]
    env: {TOKEN: "\${TOKEN}", PASSWORD: "LEAK12-\${N}", ODD: LEAK13, COPY: from-LEAK14-env, LEVEL: debug, PIN_SECRET: "\${cmd:echo LEAK15}"}
    secret_variables: [ODD]
  b:
    url: "https://me:LEAK16\${N}@b.example/mcp?api_key=\${K}"
    auth: oauth
    headers: {Authorization: "Bearer \${TOKEN}", Cookie: a=LEAK17}
    oauth: {client_secret: LEAK18}
    client_cert: [c.pem, k.pem, LEAK19]
`;
  const files = { [OWN]: 'extends: ~/s.yaml', 's.yaml': shared, '.postern/.env': 'MY_TOKEN=from-LEAK14-env' };
  const report = reportOnConfig(await machine(files, { TOKEN: 'LEAK20-long', NOTE: 'LEAK21' }).load());
  expect(JSON.stringify(report).match(/LEAK\d+|777000777/g)).toBeNull();
  expect(report.config).toMatchObject({
    model: { max_tokens: 900, key_env: 'MY_KEY', extra_headers: { Accept: 'text/plain' } },
    mcp_servers: {
      a: { env: { TOKEN: '${TOKEN}', LEVEL: 'debug' }, secret_variables: ['ODD'] },
      b: {
        url: expect.stringContaining('@b.example/mcp?api_key=${K}'),
        auth: 'oauth',
        headers: { Authorization: 'Bearer ${TOKEN}' },
      },
    },
  });
});
