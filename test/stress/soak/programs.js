// The built gateway and hub, and what they hold over time.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { readJsonLines } from './tools.js';

/** How far the least value in the last quarter of a run may lie above the least in its second quarter. */
export const ALLOWED_GROWTH = { heapMiB: 4, residentMiB: 40, files: 20, handles: 20, processes: 6 };

/** Every live process as `[pid, parent]`. */
export function liveProcesses() {
  return execFileSync('ps', ['-A', '-o', 'pid=,ppid=,stat='], { encoding: 'utf8' })
    .trim()
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .flatMap(([pid, parent, state]) => (state.startsWith('Z') ? [] : [[Number(pid), Number(parent)]]));
}

const below = (pid, all) => all.flatMap(([child, parent]) => (parent === pid ? [child, ...below(child, all)] : []));

export function startProgram(name, args, { bin, folder, env }) {
  const file = join(folder, `${name}.samples`);
  writeFileSync(file, '');
  const probe = ['--expose-gc', '--require', join(import.meta.dirname, 'probe.cjs')];
  const child = spawn(process.execPath, [...probe, bin, ...args], {
    cwd: folder,
    env: { ...env, SOAK_SAMPLES: file },
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  const exited = once(child, 'exit');
  const processes = [];
  const program = {
    name,
    stderr: '',
    isRunning: () => child.exitCode === null && child.signalCode === null,
    descendants: () => below(child.pid, liveProcesses()),
    sample() {
      processes.push(program.descendants().length);
      child.kill('SIGUSR2');
    },
    /** For each measure, its floor early and late. A floor leaves out what calls in flight hold. */
    floors() {
      const samples = readJsonLines(file);
      return Object.keys(ALLOWED_GROWTH).map((measure) => {
        const values = measure === 'processes' ? processes : samples.map((sample) => sample[measure]);
        const floor = (from, to) => Math.min(...values.slice(values.length * from, values.length * to));
        return { measure, early: floor(0.25, 0.5), late: floor(0.75, 1) };
      });
    },
    /** Resolves to whether SIGTERM was enough. */
    async stop() {
      child.kill();
      const timer = setTimeout(() => child.kill('SIGKILL'), 30_000);
      await exited;
      clearTimeout(timer);
      return child.signalCode !== 'SIGKILL';
    },
  };
  child.stderr.setEncoding('utf8').on('data', (text) => {
    program.stderr += text;
  });
  return program;
}
