// A host's redactors, and the saved secrets that they must know from the start.
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { Home } from '../lib/home.js';
import { asObject } from '../lib/json.js';
import { once } from '../lib/once.js';
import type { Redactor } from '../lib/runtime.js';
import { createRedactor } from '../policy/redact.js';
import { readAuthFile } from './keys.js';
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

/** The key for the ids of masks. It is kept, so that a resumed conversation's masks still name the same secrets. */
function maskKey(home: Home): Buffer {
  const file = join(home.cache, 'mask-key-1');
  const fresh = randomBytes(32);
  try {
    mkdirSync(home.cache, { recursive: true, mode: 0o700 });
    if (!existsSync(file)) writeFileSync(file, fresh, { flag: 'wx', mode: 0o600 });
    const kept = readFileSync(file);
    return kept.length === fresh.length ? kept : fresh;
  } catch {
    // With a key of its own, this process refuses the masks of others, and loses nothing.
    return fresh;
  }
}

/** Both learn of every secret. `security.redact_secrets: false` stops only the masking by shape. */
export function createRedactors(home: Home, shapes: () => boolean): { redactor: Redactor; exactRedactor: Redactor } {
  const key = once(() => maskKey(home));
  const [full, exact] = [createRedactor([], { shapes: true, key }), createRedactor([], { shapes: false, key })];
  const inForce = (): Redactor => (shapes() ? full : exact);
  const add = (secret: string, declared?: boolean): void => {
    full.add(secret, declared);
    exact.add(secret, declared);
  };
  return {
    redactor: { add, redact: (text) => inForce().redact(text), find: (text) => inForce().find(text) },
    exactRedactor: { ...exact, add },
  };
}
