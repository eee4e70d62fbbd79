// Counts the source files in which something is masked. Published packages hold next to no secrets, so each is a false mask.
// Usage: node bench/masks.mjs [FOLDER] [--show]

import { readdirSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { importSource } from './support.mjs';

const { values, positionals } = parseArgs({ options: { show: { type: 'boolean' } }, allowPositionals: true });
const [folder = join(import.meta.dirname, '../node_modules')] = positionals;
const SOURCE = /\.(?:[cm]?[jt]sx?|py|go|rs|sh|json|ya?ml|toml|md)$/;
const MAX_BYTES = 1 << 20;

const redactor = (await importSource('policy/redact.ts')).createRedactor([]);
const counts = { code: { files: 0, masked: 0 }, documentation: { files: 0, masked: 0 } };
for (const entry of readdirSync(folder, { recursive: true, withFileTypes: true })) {
  const path = join(entry.parentPath, entry.name);
  if (!entry.isFile() || !SOURCE.test(path) || path.includes('postern-bench-') || statSync(path).size > MAX_BYTES)
    continue;
  const text = readFileSync(path, 'utf8');
  const found = redactor.find(text);
  const count = path.endsWith('.md') ? counts.documentation : counts.code;
  count.files++;
  if (found.length > 0) count.masked++;
  for (const { start, value } of values.show ? found : []) {
    const around = `${text.slice(Math.max(0, start - 36), start)}«${value.slice(0, 50)}»${text.substr(start + value.length, 6)}`;
    console.log(`${path.slice(folder.length)}\t${JSON.stringify(around)}`);
  }
}
for (const [kind, { files, masked }] of Object.entries(counts)) console.log(`${kind}: ${masked} of ${files} files`);
