import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { onTestFinished } from 'vitest';
import { openLocalExecutor } from '../../src/sandbox/local.js';

export const PATH = '/usr/bin:/bin';

/** A zombie counts as gone: in a container nothing may ever reap it. */
export function isRunning(pid) {
  try {
    if (process.platform === 'linux') return !/\) [ZX] /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'));
    return !execFileSync('ps', ['-o', 'stat=', '-p', String(pid)], { encoding: 'utf8' }).startsWith('Z');
  } catch {
    return false;
  }
}

export function testPlace() {
  const executor = openLocalExecutor();
  onTestFinished(() => executor.close());
  return executor;
}

export const shell = (script, env = {}) => ({ command: 'sh', args: ['-c', script], env: { PATH, ...env }, cwd: '/' });

/** The first `count` lines of a stream, as process ids. */
export function readPids(stream, count) {
  return new Promise((resolve) => {
    let text = '';
    stream.on('data', (chunk) => {
      text += chunk;
      const lines = text.split('\n').slice(0, -1);
      if (lines.length >= count) resolve(lines.slice(0, count).map(Number));
    });
  });
}
