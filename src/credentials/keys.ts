import type { Clock } from '../lib/clock.js';
import type { Home } from '../lib/home.js';
import type { Redactor } from '../lib/runtime.js';
import type { KeyPool } from '../types/model.js';
import { editAuthFile, readAuthFile } from './auth-file.js';
import { type EnvKey, keysOf, type PooledKey, restKey } from './pool.js';

const REST_MS = { rate_limit: 60_000, quota: 3_600_000 };
const SHORTEST_REST_MS = 1_000;
const LONGEST_REST_MS = 86_400_000;

export interface KeyPoolOptions {
  readonly home: Home;
  readonly provider: string;
  readonly envKeys: readonly EnvKey[];
  readonly clock: Clock;
  readonly redactor: Redactor;
}

/** Reads `auth.json` on every use, so that processes share what each has learnt about a key. */
export function openKeyPool({ home, provider, envKeys, clock, redactor }: KeyPoolOptions): KeyPool {
  const restsUntilMs = new Map<string, number>();
  const wakesAt = (key: PooledKey): number => Math.max(key.restsUntilMs, restsUntilMs.get(key.value) ?? 0);
  const isReady = (key: PooledKey): boolean => wakesAt(key) <= clock.now();
  const readKeys = async (): Promise<PooledKey[]> => {
    const keys = keysOf(await readAuthFile(home), provider, envKeys);
    for (const key of keys) redactor.add(key.value);
    return keys;
  };

  return {
    async current() {
      const keys = await readKeys();
      // With every key at rest the provider has the last word: the owner may have paid since.
      return (keys.find(isReady) ?? keys.toSorted((a, b) => wakesAt(a) - wakesAt(b))[0])?.value;
    },

    async rest(value, reason, retryAfterMs) {
      const nowMs = clock.now();
      const untilMs = nowMs + Math.min(Math.max(retryAfterMs ?? REST_MS[reason], SHORTEST_REST_MS), LONGEST_REST_MS);
      await editAuthFile(home, (file) => {
        for (const key of keysOf(file, provider, envKeys)) {
          if (key.value === value) restKey(file, provider, key, { reason, nowMs, untilMs });
        }
        // A home that cannot be written must not stop the rotation.
      }).catch(() => restsUntilMs.set(value, untilMs));
      return (await readKeys()).some((key) => key.value !== value && isReady(key));
    },
  };
}

/** The providers that the owner gave a key with `auth add`, the active one first. */
export async function savedProviders(home: Home): Promise<string[]> {
  const file = await readAuthFile(home);
  return [...file.pools.keys()]
    .filter((provider) => keysOf(file, provider, []).length > 0)
    .sort((a, b) => Number(b === file.activeProvider) - Number(a === file.activeProvider));
}
