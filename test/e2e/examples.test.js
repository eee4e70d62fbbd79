import { execFile } from 'node:child_process';
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { calling, scriptedUser } from '../support/chat.js';
import { needsProgram, root } from '../support/needs.js';
import { newUser } from '../support/postern.js';

const run = promisify(execFile);
const sqliteServer = needsProgram('the log and SQL example', 'mcp-server-sqlite');

test("the README's first tool call works", async () => {
  const firstScreen = readFileSync(join(root, 'README.md'), 'utf8').split('\n').slice(0, 40).join('\n');
  const [, words] = /^npm start -- (--config examples\/filesystem\.yaml [^#\n]*)/m.exec(firstScreen);
  const result = await newUser().run(words.trim().split(' '), { cwd: root });
  expect(result).toMatchObject({ code: 0, stdout: expect.stringContaining('package.json') });
});

test('the library example lists, calls and asks', async () => {
  const { mcp_servers } = parse(readFileSync(join(root, 'examples/filesystem.yaml'), 'utf8'));
  const script = ({ result }) =>
    result ? { text: /MIT License/.exec(result)[0] } : calling('mcp__filesystem__read_text_file', { path: 'LICENSE' });
  const user = await scriptedUser(script, { mcp_servers });
  const args = ['examples/library.mjs', join(user.home, 'config.yaml'), 'Which licence?'];
  const { stdout } = await run(process.execPath, args, { cwd: root, env: user.env });
  expect(stdout).toMatch(/^filesystem has \d+ tools\n[\s\S]*package\.json[\s\S]*\nMIT License\n$/);
});

test.skipIf(!sqliteServer)(
  'one turn reads a log through a Node server and queries SQLite through a Python one',
  async () => {
    const script = ({ result }, index) => {
      if (index === 0) return calling('mcp__files__read_text_file', { path: 'app.log' });
      const orders = [...result.matchAll(/ERROR order=(\d+)/g)].map(([, id]) => id);
      if (index === 1)
        return calling('mcp__shop__read_query', { query: `SELECT customer FROM orders WHERE id IN (${orders})` });
      return { text: result.match(/shop-\w+/g).join(' and ') };
    };
    const user = await scriptedUser(script);
    cpSync(join(root, 'examples/logs-and-sql'), user.work, { recursive: true });
    await run('python3', ['make-database.py'], { cwd: user.work });
    // The same servers, from the copies at hand, so that the test downloads nothing.
    const { files, shop } = parse(readFileSync(join(user.work, 'config.yaml'), 'utf8')).mcp_servers;
    const filesystem = join(root, 'node_modules/@modelcontextprotocol/server-filesystem/dist/index.js');
    user.reconfigure({
      mcp_servers: {
        files: { ...files, command: process.execPath, args: [filesystem, files.args.at(-1)] },
        shop: { ...shop, command: sqliteServer, args: shop.args.slice(-2) },
      },
    });
    await run(process.execPath, [join(root, 'dist/postern.js'), 'mcp', 'test', 'shop'], {
      cwd: user.work,
      env: user.env,
    });
    expect(await user.ask('-t', 'files,shop')).toMatchObject({ code: 0, stdout: 'shop-east and shop-west\n' });
    expect(user.model.requests[0].tools.map(({ name }) => name).sort()).toEqual([
      ...['list_directory', 'read_text_file'].map((name) => `mcp__files__${name}`),
      ...['describe_table', 'list_tables', 'read_query'].map((name) => `mcp__shop__${name}`),
      'read_result',
    ]);
  },
);
