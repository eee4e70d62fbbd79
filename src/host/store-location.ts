import { parseEnvFile } from '../config/dotenv.js';
import { editEnvFile } from '../config/env-file.js';
import { type ExpandScope, expand } from '../config/expand.js';
import type { Config } from '../config/load.js';
import type { Notice } from '../core/events.js';
import { readTextIfPresent } from '../core/files.js';
import type { Home } from '../core/home.js';
import { withLock } from '../core/lock.js';
import { KEY_VARIABLE, newKeyText, storeKey } from '../store/key.js';
import type { SharedLocation, StoreLocation } from '../store/open.js';

export interface StoreSetting {
  readonly home: Home;
  readonly config: Config;
  expandScope(): ExpandScope;
  notify(notice: Notice): void;
}

/** The database that `store.url` names, or else the home's own file. */
export async function findStore(setting: StoreSetting): Promise<StoreLocation> {
  const { config, home } = setting;
  const template = config.settings.storeUrl;
  const url =
    template === undefined ? config.env.POSTERN_STORE_URL || undefined : await expand(template, setting.expandScope());
  return url === undefined ? home.storeFile : sharedStore(url, setting);
}

export function sharedStore(url: string, setting: StoreSetting): SharedLocation {
  const { onSecret } = setting.expandScope();
  if (url.includes('://')) onSecret?.(url);
  return {
    url,
    async key(isFirst) {
      const text = setting.config.env[KEY_VARIABLE] || (await savedKey(setting, isFirst));
      if (!text) return undefined;
      const key = storeKey(text);
      onSecret?.(text);
      return key;
    },
  };
}

/** Read again under the lock, since another process of this home may have made one since the config was read. */
function savedKey({ home, notify }: StoreSetting, mayMake: boolean): Promise<string | undefined> {
  return withLock(home.envFile, async () => {
    const saved = parseEnvFile((await readTextIfPresent(home.envFile)) ?? '').values[KEY_VARIABLE];
    if (saved || !mayMake) return saved;
    const made = newKeyText();
    await editEnvFile(home, { [KEY_VARIABLE]: made });
    const text = `The shared store has a new key: ${KEY_VARIABLE} in ${home.envFile}. Give that line to every machine, and back it up.`;
    notify({ level: 'warning', text });
    return made;
  });
}
