import { expect, test } from 'vitest';
import { httpServer } from '../fixtures/servers/index.js';
import { newOwner } from '../servers/owner.js';

test('twenty processes that add at once lose no entry and no secret', async () => {
  const { url } = await httpServer({ tools: ['echo'] });
  const owner = newOwner();
  const names = Array.from({ length: 20 }, (_, at) => `s${at}`);
  const runs = await Promise.all(
    names.map((name) => owner.run(['mcp', 'add', name, '--url', url, '--auth', 'header'], { input: `key-${name}\n` })),
  );
  expect(runs.map(({ stdout, stderr }) => stdout || stderr)).toEqual(
    names.map((n) => `Added ${n}, with 1 of 1 tool.\n`),
  );
  expect(Object.keys(owner.saved().mcp_servers).sort()).toEqual(names.toSorted());
  expect(owner.read('.env').trim().split('\n').sort()).toEqual(
    names.map((name) => `MCP_${name.toUpperCase()}_API_KEY=key-${name}`).sort(),
  );
});
