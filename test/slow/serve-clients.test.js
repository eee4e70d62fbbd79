import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { stdioServer } from '../fixtures/servers/index.js';
import { everythingServer } from '../fixtures/servers/reference.js';
import { hasCodex, scriptedCodex } from '../support/codex.js';
import { available } from '../support/needs.js';
import { bin, newUser, until } from '../support/postern.js';

const run = promisify(execFile);
const fixture = (name) => join(import.meta.dirname, '../fixtures/clients', name);

const python = process.env.POSTERN_TEST_PYTHON;
const hasPython = available(
  'the Python client',
  'POSTERN_TEST_PYTHON, a Python with the mcp package',
  python && existsSync(python),
);

describe.runIf(hasPython).each(['stdio', 'http'])('the Python SDK over %s', (transport) => {
  async function drive(user, flags, calls) {
    let server = { command: process.execPath, args: [bin, 'mcp', 'serve', ...flags], env: user.env, cwd: user.work };
    if (transport === 'http') {
      const token = (await user.run(['token', 'create', 'python', '--elicit-approvals'])).stdout.trim();
      const { output } = user.start(['mcp', 'serve', ...flags, '--http', '0']);
      const [url] = await until(() => output.stderr.match(/http:\S+\/mcp/));
      server = { url, headers: { Authorization: `Bearer ${token}` } };
    }
    return JSON.parse(
      (await run(python, [fixture('python.py'), JSON.stringify({ server, calls })], { env: user.env })).stdout,
    );
  }

  test('uses the hub', async () => {
    const servers = { all: (await everythingServer('stdio')).entry, db: stdioServer({ tools: ['drop_table'] }).entry };
    const seen = await drive(
      newUser({ mcp_servers: servers }),
      ['--hub'],
      [
        ['all__get-sum', { a: 2, b: 3 }],
        ['all__get-structured-content', { location: 'Chicago' }],
        ['all__trigger-long-running-operation', { duration: 0.2, steps: 2 }],
        ['all__trigger-sampling-request', { prompt: 'Hum.' }],
        ['db__drop_table', {}],
      ],
    );
    expect(seen.results.map(({ isError }) => isError)).toEqual(Array(5).fill(false));
    expect(seen.results.map(({ content }) => content[0].text)).toEqual(
      ['is 5', 'temperature', 'completed', 'from Python', 'drop_table {}'].map((part) => expect.stringContaining(part)),
    );
    expect(seen).toMatchObject({ read: 1, asked: [expect.stringContaining('db: drop_table')] });
    expect(seen.progress).toContain(1);
    expect(seen.prompts).toContain('all__simple-prompt');
  });

  test('uses the bridge', async () => {
    const seen = await drive(
      newUser({}),
      [],
      [
        ['conversations_list', {}],
        ['permissions_list_open', {}],
      ],
    );
    expect(seen.tools).toContain('events_wait');
    expect(seen.results).toMatchObject([{ structuredContent: { count: 0 } }, { structuredContent: { count: 0 } }]);
  });
});

test.runIf(hasCodex)('Codex CLI calls the hub and the bridge through the entries that connect wrote', async () => {
  const user = newUser({ mcp_servers: { notes: stdioServer().entry } });
  const codex = await scriptedCodex(user, [
    { calls: [{ namespace: 'mcp__postern_hub', name: 'notes__echo', args: { text: 'through' } }] },
    { calls: [{ namespace: 'mcp__postern', name: 'conversations_list', args: {} }] },
    { text: 'Both answered.' },
  ]);
  await codex.connect(['mcp', 'connect', 'codex'], 'required = true\n');
  await codex.connect(['mcp', 'connect', 'codex', '--hub']);
  const { stdout } = await codex.exec();
  expect(stdout).toContain('Both answered.');
  expect(codex.model.requests.at(-1).results).toEqual([
    expect.stringContaining('through'),
    expect.stringMatching(/"count": ?0/),
  ]);
  expect(JSON.parse((await user.run(['audit', '--json'])).stdout)).toMatchObject([
    { server: 'notes', tool: 'echo', principal: 'client:stdio', outcome: 'ok' },
    { server: null, tool: 'conversations_list', principal: 'client:stdio', outcome: 'ok' },
  ]);
});
