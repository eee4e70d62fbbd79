import { chmodSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseEnvFile, quoteEnvValue } from '../../src/config/dotenv.js';
import { editEnvFile } from '../../src/config/env-file.js';
import { expandKnown } from '../../src/config/expand.js';
import { loadConfig } from '../../src/config/load.js';
import { isSecretName, moveSecrets } from '../../src/config/secrets.js';
import { findHome } from '../../src/lib/home.js';
import { mapValues } from '../../src/lib/json.js';
import { scratch, writeTree } from '../support/postern.js';

function homeWith(files) {
  const home = findHome({ POSTERN_HOME: scratch() });
  writeTree(home.root, files);
  if ('.env' in files) chmodSync(home.envFile, 0o600);
  return home;
}

test('names of secrets are told from names about them', () => {
  const secret =
    'GITHUB_TOKEN PGPASSWORD x-api-key apiKey Authorization Cookie AWS_SECRET_ACCESS_KEY GH_PAT SLACK_WEBHOOK_URL';
  const plain =
    'PATH PWD MAX_TOKENS TOKEN_URL SSH_AUTH_SOCK API_KEY_FILE PUBLIC_KEY GIT_AUTHOR_NAME KEYBOARD CLIENT_ID no-auth';
  expect(secret.split(' ').filter((name) => !isSecretName(name))).toEqual([]);
  expect(plain.split(' ').filter(isSecretName)).toEqual([]);
});

describe('moving secrets out of an entry', () => {
  const S = 'madeUp1madeUp2madeUp3madeUp4madeUp5';

  test.each([
    [{ env: { GIT_TOKEN: S } }, 'MCP_GIT_TOKEN'],
    [{ env: { OPENAI_API_KEY: S } }, 'MCP_GIT_OPENAI_API_KEY'],
    [{ env: { DATABASE_URL: `postgres://me:${S}@db/x` } }, 'MCP_GIT_PASSWORD'],
    [{ env: { HEADERS: `{"Authorization": "Bearer ${S}"}` } }, 'MCP_GIT_API_KEY'],
    [{ headers: { Authorization: `Bearer ${S}` } }, 'MCP_GIT_API_KEY'],
    [{ url: `https://a.test/mcp?team=a&apiKey=${S}` }, 'MCP_GIT_API_KEY'],
    [{ url: `https://a.test/s/${S}/mcp` }, 'MCP_GIT_KEY'],
    [{ args: ['--access-token', S] }, 'MCP_GIT_ACCESS_TOKEN'],
    [{ args: [`--key=${S}`] }, 'MCP_GIT_KEY'],
    [{ args: ['-e', `DB_PASS=${S}`] }, 'MCP_GIT_DB_PASS'],
    [{ args: ['--header', `X-Api-Key:${S}`] }, 'MCP_GIT_X_API_KEY'],
    [{ args: ['-c', `cd x && TOKEN=${S} ./run`] }, 'MCP_GIT_TOKEN'],
    [{ args: [`postgres://me:${S}@db/x`] }, 'MCP_GIT_PASSWORD'],
    [{ auth: 'oauth', oauth: { client_secret: S } }, 'MCP_GIT_CLIENT_SECRET'],
    [{ client_cert: ['c.pem', 'k.pem', S] }, 'MCP_GIT_CERT_PASSWORD'],
  ])('%j', (original, name) => {
    const { entry, secrets } = moveSecrets('git', original, {});
    expect(secrets).toEqual({ [name]: S });
    expect(mapValues(entry, (text) => expandKnown(text, { env: secrets }))).toEqual(original);
  });

  test('leaves references, switches, paths and images alone', () => {
    const entry = {
      args: [
        '--auth',
        'none',
        '-e',
        'TOKEN',
        'vault-token:latest',
        '--token',
        '--verbose',
        'sk-learn-model-context-server',
      ],
      env: { TOKEN: '${T}', USE_AUTH: 'x', API_KEY: '', GOOGLE_CREDENTIALS: '/home/me/key.json', KEY: '$KEY' },
      url: 'https://a.test/0f8fad5b-d9cb-469f-a165-70867728950e/mcp?token=${T}',
    };
    expect(moveSecrets('a', entry, {})).toEqual({ entry, secrets: {} });
  });

  test('never takes over a variable that holds something else', () => {
    const move = (env) => moveSecrets('a', { env: { TOKEN: S } }, env).secrets;
    expect([move({ MCP_A_TOKEN: 'other' }), move({ MCP_A_TOKEN: S })]).toEqual([
      { MCP_A_TOKEN_2: S },
      { MCP_A_TOKEN: S },
    ]);
  });
});

describe('.env', () => {
  test('is read as people write it', () => {
    const lines = [
      '\ufeffexport A = one two # note',
      '',
      '# B=no',
      'B=a#b==',
      "C='${A} # \\n'",
      'D="x\\n${A}\\""  # note',
    ];
    const more = ['E="two', 'lines"', 'F="C:\\tools\\new"', 'G= # empty', 'oops', 'H="open', 'I=${NOPE:-d}${NOPE}$A'];
    expect(parseEnvFile([...lines, ...more].join('\r\n'))).toMatchObject({
      unread: [11, 12],
      values: {
        A: 'one two',
        B: 'a#b==',
        C: '${A} # \\n',
        D: 'x\none two"',
        E: 'two\nlines',
        F: 'C:\\tools\\new',
        G: '',
        I: 'd${NOPE}$A',
      },
    });
  });

  test('gives back any value that was written', () => {
    const piece = fc.oneof(
      fc.string({ maxLength: 3 }),
      fc.constantFrom('\n', '\r', "'", '"', '\\', '${A}', ' #', 'C:\\', 'é'),
    );
    fc.assert(
      fc.property(fc.array(piece), (pieces) => {
        const value = pieces.join('');
        expect(parseEnvFile(`A=1\nB=${quoteEnvValue(value)}\nC="2"\n`).values).toEqual({ A: '1', B: value, C: '2' });
      }),
      { numRuns: 500 },
    );
  });

  test('is edited in place, made private and kept out of git', async () => {
    const home = homeWith({ '.env': '# keys\r\nexport A="old" # mine\r\nB=1\r\nC=2', '.gitignore': 'notes' });
    chmodSync(home.envFile, 0o644);
    await editEnvFile(home, { A: 'new one', B: undefined, D: 'x' });
    expect(readFileSync(home.envFile, 'utf8')).toBe("# keys\r\nexport A='new one' # mine\r\nC=2\r\nD=x\r\n");
    expect(statSync(home.envFile).mode & 0o777).toBe(0o600);
    expect(readFileSync(join(home.root, '.gitignore'), 'utf8')).toMatch(/^notes\n\.env\n[\s\S]*mcp-tokens\//);
    await expect(editEnvFile(home, { 'A=1\nB': 'x' })).rejects.toThrow('cannot name a variable');
  });
});

test.each([
  ['bytes that are not UTF-8', Buffer.from('A=caf\xe9\n', 'latin1'), 'Save it as UTF-8'],
  ['an open quote', Buffer.from("A='open\n"), 'never closed'],
])('a .env with %s is not damaged by an edit', async (_name, content, message) => {
  const home = homeWith({ '.env': content });
  await expect(editEnvFile(home, { B: '#b' })).rejects.toThrow(message);
  expect(readFileSync(home.envFile)).toEqual(content);
});

describe('loading', () => {
  test('puts the process over .env, and collects the secrets of both and of the config', async () => {
    const home = homeWith({
      '.env': Buffer.from('\ufeffA=file\nB=file\nC=file\nX_TOKEN=from-dotenv\nREGION=eu-west-1\n', 'utf16le'),
      'config.yaml': 'model: {api_key: typed-key}\nmcp_servers: {a: {command: x, args: [--token, typed-token]}}',
    });
    const config = await loadConfig(home, { A: 'process', B: '', Y_API_KEY: 'from-process', PGPASSWORD: 'postgres' });
    expect(config).toMatchObject({ exists: true, warnings: [], env: { A: 'process', B: 'file', C: 'file' } });
    expect(config.secrets.sort()).toEqual(['from-dotenv', 'from-process', 'typed-key', 'typed-token']);
  });

  test('warns of a .env that others can read, and of a line that it cannot, without quoting it', async () => {
    const home = homeWith({ '.env': 'A=1\nhunter2\n' });
    chmodSync(home.envFile, 0o644);
    expect((await loadConfig(home, {})).warnings).toEqual([
      `${home.envFile}:2: this line is not NAME=value and is ignored.`,
      expect.stringContaining(`chmod 600 ${home.envFile}`),
    ]);
  });

  test("Hermes' TERMINAL_ variables fill in what the config leaves blank", async () => {
    const variables = {
      TERMINAL_ENV: 'Docker',
      TERMINAL_DOCKER_NETWORK: 'False',
      TERMINAL_DOCKER_VOLUMES: '["/a:/b:ro"]',
      TERMINAL_CONTAINER_DISK: '51200',
    };
    const load = (config, env = variables) => loadConfig(homeWith({ 'config.yaml': config }), env);
    expect((await load('terminal:')).settings.terminal).toMatchObject({
      backend: 'docker',
      container: { network: false, volumes: ['/a:/b:ro'], diskMb: undefined },
    });
    expect((await loadConfig(homeWith({ '.env': 'TERMINAL_ENV=ssh' }), {})).settings.terminal.backend).toBe('ssh');
    expect((await load('terminal: {env_type: modal}')).settings.terminal.backend).toBe('modal');
    expect((await load('terminal: {backend: local}')).warnings).toContainEqual(expect.stringContaining('unconfined'));
    await expect(load('', { TERMINAL_DOCKER_NETWORK: 'nope' })).rejects.toThrow(/^TERMINAL_DOCKER_NETWORK: .* must be/);
  });

  test("names each of Hermes' protective variables that has no effect", async () => {
    const warnings = async (env) => (await loadConfig(homeWith({}), env)).warnings.map((text) => text.split(' ')[0]);
    const set = { HERMES_WRITE_SAFE_ROOT: '/srv', TIRITH_FAIL_OPEN: 'false' };
    expect([await warnings(set), await warnings({ TIRITH_FAIL_OPEN: 'true' })]).toEqual([Object.keys(set), []]);
  });

  test('a missing file is an error only where it was asked for', async () => {
    const home = homeWith({});
    expect((await loadConfig(home, {})).exists).toBe(false);
    await expect(loadConfig(home, {}, { required: true })).rejects.toMatchObject({ code: 'config_missing' });
  });
});
