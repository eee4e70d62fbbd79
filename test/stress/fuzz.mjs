// Feeds the parsers and scanners altered, repeated and deeply nested input, under a cap on time and memory.
// Usage: node test/stress/fuzz.mjs [--seconds N] [--seed N] [--sabotage] [TARGET...]
// The seconds are of processor time, shared evenly. --sabotage runs targets that are faulty on purpose.
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { bundle } from '../conformance/bundle.mjs';
import { root } from '../support/needs.js';

const HEAP_MIB = 400;

const folder = mkdtempSync(join(tmpdir(), 'postern-fuzz-'));
try {
  const script = await bundle(join(import.meta.dirname, 'fuzz/run.js'), folder);
  const current = join(folder, 'current.json');
  const args = [`--max-old-space-size=${HEAP_MIB}`, script, '--root', root, '--current', current];
  const { status } = spawnSync(process.execPath, [...args, ...process.argv.slice(2)], {
    cwd: folder,
    stdio: 'inherit',
  });
  if (status === null) {
    const last = JSON.parse(readFileSync(current, 'utf8').split('\n')[0]);
    console.log(JSON.stringify({ fault: 'out of memory, or crashed', ...last }));
  }
  process.exitCode = status ?? 1;
} finally {
  rmSync(folder, { recursive: true, force: true });
}
