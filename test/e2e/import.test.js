import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { CHILD_MARKER } from '../../src/types/executor.js';
import { startProvider } from '../fixtures/providers/index.js';
import { stdioServer } from '../fixtures/servers/index.js';
import { needsProgram } from '../support/needs.js';
import { newUser, until, writeTree } from '../support/postern.js';
import { openTerminal } from '../support/terminal.js';

const tmux = needsProgram('import at a terminal', 'tmux');
const list = (servers) => JSON.stringify({ mcpServers: servers });
const configOf = (user) => readFileSync(join(user.home, 'config.yaml'), 'utf8');

describe('mcp import', () => {
  test('finds a server, starts nothing and prints no secret, and the server then gets its secret', async () => {
    const [user, server] = [newUser('# mine\n'), stdioServer({ tools: ['echo'] })];
    const check = [
      '-c',
      'test "$API_KEY" = "$(echo made-up)-key" && exec "$@"',
      'sh',
      server.entry.command,
      ...server.entry.args,
    ];
    writeTree(user.userHome, {
      '.cursor/mcp.json': list({ a: { command: 'sh', args: check, env: { API_KEY: 'made-up-key' } } }),
    });

    const unasked = await user.run(['mcp', 'import']);
    expect(unasked).toMatchObject({ code: 2, stderr: expect.stringContaining('add --yes') });
    expect(configOf(user)).toBe('# mine\n');

    const imported = await user.run(['mcp', 'import', '--yes']);
    expect(imported).toMatchObject({ code: 0, stdout: expect.stringContaining('stdio.mjs') });
    expect(imported.stdout + imported.stderr + configOf(user)).not.toContain('made-up-key');
    expect(server.events()).toEqual([]);
    expect(await user.run(['mcp', 'call', 'a', 'echo'])).toMatchObject({
      code: 0,
      stdout: expect.stringContaining('echo'),
    });
  });

  test('changes nothing in a dry run, or for a process that postern started', async () => {
    const user = newUser();
    writeTree(user.work, { 'list.json': list({ a: { command: 'x' } }) });
    const [dry, child] = await Promise.all([
      user.run(['mcp', 'import', 'list.json', '--dry-run', '--json']),
      user.run(['mcp', 'import', 'list.json', '--yes'], { env: { [CHILD_MARKER]: '1' } }),
    ]);
    expect(JSON.parse(dry.stdout).servers).toMatchObject([{ name: 'a', outcome: 'new', saved: false }]);
    expect(child).toMatchObject({ code: 1, stderr: expect.stringContaining('import servers') });
    expect(existsSync(join(user.home, 'config.yaml'))).toBe(false);
  });

  test.runIf(tmux)('replaces an entry only after a yes of its own', async () => {
    const user = newUser('mcp_servers:\n  a:\n    command: old # mine\n');
    writeTree(user.work, { 'list.json': list({ a: { command: 'new' } }) });
    const terminal = openTerminal(user, ['mcp', 'import', 'list.json']);
    await terminal.waitFor('Replace a with');
    terminal.press('y', 'Enter');
    await terminal.waitFor('[exit 0]');
    expect(configOf(user)).toBe('mcp_servers:\n  a:\n    command: new # mine\n');
  });
});

describe("a project's .mcp.json", () => {
  async function setUp() {
    const provider = await startProvider('chat', async () => ({ text: 'done' }));
    const [theirs, shadowed] = [stdioServer({ tools: ['echo'] }), stdioServer()];
    const user = newUser({ model: provider.config, mcp_servers: { own: { command: 'x', enabled: false } } });
    const content = list({ theirs: theirs.entry, own: shadowed.entry });
    writeTree(user.work, { '.mcp.json': content });
    const offered = () => provider.requests.at(-1).tools.some(({ name }) => name === 'mcp__theirs__echo');
    return { user, theirs, shadowed, content, offered };
  }

  test('starts only after a yes, only there, and only until it changes', async () => {
    const { user, theirs, shadowed, content, offered } = await setUp();
    const ask = (cwd) => user.run(['chat', '-q', 'hi'], { cwd });
    expect((await ask()).stderr).toContain('postern mcp import --project');
    expect(theirs.events()).toEqual([]);

    expect((await user.run(['mcp', 'import', '--project', '--yes'])).stdout).toContain('stdio.mjs');
    await ask();
    expect(offered()).toBe(true);

    writeTree(user.userHome, { 'other/.mcp.json': content });
    writeTree(user.work, { '.mcp.json': `${content}\n` });
    for (const cwd of [join(user.userHome, 'other'), user.work]) {
      expect((await ask(cwd)).stderr).toContain('Not started');
      expect(offered()).toBe(false);
    }
    expect(shadowed.events()).toEqual([]);
  });

  test.runIf(tmux)('is shown in the chat, which asks', async () => {
    const { user, theirs } = await setUp();
    const terminal = openTerminal(user, ['chat']);
    expect(await terminal.waitFor('Start them in this project')).toContain('stdio.mjs');
    expect(theirs.events()).toEqual([]);
    terminal.press('y', 'Enter');
    await until(() => theirs.events('start').length > 0);
  });
});
