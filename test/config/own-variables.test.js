import { expect, test } from 'vitest';
import { expandEndpoint, unsetVariables } from '../../src/config/expand.js';
import { serverIdentity } from '../../src/config/identity.js';

const scope = { env: { SAVED: 'made-up-key', PORT: '1' }, userHome: '/h', workspace: '/w' };
const local = (args, env) => ({ transport: 'stdio', command: 'npx', args, env });

test("an argument gets what the entry's own env sets, before any other variable of that name", async () => {
  const endpoint = local(['--key=${KEY}', '${PORT}', '${SAVED}'], { KEY: 'Bearer ${SAVED}', PORT: '80' });
  expect(unsetVariables(endpoint, scope)).toEqual([]);
  expect((await expandEndpoint(endpoint, scope)).args).toEqual(['--key=Bearer made-up-key', '80', 'made-up-key']);
});

test('mcp-remote gets its header as written, and the key by its environment', async () => {
  const args = ['mcp-remote@latest', 'https://a.test', '--header', 'Authorization:${AUTH_TOKEN}'];
  const secrets = new Set();
  const endpoint = local(args, { AUTH_TOKEN: 'Bearer ${SAVED}' });
  const expanded = await expandEndpoint(endpoint, { ...scope, onSecret: (value) => secrets.add(value) });
  expect([expanded.args, expanded.env]).toEqual([args, { AUTH_TOKEN: 'Bearer made-up-key' }]);
  expect([...secrets]).toEqual(['made-up-key']);
});

test('a variable that refers to itself is still not set', () => {
  expect(unsetVariables(local(['${KEY}', '${OTHER}'], { KEY: '${KEY}' }), scope)).toEqual(['OTHER', 'KEY']);
});

test("a new key leaves the server's identity as it was", () => {
  const identity = (key) => serverIdentity(local(['${AUTH_HEADER}'], { AUTH_HEADER: `Bearer ${key}` }), scope);
  expect(identity('first-key')).toBe(identity('second-key'));
});
