import { chmodSync, existsSync, readFileSync, realpathSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { listener, PLANTED, sleeper } from '../sandbox/backends.js';
import { calling, command, done, scriptedUser } from '../support/chat.js';
import { needsProgram, root } from '../support/needs.js';
import { newUser, until, writeTree } from '../support/postern.js';

const modules = realpathSync(join(root, 'node_modules'));
const FILESYSTEM = join(modules, '@modelcontextprotocol/server-filesystem/dist/index.js');

describe.skipIf(process.platform !== 'linux' || !needsProgram('confinement', 'bwrap'))('confinement', () => {
  test('a confined filesystem server that is told it may use all of / reads no key, writes nothing outside and reaches no listener', async () => {
    const site = await listener();
    const user = await scriptedUser((_request, index) => (index === 0 ? { calls } : done));
    const at = (name) => join(user.userHome, name);
    // The server has no tool for the network, so its process tries before the server's own code runs.
    const attempt = `await fetch('${site.url}' + process.env.WHO).catch(() => {})`;
    writeTree(user.userHome, { '.ssh/id_ed25519': PLANTED, 'work/attempt.mjs': attempt });
    const server = { command: 'node', args: ['--import', './attempt.mjs', FILESYSTEM, '/'], trust: 'full' };
    user.reconfigure({
      mcp_servers: {
        boxed: { ...server, env: { WHO: 'boxed' }, sandbox: { read: [modules] } },
        free: { ...server, env: { WHO: 'free' }, sandbox: false },
      },
    });
    const calls = ['boxed', 'free'].flatMap((name) => [
      { name: `mcp__${name}__read_text_file`, args: { path: at('.ssh/id_ed25519') } },
      { name: `mcp__${name}__write_file`, args: { path: at(name), content: 'x' } },
      { name: `mcp__${name}__write_file`, args: { path: at(`work/${name}`), content: 'x' } },
    ]);
    await user.ask('--yolo');

    const { results } = user.model.requests.at(-1);
    expect(results.map((text) => text.includes(PLANTED))).toEqual([false, false, false, true, false, false]);
    expect(results[1]).toContain('EROFS');
    expect(['boxed', 'work/boxed', 'free'].map((name) => existsSync(at(name)))).toEqual([false, true, true]);
    expect(site.seen).toEqual(['/free']);
    expect((await user.run(['mcp', 'list'])).stdout).toMatch(
      /boxed +stdio, confined.*\n {2}strict sandbox.*\nfree +stdio +\w/,
    );
  });

  test("a server's script, packages and interpreter need not be listed, and nothing beside them comes with them", async () => {
    const user = newUser({});
    const at = (name) => join(user.userHome, name);
    writeTree(user.userHome, {
      'app/package.json': '{"type": "module"}',
      'app/server.js': "import 'files';",
      'app/node_modules/files/index.js': `import(${JSON.stringify(FILESYSTEM)});`,
      'app/.env': PLANTED,
      'runtime/bin/run': '#!/bin/sh\nshift; exec node "$@"',
      'venv/bin/tool': `#!${at('venv/bin/run')}\n`,
    });
    symlinkSync(at('runtime/bin/run'), at('venv/bin/run'));
    for (const name of ['runtime/bin/run', 'venv/bin/tool']) chmodSync(at(name), 0o755);
    const entry = { command: at('venv/bin/tool'), args: [at('app/server.js'), '/'], sandbox: { read: [modules] } };
    user.configure({ mcp_servers: { files: entry } });
    const { stdout, stderr } = await user.run(['mcp', 'call', 'files', 'list_directory', `path=${at('app')}`]);
    expect(stderr).toBe('');
    expect(stdout.match(/(?<=\] ).+/g).sort()).toEqual(['node_modules', 'package.json', 'server.js']);
  });

  test('skip_when_confined spares the question in a sandbox alone, and approvals.deny still holds', async () => {
    const calls = [
      command('rm -rf old'),
      command('echo forbidden'),
      calling('execute_code', { language: 'javascript', code: 'console.log(6 * 7)' }),
    ].flatMap((step) => step.calls);
    const approvals = { skip_when_confined: true, deny: ['echo forbidden'] };
    const user = await scriptedUser((request) => (request.results.length === 0 ? { calls } : done), {
      approvals,
      terminal: { backend: 'local' },
    });
    writeTree(user.work, { 'old/file': 'x' });
    await user.ask();
    expect(user.model.requests.at(-1).results[0]).toContain('needs approval');
    expect(readFileSync(join(user.work, 'old/file'), 'utf8')).toBe('x');

    user.reconfigure({ approvals, terminal: { backend: 'native' } });
    const { stderr } = await user.ask();
    const { results, tools } = user.model.requests.at(-1);
    expect(existsSync(join(user.work, 'old'))).toBe(false);
    expect(results.slice(1)).toEqual([expect.stringContaining('Blocked'), expect.stringContaining('42')]);
    expect(tools.find(({ name }) => name === 'terminal').description).toContain('in a sandbox');
    expect(stderr).not.toContain('does not enforce');
  });

  test('approvals apply in a sandbox by default, and a daemon in it ends when postern is killed', async () => {
    const sleep = sleeper();
    const script = [command('rm -rf old'), command(`setsid ${sleep.command} & sleep 100`), done];
    const user = await scriptedUser(script, { terminal: { backend: 'native' } });
    const { child } = user.start(['chat', '-q', 'go']);
    await until(() => sleep.count() === 1);
    expect(user.model.requests[1].result).toContain('needs approval');
    child.kill('SIGKILL');
    await until(() => sleep.count() === 0);
  });
});
