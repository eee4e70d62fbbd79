import { join } from 'node:path';
import { isChild } from '../approval/owner.js';
import type { ExpandScope } from '../config/expand.js';
import { expandSettings } from '../config/expand-settings.js';
import { type Config, loadConfig } from '../config/load.js';
import type { ApprovalSettings, ServerSettings, UnattendedMode } from '../config/settings.js';
import { createSecretCommands } from '../credentials/command.js';
import { maskKey, maskStoredSecrets } from '../credentials/known.js';
import { findStore, type StoreSetting, storeTemplate } from '../credentials/store-location.js';
import { findStoreSecrets } from '../credentials/store-secrets.js';
import { systemClock } from '../lib/clock.js';
import { findHome, type Home } from '../lib/home.js';
import { openLog } from '../lib/log.js';
import { once } from '../lib/once.js';
import type { Redactor } from '../lib/runtime.js';
import { createNet } from '../net/index.js';
import { createRedactor } from '../policy/redact.js';
import { openLocalExecutor } from '../sandbox/local.js';
import { openStore } from '../store/index.js';
import type { Notice } from '../types/events.js';
import { findKnownPaths, sharedPaths } from '../types/known-paths.js';
import type { Foundation, HostOptions } from './types.js';

export interface Laid {
  readonly foundation: Foundation;
  /** What the files say now, which need not be what is in force. */
  readConfig(): Promise<Config>;
  /** Puts a config in force, with servers from elsewhere behind its own. */
  apply(config: Config, extraServers: readonly ServerSettings[]): void;
  close(): Promise<void>;
}

export async function layFoundation(options: HostOptions): Promise<Laid> {
  const { workspace } = options;
  const home = findHome(options.env, options.configFile);
  let config = await readFiles(home, options);

  const { redactor, exactRedactor } = createRedactors(home, () => config.settings.security.redactSecrets);
  const log = openLog(join(home.logs, 'postern.log'), redactor);
  const notify = ({ level, text }: Notice): void => {
    log(level, text);
    options.notify({ level, text: redactor.redact(text) });
  };
  // The parts keep this one object, so a reload changes it in place.
  const knownPaths = findKnownPaths(home, workspace);
  const apply: Laid['apply'] = (next, extraServers) => {
    config = asInForce(next, extraServers, options);
    Object.assign(knownPaths, sharedPaths(next.shared.map(({ file }) => file)));
    for (const secret of next.secrets) redactor.add(secret);
    for (const name of next.settings.servers.flatMap((server) => server.secretVariables))
      redactor.add(next.env[name] ?? '', true);
  };
  apply(config, []);
  for (const text of config.warnings) notify({ level: 'warning', text });

  const [{ store, storeSecrets }] = await Promise.all([
    openOwnStore({ home, config, redactor, notify }, options),
    maskStoredSecrets(home, redactor),
  ]);
  for (const secret of storeSecrets.values) redactor.add(secret);
  config = withhold(config, storeSecrets);
  const readConfig = async (): Promise<Config> => withhold(await readFiles(home, options), storeSecrets);
  const executor = openLocalExecutor();
  const net = createNet(config.env);
  const runCommand = createSecretCommands({
    executor,
    env: storeSecrets.withhold(options.env),
    cwd: home.userHome,
    redactor,
  });
  const foundation: Foundation = {
    get config(): Config {
      return config;
    },
    expandScope: (): ExpandScope => ({
      env: config.env,
      userHome: home.userHome,
      workspace,
      runCommand,
      onSecret: redactor.add,
      storeSecrets,
    }),
    knownPaths,
    clock: systemClock,
    home,
    workspace,
    store,
    storeSecrets,
    executor,
    net,
    redactor,
    exactRedactor,
    log,
    notify,
  };
  const close = async (): Promise<void> => {
    await Promise.allSettled([executor.close(), net.close()]);
    if (!options.store) await store.close();
  };
  return { foundation, readConfig, apply, close };
}

async function readFiles(home: Home, { env, configFile, workspace }: HostOptions): Promise<Config> {
  const loaded = await loadConfig(home, env, { required: !!configFile });
  return expandSettings(loaded, { userHome: home.userHome, workspace });
}

function asInForce(config: Config, extraServers: readonly ServerSettings[], options: HostOptions): Config {
  const { servers, approvals } = config.settings;
  const extra = extraServers.filter(({ name }) => !servers.some((own) => own.name === name));
  const settings = { ...config.settings, servers: [...servers, ...extra], approvals: approvalsFor(approvals, options) };
  return { ...config, settings };
}

/** Takes out the open store's secrets, and those of the store that the files may have come to name since. */
function withhold(config: Config, storeSecrets: Foundation['storeSecrets']): Config {
  const env = storeSecrets.withhold(findStoreSecrets(config.env, storeTemplate(config)).withhold(config.env));
  const withheld = Object.fromEntries(Object.entries(config.env).filter(([name]) => !(name in env)));
  return { ...config, env, withheld };
}

async function openOwnStore(
  setting: StoreSetting,
  given: HostOptions,
): Promise<Pick<Foundation, 'store' | 'storeSecrets'>> {
  const { config, notify } = setting;
  const template = storeTemplate(config);
  if (given.store)
    return { store: given.store, storeSecrets: given.storeSecrets ?? findStoreSecrets(config.env, template) };
  const location = await findStore(setting);
  return {
    store: await openStore(location, systemClock, (text) => notify({ level: 'warning', text })),
    storeSecrets: findStoreSecrets(config.env, template, typeof location === 'string' ? undefined : location.url),
  };
}

/** Both learn of every secret. `security.redact_secrets: false` stops only the masking by shape. */
function createRedactors(home: Home, shapes: () => boolean): { redactor: Redactor; exactRedactor: Redactor } {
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

/** A postern that postern started cannot switch its own guards off, whatever config it is pointed at. */
function approvalsFor(configured: ApprovalSettings, { env, approvalsOff }: HostOptions): ApprovalSettings {
  if (!isChild(env)) return approvalsOff ? { ...configured, mode: 'off' } : configured;
  const attended = (mode: UnattendedMode): UnattendedMode => (mode === 'approve' ? 'deny' : mode);
  const { singleQueryMode, cronMode } = configured;
  return {
    ...configured,
    mode: 'manual',
    skipWhenConfined: false,
    singleQueryMode: attended(singleQueryMode),
    cronMode: attended(cronMode),
  };
}
