import { parseEnvFile } from '../config/dotenv.js';
import { editEnvFile } from '../config/env-file.js';
import { expand } from '../config/expand.js';
import type { Config } from '../config/load.js';
import { systemClock } from '../lib/clock.js';
import { readTextIfPresent } from '../lib/files.js';
import type { Home } from '../lib/home.js';
import { withLock } from '../lib/lock.js';
import type { Redactor } from '../lib/runtime.js';
import { openLocalExecutor } from '../sandbox/local.js';
import { openStore, type Store } from '../store/index.js';
import { KEY_VARIABLE, newKeyText, storeKey } from '../store/key.js';
import type { SharedLocation, StoreLocation } from '../store/open.js';
import type { Notice } from '../types/events.js';
import { createSecretCommands } from './command.js';
import { findStoreSecrets, type StoreSecrets } from './store-secrets.js';

export interface StoreSetting {
  readonly home: Home;
  readonly config: Config;
  readonly redactor: Redactor;
  notify(notice: Notice): void;
}

type OpenStore = { store: Store; storeSecrets: StoreSecrets };

/** The store's URL as written, with its references. */
export function storeTemplate({ settings, env }: Config): string | undefined {
  return settings.storeUrl ?? (env.POSTERN_STORE_URL ? '${POSTERN_STORE_URL}' : undefined);
}

/** The database that `store.url` names, or else the home's own file. */
export async function findStore(setting: StoreSetting): Promise<StoreLocation> {
  const template = storeTemplate(setting.config);
  return template === undefined ? setting.home.storeFile : sharedStore(template, setting);
}

/** `template` is a URL, which may hold `${...}` references. */
export async function sharedStore(template: string, setting: StoreSetting): Promise<SharedLocation> {
  const url = await expandUrl(template, setting);
  for (const value of findStoreSecrets(setting.config.env, template, url).values) setting.redactor.add(value);
  return {
    url,
    env: setting.config.env,
    async key(isFirst) {
      const text = setting.config.env[KEY_VARIABLE] || (await savedKey(setting, isFirst));
      if (!text) return undefined;
      const key = storeKey(text);
      setting.redactor.add(text);
      return key;
    },
  };
}

async function expandUrl(template: string, { home, config: { env }, redactor }: StoreSetting): Promise<string> {
  const executor = openLocalExecutor();
  const { userHome } = home;
  const runCommand = createSecretCommands({
    executor,
    env: findStoreSecrets(env, template).withhold(env),
    cwd: userHome,
    redactor,
  });
  return expand(template, { env, userHome, workspace: userHome, runCommand, onSecret: redactor.add }).finally(() =>
    executor.close(),
  );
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

/** Opens the store, unless one is given, and has its secrets masked. */
export async function openHomeStore(setting: StoreSetting, given: Partial<OpenStore>): Promise<OpenStore> {
  const { config, redactor, notify } = setting;
  let { store } = given;
  let url: string | undefined;
  if (!store) {
    const location = await findStore(setting);
    if (typeof location !== 'string') url = location.url;
    store = await openStore(location, systemClock, (text) => notify({ level: 'warning', text }));
  }
  const storeSecrets = (given.store && given.storeSecrets) ?? findStoreSecrets(config.env, storeTemplate(config), url);
  for (const secret of storeSecrets.values) redactor.add(secret);
  return { store, storeSecrets };
}

/** Takes out the open store's secrets, and those of the store that the files may have come to name since. */
export function withholdStoreSecrets(config: Config, storeSecrets: StoreSecrets): Config {
  const env = storeSecrets.withhold(findStoreSecrets(config.env, storeTemplate(config)).withhold(config.env));
  const withheld = Object.fromEntries(Object.entries(config.env).filter(([name]) => !(name in env)));
  return { ...config, env, withheld };
}
