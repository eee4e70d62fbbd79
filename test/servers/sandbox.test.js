import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { describePlan, planInstall } from '../../src/catalog/install.js';
import { parseManifest } from '../../src/catalog/manifest.js';
import { checkSandbox } from '../../src/doctor/sandbox.js';
import { planAdd } from '../../src/servers/add.js';
import { removeServer } from '../../src/servers/remove.js';
import { needsProgram } from '../support/needs.js';
import { scratch, writeTree } from '../support/postern.js';
import { newOwner, signal } from './owner.js';

const isLinux = process.platform === 'linux';
const MANIFEST = `
manifest_version: 1
name: notes
description: Notes
transport: {type: stdio, command: notes}
sandbox: {write: [], network: [notes.test]}`;
const entry = { name: 'notes', origin: 'folder', manifest: parseManifest(MANIFEST, 'manifest.yaml').manifest };

function brokenSandbox() {
  const bin = scratch();
  writeTree(bin, { bwrap: '#!/bin/sh\necho "bwrap: No permissions to create new namespace" >&2; exit 1' });
  chmodSync(join(bin, 'bwrap'), 0o755);
  return { PATH: `${bin}:/usr/bin:/bin` };
}

test('--sandbox confines a local server, lets a script read its folder, and is refused for a remote one', async () => {
  const owner = newOwner();
  writeTree(owner.work, { 'tools/server.js': '' });
  const host = await owner.open();
  const sandboxOf = async (request) => (await planAdd(host, { name: 'a', sandbox: true, ...request })).entry.sandbox;
  expect(await sandboxOf({ command: 'npx -y some-server' })).toBe(true);
  expect(await sandboxOf({ command: 'node tools/server.js' })).toEqual({ read: [join(owner.work, 'tools')] });
  await expect(sandboxOf({ url: 'http://127.0.0.1:9/' })).rejects.toMatchObject({ code: 'usage' });
});

test.skipIf(!isLinux || !needsProgram('catalog profiles', 'bwrap'))(
  "a manifest's profile is shown and applied",
  async () => {
    const host = await newOwner().open();
    const plan = await planInstall(host, entry);
    expect(plan.entry.sandbox).toEqual({ write: [], network: ['notes.test'] });
    expect(describePlan(host, plan).flat()).toContain('network: notes.test');
  },
);

test.skipIf(!isLinux)(
  'without a working sandbox, an install says so, and doctor names the servers that cannot start',
  async () => {
    const config = { terminal: { backend: 'native' }, mcp_servers: { boxed: { command: 'true', sandbox: true } } };
    const host = await newOwner(config, brokenSandbox()).open();
    const plan = await planInstall(host, entry);
    expect(plan.entry).not.toHaveProperty('sandbox');
    expect(describePlan(host, plan)).toContainEqual(['Sandbox', 'NONE: it will run unconfined']);
    const checks = await checkSandbox(host, { signal });
    expect(checks.map(({ status }) => status)).toEqual(['error', 'error']);
    expect(JSON.stringify(checks[1])).toMatch(/user namespaces.*do not start: boxed/);
  },
);

test("a removed server's own home and packages go with it", async () => {
  const owner = newOwner({ mcp_servers: { a: { command: 'true', sandbox: true } } });
  const files = ['mcp-homes/a/state', 'cache/packages/a/1/npm', 'mcp-homes/b/state'];
  writeTree(owner.home, Object.fromEntries(files.map((name) => [name, 'x'])));
  await removeServer(await owner.open(), 'a');
  expect(files.map(owner.read)).toEqual([undefined, undefined, 'x']);
});

test.each([
  [{ netwrok: true }, /sandbox\.netwrok.*Did you mean network/],
  [{ network: ['https://a.test/'] }, /must be a host such as/],
  ['strict', /must be true, false or a section/],
])('a server with the sandbox %j does not start', async (sandbox, problem) => {
  const host = await newOwner({ mcp_servers: { a: { command: 'true', sandbox } } }).open();
  expect(host.config.settings.servers[0].problem).toMatch(problem);
});
