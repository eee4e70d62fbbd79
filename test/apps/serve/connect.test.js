import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { planConnection } from '../../../src/apps/serve/connect/index.js';
import { parseDocument } from '../../../src/import/document.js';
import { scratch } from '../../support/postern.js';

const launch = {
  name: 'postern-hub',
  command: 'C:\\Program Files\\node.exe',
  args: ['a "b"', 'mcp'],
  env: { POSTERN_HOME: '/h' },
  isHub: true,
};

function plan(client, text) {
  const connection = planConnection(client, launch, { env: {}, userHome: scratch(), platform: 'linux' });
  if (text !== undefined) {
    mkdirSync(dirname(connection.file), { recursive: true });
    writeFileSync(connection.file, text);
  }
  return { ...connection, read: () => readFileSync(connection.file, 'utf8') };
}

test.each([
  ['Claude Code', 'mcpServers', { type: 'stdio', command: launch.command, args: launch.args }],
  ['claude-desktop', 'mcpServers', { command: launch.command, env: launch.env }],
  ['cursor', 'mcpServers', { args: launch.args }],
  ['vs-code', 'servers', { type: 'stdio', args: launch.args }],
  ['gemini-cli', 'mcpServers', { args: launch.args }],
  ['codex', 'mcp_servers', { command: launch.command, args: launch.args, env: launch.env, required: true }],
  ['opencode', 'mcp', { type: 'local', command: [launch.command, ...launch.args], environment: launch.env }],
])('%s gets an entry in its own form, once', async (client, key, entry) => {
  const { write, read, text, file } = plan(client);
  expect([await write(false), await write(false)]).toEqual([true, false]);
  expect(read()).toBe(text);
  expect(parseDocument(read(), file).data).toMatchObject({ [key]: { 'postern-hub': entry } });
});

test('a JSON file keeps its mark, line ends, comments and other entries', async () => {
  const lines = [
    '\ufeff{',
    '\t// mine',
    '\t"servers": {',
    '\t\t"old": { "command": "x" }, // keep',
    '\t},',
    '\t"inputs": []',
    '}',
    '',
  ];
  const { write, read } = plan('vscode', lines.join('\r\n'));
  await write(false);
  expect(read().split('\r\n')).toEqual(expect.arrayContaining(lines));
  expect(read()).not.toMatch(/[^\r]\n/);
});

test('a different entry is replaced only when forced, and TOML keeps the rest', async () => {
  const rest = '# about other\n[mcp_servers.other]\ncommand = "y" # why\n';
  const text = `model = "m"\n\n[mcp_servers."postern-hub"]\ncommand = "old"\n[mcp_servers.postern-hub.env]\nA = "1"\n${rest}`;
  const { write, read } = plan('codex', text);
  await expect(write(false)).rejects.toThrow('--force');
  expect(read()).toBe(text);
  await write(true);
  expect(read()).toContain(`model = "m"\n\n${rest}\n[mcp_servers.postern-hub]\n`);
  expect(read()).not.toMatch(/"old"|A = /);
});

test.each([
  ['cursor', '{"mcpServers": {', 'not valid JSON'],
  ['cursor', '{"mcpServers": []}', '--print'],
  ['codex', 'mcp_servers = { other = { command = "y" } }\n', '--print'],
])('a %s file that cannot be edited safely stays as it is: %s', async (client, text, advice) => {
  const { write, read } = plan(client, text);
  await expect(write(true)).rejects.toThrow(advice);
  expect(read()).toBe(text);
});
