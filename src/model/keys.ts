import type { KeyPool } from '../types/model.js';
import type { ModelOptions } from './options.js';

export interface Keys extends KeyPool {
  /** What to check when the key is refused. */
  readonly source: string;
  /** Fetches a short-lived key again, and says whether that gave another one. */
  renew?(): Promise<boolean>;
}

/** The owner's pool for a provider, with the keys in these variables. */
export function providerKeys(
  provider: string,
  variables: readonly string[],
  options: Pick<ModelOptions, 'env' | 'keys'>,
): KeyPool {
  const envKeys = variables.flatMap((name) => {
    const value = options.env[name]?.trim();
    return value ? [{ name, value }] : [];
  });
  return options.keys(provider, envKeys);
}

/** The key that a program prints. It stands alone, outside any pool. */
export async function commandKey(
  line: string,
  source: string,
  options: Pick<ModelOptions, 'expand' | 'runCommand'>,
): Promise<Keys> {
  const argv = await Promise.all(words(line).map((word) => options.expand(word)));
  const obtain = async (): Promise<string> => (await options.runCommand(argv)).trim();
  let key = await obtain();
  return {
    source,
    current: async () => key,
    rest: async () => false,
    async renew() {
      const stale = key;
      key = await obtain();
      return key !== stale;
    },
  };
}

function words(line: string): string[] {
  return (line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? []).map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, '$1$2'));
}
