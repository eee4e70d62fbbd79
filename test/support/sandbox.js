// Keeps the tests that are not about the sandbox going on a machine where it does not work.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bubblewrapWorks } from './needs.js';

const NOTICE = 'cache/sandbox-notice.json';

/** What postern finds here, and the record that it keeps of having said so. */
async function meetLack() {
  const { openLocalExecutor } = await import('../../src/sandbox/local.js');
  const { lackNotice, probeSandbox } = await import('../../src/sandbox/probe.js');
  const home = mkdtempSync(join(tmpdir(), 'postern-test-'));
  const context = {
    executor: openLocalExecutor(),
    env: { PATH: '/usr/bin:/bin' },
    home: { cache: join(home, 'cache') },
    knownPaths: { userHome: home, posternHome: home, configFile: join(home, 'config.yaml') },
  };
  try {
    const support = await probeSandbox(context);
    if (support.works) return undefined;
    await lackNotice(context, support);
    return { ...support, record: readFileSync(join(home, NOTICE)) };
  } finally {
    await context.executor.close();
    rmSync(home, { recursive: true });
  }
}

/** Undefined where the sandbox works. */
export const lack = bubblewrapWorks ? undefined : await meetLack();

/** Without a sandbox, makes `home` that of a user who has read the notice, and gives the variable for the local back end. */
export function doWithoutSandbox(home) {
  if (!lack) return {};
  mkdirSync(join(home, 'cache'), { mode: 0o700 });
  writeFileSync(join(home, NOTICE), lack.record, { mode: 0o600 });
  return { TERMINAL_ENV: 'local' };
}

/** Undoes that, for a test of the default itself. */
export function restoreDefault({ home, env }) {
  if (!lack) return;
  rmSync(join(home, 'cache'), { recursive: true });
  delete env.TERMINAL_ENV;
}
