// Servers and a command that all ask about the sandbox at the same moment.
import { chmodSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { lackNotice, probeSandbox } from '../../src/sandbox/probe.js';
import { scratch, writeTree } from '../support/postern.js';
import { machine } from './backends.js';

async function startTogether(count) {
  const bin = scratch();
  writeTree(bin, { bwrap: `#!/bin/sh\necho >> ${bin}/runs\necho "bwrap: refused" >&2; exit 1` });
  chmodSync(join(bin, 'bwrap'), 0o755);
  const { local: executor, env, knownPaths } = machine();
  const home = { cache: join(knownPaths.posternHome, 'cache') };
  const context = { executor, env: { ...env, PATH: `${bin}:${env.PATH}` }, knownPaths, home };
  const start = async () => lackNotice(context, await probeSandbox(context));
  const notices = await Promise.all(Array.from({ length: count }, start));
  return { notices: notices.filter(Boolean).length, runs: readFileSync(join(bin, 'runs'), 'utf8').length };
}

test.skipIf(process.platform !== 'linux')('ten starts share one trial and one notice', async () => {
  const { runs } = await startTogether(1);
  expect(await startTogether(10)).toEqual({ notices: 1, runs });
});
