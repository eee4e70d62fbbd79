import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { bundle } from '../test/conformance/bundle.mjs';

const root = join(import.meta.dirname, '..');

/** A folder that goes away with the process. */
export function scratch(parent = tmpdir()) {
  mkdirSync(parent, { recursive: true });
  const folder = mkdtempSync(join(parent, 'postern-bench-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** The exports of a module, given its path under src/. */
export async function importSource(path) {
  // Inside the project, where the bundle finds the SQLite driver.
  const folder = scratch(join(root, 'node_modules/.cache'));
  return import(pathToFileURL(await bundle(join(root, 'src', path), folder)));
}

export function quantile(values, share) {
  return values.toSorted((a, b) => a - b)[Math.min(values.length - 1, Math.floor(values.length * share))];
}

export const median = (values) => quantile(values, 0.5);
