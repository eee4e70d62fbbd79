import { spawn } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { buildSync } from 'esbuild';
import { describe, expect, onTestFinished, test } from 'vitest';
import { runProgram } from '../../src/sandbox/run.js';
import { openLifeline } from '../../src/sandbox/watchdog.js';
import { available, root } from '../support/needs.js';
import { scratch, until } from '../support/postern.js';
import { isRunning, readPids, shell, testPlace } from './processes.js';

const probe = openLifeline();
probe?.close();

/** A host with a child and a grandchild that ignore TERM. A sibling has already come and gone. */
async function startHost() {
  const outfile = join(scratch(), 'host.mjs');
  const contents = `import { openLocalExecutor } from './src/sandbox/local.ts';
    const executor = openLocalExecutor();
    const child = await executor.spawn(${JSON.stringify(shell(`trap '' TERM; sleep 120 & echo $$; echo $!; wait`))});
    await (await executor.spawn(${JSON.stringify(shell('true'))})).exited;
    child.stdout.pipe(process.stdout);`;
  buildSync({ stdin: { contents, resolveDir: root }, outfile, bundle: true, platform: 'node', format: 'esm' });
  const host = spawn(process.execPath, [outfile]);
  onTestFinished(() => void host.kill('SIGKILL'));
  const pids = await readPids(host.stdout, 2);
  const watchdog = () =>
    readFileSync(`/proc/${host.pid}/task/${host.pid}/children`, 'utf8')
      .split(' ')
      .map(Number)
      .find((pid) => pid > 0 && !pids.includes(pid) && isRunning(pid));
  return { host, pids, watchdog };
}

describe.skipIf(!available('the lifeline', 'Linux 5.10 and perl', probe))('the lifeline', () => {
  test('children survive the watchdog alone, and not the watchdog and the host together', async () => {
    const { host, pids, watchdog } = await startHost();
    const first = watchdog();
    process.kill(first, 'SIGKILL');
    const second = await until(() => watchdog() !== first && watchdog());
    expect(pids.filter(isRunning)).toEqual(pids);

    // Stopped first, so that it cannot start a third.
    host.kill('SIGSTOP');
    process.kill(second, 'SIGKILL');
    host.kill('SIGKILL');
    await until(() => !pids.some(isRunning));
  });

  test.each([{ LANG: 'xx_XX.UTF-8' }, { PERL5OPT: '-MNoSuchModule' }])('it leaves no trace under %j', async (env) => {
    const result = await runProgram(testPlace(), shell('echo "$PERL_BADLANG"', env), { timeoutMs: 30_000 });
    expect(result).toMatchObject({ code: 0, stdout: '\n', stderr: '' });
  });
});
