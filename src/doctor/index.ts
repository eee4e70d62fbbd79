import { stat } from 'node:fs/promises';
import { loadCatalog } from '../catalog/entries.js';
import type { Host } from '../host.js';
import { errorCode, errorMessage } from '../lib/errors.js';
import type { Home } from '../lib/home.js';
import { shellWord } from '../lib/quoting.js';
import { type Area, about, type Check, type CheckOptions } from './check.js';
import { checkFileRights } from './files.js';
import { checkModel } from './model.js';
import { checkSandbox } from './sandbox.js';
import { checkLogins, checkServers } from './servers.js';
import { checkStore } from './store.js';

export type { Check, CheckOptions } from './check.js';

/** Changes no setting. It opens the host itself, since a host that will not open is the first thing to report. */
export async function diagnose(home: Home, openHost: () => Promise<Host>, options: CheckOptions): Promise<Check[]> {
  const files = await checkFileRights(home);
  let host: Host;
  try {
    host = await openHost();
  } catch (error) {
    if (/^store_(?:away|url|key)/.test(errorCode(error) ?? '') || errorMessage(error).includes('postgres://')) {
      const fix = 'Check the database, store.url and POSTERN_STORE_KEY. The other checks wait for that.';
      return [about('store', 'store').error(errorMessage(error), fix), ...files];
    }
    const fix = errorCode(error)?.startsWith('config_')
      ? `Correct ${/^(.+?):\d+: /.exec(errorMessage(error))?.[1] ?? home.configFile}. The other checks wait for that.`
      : `Make sure that ${home.root} and its files are yours and writable. The other checks wait for that.`;
    return [about('config', home.configFile).error(errorMessage(error), fix), ...files];
  }
  const guarded = (area: Area, work: Promise<Check | Check[]>): Promise<Check | Check[]> =>
    work.catch((error: unknown) => {
      options.signal.throwIfAborted();
      return about(area, area).error(errorMessage(error), 'Remove the cause named here, and run postern doctor again.');
    });
  const servers = guarded('servers', checkServers(host, options));
  const checks = await Promise.all([
    guarded('config', checkConfig(host)),
    files,
    guarded('store', checkStore(host, options)),
    guarded('model', checkModel(host, options)),
    servers,
    // Connecting renews a login, or finds out that it is dead.
    guarded(
      'logins',
      servers.then(() => checkLogins(host)),
    ),
    guarded('sandbox', checkSandbox(host, options)),
  ]);
  const { redact } = host.redactor;
  return checks
    .flat()
    .map((check) => ({ ...check, message: redact(check.message), fix: check.fix && redact(check.fix) }));
}

/** It may belong to another user, or to a group that pulls it. */
async function checkSharedFile(file: string): Promise<Check> {
  const verdicts = about('config', file);
  const isOpen = process.platform !== 'win32' && (await stat(file)).mode & 0o002;
  return isOpen
    ? verdicts.error('is shared, and any user can change it', `Run: chmod o-w ${shellWord(file)}`)
    : verdicts.ok('is shared, and loads');
}

async function checkConfig(host: Host): Promise<Check[]> {
  const { config, home } = host;
  const verdicts = about('config', home.configFile);
  // The check of file rights says this one, and better.
  const warnings = config.warnings.filter((text) => !text.includes(`chmod 600 ${home.envFile}`));
  const catalog = await loadCatalog(host);
  const unusable = catalog.entries.flatMap(({ problem }) => problem?.message ?? []);
  return [
    verdicts.ok(config.exists ? 'loads' : 'does not exist yet, so the defaults apply'),
    ...(await Promise.all(config.shared.map(({ file }) => checkSharedFile(file)))),
    ...warnings.map((text) => about('config', 'setting').warning(text, 'Correct or remove that line.')),
    ...[...catalog.warnings, ...unusable].map((text) =>
      about('config', 'catalog').warning(text, 'Correct that, or take its folder out of catalog.folders.'),
    ),
  ];
}
