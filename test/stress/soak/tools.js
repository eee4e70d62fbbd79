import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** Discard port: no default reaches an outside service. */
const NOWHERE = 'http://127.0.0.1:9';

export const environmentOf = (userHome) => ({
  HOME: userHome,
  PATH: `${dirname(process.execPath)}:/usr/bin:/bin`,
  LANG: 'C.UTF-8',
  NO_COLOR: '1',
  OLLAMA_HOST: NOWHERE,
  HF_ENDPOINT: NOWHERE,
  POSTERN_OSV_URL: NOWHERE,
  POSTERN_REGISTRY_URL: NOWHERE,
});

// The tests' own versions of these come with the source, which plain Node cannot load.

export async function until(check, limitMs) {
  for (const deadline = Date.now() + limitMs; !(await check()); await sleep(200))
    if (Date.now() > deadline) throw new Error(`Still waiting for: ${check}`);
}

export const readJsonLines = (file) =>
  readFileSync(file, 'utf8')
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
