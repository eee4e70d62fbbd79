import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { root } from '../support/needs.js';
import { scratch, writeTree } from '../support/postern.js';

function check(files) {
  const folder = scratch();
  writeTree(folder, files);
  return spawnSync(process.execPath, [join(root, 'scripts/check-layers.mjs'), folder], { encoding: 'utf8' });
}

test('imports that point down pass', () => {
  expect(check({ 'apps/cli/a.ts': "import { x } from '../../host.js';\nimport './b.js';" }).status).toBe(0);
});

test.each([
  ['lib/a.ts', "import type { X } from '../apps/cli/b.js';"],
  ['apps/gateway/a.ts', "import { x } from '../serve/b.js';"],
  ['agent/a.ts', "await import('../mcp/index.js');"],
  ['apps/cli/a.ts', "import { Client } from '@modelcontextprotocol/client';"],
  ['model/a.ts', "import { spawn } from 'node:child_process';"],
  ['apps/cli/commands/a.ts', "await import('@clack/prompts');"],
  ['apps/cli/commands/a.ts', "import { createInterface } from 'node:readline/promises';"],
])('%s may not hold %s', (file, line) => {
  expect(check({ [file]: line })).toMatchObject({
    status: 1,
    stderr: expect.stringContaining(`${file}: may not import`),
  });
});
