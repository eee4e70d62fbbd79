import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';

export const root = resolve(import.meta.dirname, '../..');

/** Whether a suite can run. Without what it needs it is named and skipped, except in the full CI run, where it fails. */
export function available(suite, what, found) {
  if (found) return true;
  if (process.env.POSTERN_TEST_ALL) throw new Error(`${suite} needs ${what}`);
  process.stderr.write(`SKIPPED ${suite}: needs ${what}\n`);
  return false;
}

export function findProgram(name) {
  return (process.env.PATH ?? '')
    .split(delimiter)
    .map((folder) => join(folder, name))
    .find((path) => existsSync(path));
}

/** Installed is not enough: Ubuntu and most containers forbid it. Not asked of postern, whose mistake would skip its own tests. */
export const bubblewrapWorks =
  spawnSync('bwrap', ['--unshare-all', '--ro-bind', '/', '/', '--proc', '/proc', '--dev', '/dev', 'perl', '-e1'])
    .status === 0;

/** The path of a program on PATH, or undefined after naming the skipped suite. */
export function needsProgram(suite, name) {
  const path = findProgram(name);
  if (name === 'bwrap') return available(suite, 'a working bwrap, with perl', bubblewrapWorks) ? path : undefined;
  return available(suite, name, path) ? path : undefined;
}

/** A path in the outside data set, which is not part of the project, or undefined after naming the skipped suite. */
export function needsData(suite, name) {
  const path = join(process.env.POSTERN_TEST_DATA ?? join(root, '../shared/data'), name);
  if (existsSync(path)) return path;
  process.stderr.write(`SKIPPED ${suite}: needs the outside data file ${name}\n`);
  return undefined;
}
