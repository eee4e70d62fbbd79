import { chmodSync, existsSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { lackNotice, probeSandbox } from '../../src/sandbox/probe.js';
import { needsProgram } from '../support/needs.js';
import { scratch, writeTree } from '../support/postern.js';
import { machine } from './backends.js';

/** A machine whose `bwrap` is a script that counts its runs. */
function withConfiner(script) {
  const bin = scratch();
  const { local, env, knownPaths } = machine();
  const install = (text) => {
    writeTree(bin, { bwrap: `#!/bin/sh\necho >> ${bin}/runs\n${text}` });
    chmodSync(join(bin, 'bwrap'), 0o755);
  };
  install(script);
  const context = {
    executor: local,
    env: { ...env, PATH: `${bin}:${env.PATH}` },
    knownPaths,
    home: { cache: join(knownPaths.posternHome, 'cache') },
  };
  return { bin, context, install, runs: () => readFileSync(join(bin, 'runs'), 'utf8').length };
}

const REFUSES = 'echo "bwrap: No permissions to create new namespace" >&2; exit 1';

describe.skipIf(process.platform !== 'linux')('the probe', () => {
  test('gives the reason and the way out where the sandbox does not start, and they are said once', async () => {
    const { context } = withConfiner(REFUSES);
    const lack = await probeSandbox(context);
    expect(lack).toMatchObject({ works: false, reason: expect.stringContaining('No permissions to create') });
    expect(await lackNotice(context, lack)).toContain(lack.fix);
    expect(await lackNotice(context, await probeSandbox(context))).toBeUndefined();
  });

  test('is not fooled by a sandbox that confines nothing', async () => {
    const { context } = withConfiner('while [ "$1" != -- ]; do shift; done; shift; exec "$@"');
    expect(await probeSandbox(context)).toMatchObject({ works: false, reason: expect.stringContaining('a write') });
  });

  describe.skipIf(!needsProgram('the probe of a real sandbox', 'bwrap'))('with bubblewrap', () => {
    const REAL = 'exec bwrap "$@"';

    test('notices a repair, remembers it, and notices a change of the program', async () => {
      const { context, install, runs } = withConfiner(REFUSES);
      expect((await probeSandbox(context)).works).toBe(false);
      install(REAL);
      expect(await probeSandbox(context)).toEqual({ works: true });
      expect(await probeSandbox(context)).toEqual({ works: true });
      expect(runs()).toBe(2);
      install(REFUSES);
      expect((await probeSandbox(context)).works).toBe(false);
    });

    test('a fresh test corrects what was remembered', async () => {
      const { bin, context } = withConfiner(`[ -e "$(dirname "$0")/fine" ] && ${REAL}\n${REFUSES}`);
      writeTree(bin, { fine: '' });
      expect(await probeSandbox(context)).toEqual({ works: true });
      rmSync(join(bin, 'fine'));
      expect((await probeSandbox(context, { fresh: true })).works).toBe(false);
      expect(existsSync(join(context.home.cache, 'sandbox.json'))).toBe(false);
    });
  });
});
