import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startSite } from '../../fixtures/web/site.js';
import { open } from '../../sandbox/backends.js';
import { findProgram } from '../../support/needs.js';
import { scratch, writeTree } from '../../support/postern.js';

const docker = findProgram('docker');
if (!docker) process.stderr.write("SKIPPED Docker's own client: needs docker\n");

test.runIf(docker)("Docker's own client asks for the limits, and passes on no proxy of its config file", async () => {
  const engine = await startSite({
    '/_ping': { headers: { 'api-version': '1.44' }, body: 'OK' },
    '/v1.44/info': { json: { SecurityOptions: [] } },
    '/v1.44/containers/create': { status: 500, json: { message: 'This engine only takes notes' } },
  });
  const folder = scratch();
  const proxy = 'http://me:very-secret@127.0.0.1:9';
  const proxies = { default: { httpProxy: proxy, httpsProxy: proxy, ftpProxy: proxy, allProxy: proxy } };
  writeTree(folder, {
    'config.json': JSON.stringify({ proxies }),
    client: `#!/bin/sh\nexec ${docker} --config ${folder} --host tcp://${engine.host} "$@"\n`,
  });
  chmodSync(join(folder, 'client'), 0o755);

  await expect(open({ backend: 'docker', docker_program: join(folder, 'client') })).rejects.toThrow('only takes notes');
  const asked = engine.requests.find(({ path }) => path.endsWith('/create')).body.toString();
  expect(asked).not.toContain('very-secret');
  expect(JSON.parse(asked).HostConfig).toMatchObject({
    NanoCpus: 1e9,
    Memory: 5120 * 2 ** 20,
    PidsLimit: 256,
    CapDrop: ['ALL'],
    SecurityOpt: ['no-new-privileges'],
  });
});
