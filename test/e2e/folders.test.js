import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { filesystemServer } from '../fixtures/servers/reference.js';
import { newUser, scratch, writeTree } from '../support/postern.js';

const { command, args } = filesystemServer().entry;

async function servedElsewhere(user) {
  const elsewhere = scratch();
  writeTree(elsewhere, { 'tools/s.mjs': 'process.exit(7)', 'data/other': '' });
  return (await user.run(['mcp', 'call', 'files', 'list_allowed_directories'], { cwd: elsewhere })).stdout;
}

test("a project's imported server runs its own program on its own folder, from anywhere", async () => {
  const user = newUser();
  const files = { command: './tools/node', args: ['${workspaceFolder}/tools/s.mjs', 'data'] };
  writeTree(user.work, {
    '.vscode/mcp.json': JSON.stringify({ servers: { files } }),
    'tools/s.mjs': `import ${JSON.stringify(args[0])};`,
    'data/mine': '',
  });
  symlinkSync(command, join(user.work, 'tools/node'));
  expect((await user.run(['mcp', 'import', '--from', 'vscode', '--yes'])).code).toBe(0);
  expect(await servedElsewhere(user)).toContain(join(user.work, 'data'));
});

test('a server added with the folder . serves that folder, from anywhere', async () => {
  const user = newUser();
  expect((await user.run(['mcp', 'add', 'files', '--', command, ...args, '.'])).code).toBe(0);
  expect(await servedElsewhere(user)).toContain(user.work);
});
