import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Home } from '../core/home.js';
import { asObject } from '../core/json.js';
import type { Redactor } from '../core/runtime.js';
import { readAuthFile } from './auth-file.js';
import { readStored } from './stored.js';
import { maskSecrets } from './tokens.js';

/** Masks every saved key and token, also those that this run has no use for. Whoever needs a bad file reports it. */
export async function maskStoredSecrets(home: Home, redactor: Redactor): Promise<void> {
  const maskKeys = async (): Promise<void> => {
    for (const entry of [...(await readAuthFile(home)).pools.values()].flat()) maskSecrets(entry, redactor);
  };
  const maskLogin = async (name: string): Promise<void> =>
    maskSecrets(asObject(await readStored(join(home.tokens, name))), redactor);
  const names = (await readdir(home.tokens).catch(() => [])).filter((name) => /(?<!\.meta)\.json(\.bak)?$/.test(name));
  await Promise.allSettled([maskKeys(), ...names.map(maskLogin)]);
}
