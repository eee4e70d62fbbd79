// The only wiring: the services that every part is built on, the parts that all folders share, and those of each folder.
import { join, resolve } from 'node:path';
import { ruleFileDigest } from './agent/rule-files.js';
import { allowlistIn, createGate } from './approval/gate.js';
import { withPermittedApprovals } from './approval/owner.js';
import { type Checkpoints, forgetCheckpoints, openCheckpoints } from './checkpoints/index.js';
import { type ExpandScope, expand } from './config/expand.js';
import { type FolderConfig, LiveConfig, maskConfigSecrets, modelStamp, perConfig } from './config/live.js';
import { type Config, expandSettings, loadConfig } from './config/load.js';
import { createSecretCommands } from './credentials/command.js';
import { openKeyPool, savedProviders } from './credentials/keys.js';
import { createRedactors, maskStoredSecrets } from './credentials/masking.js';
import { openHomeStore, type StoreSecrets, withholdStoreSecrets } from './credentials/store.js';
import type { HostJobs } from './jobs/types.js';
import { type Clock, systemClock } from './lib/clock.js';
import { findHome, type Home } from './lib/home.js';
import { keepSweeping } from './lib/leftovers.js';
import { openLog } from './lib/log.js';
import { once } from './lib/once.js';
import type { Environment, Log, Redactor } from './lib/runtime.js';
import { shareByKey } from './lib/shared.js';
import { openMcpServers } from './mcp/index.js';
import { createAuthorizer } from './mcp/oauth/index.js';
import { keepInStep, type ServerChanges } from './mcp/reloads.js';
import { reviewToolSource } from './mcp/review-tool.js';
import type { McpServers } from './mcp/types.js';
import { createMessaging, type Messaging } from './messaging/index.js';
import { cacheModels, type Models } from './model/cache.js';
import { createNet, type Net } from './net/index.js';
import { openLocalExecutor } from './sandbox/local.js';
import { sweepAfterKilled } from './sandbox/native/unswept.js';
import { Sessions } from './session/index.js';
import { ownerContext, ownerWith, toolsetsForJob } from './session/owner.js';
import { awaitUnseen } from './session/servers.js';
import type { SessionFolder } from './session/services.js';
import type { Session, SessionOptions } from './session/session.js';
import type { Store } from './store/index.js';
import { keepPruning } from './store/retention.js';
import { openTelemetry, type Telemetry } from './telemetry/index.js';
import { misspeltEntries } from './toolbox/disabled.js';
import { createToolbox } from './toolbox/index.js';
import { type LongResults, openLongResults } from './toolbox/long-results.js';
import { type Builtins, createBuiltins } from './tools/index.js';
import type { Notice } from './types/events.js';
import type { Executor } from './types/executor.js';
import type { KnownPaths } from './types/findings.js';
import { findKnownPaths, sharedPaths } from './types/known-paths.js';
import type { Model } from './types/model.js';
import type { CallContext, Principal, Tool, Toolbox, ToolSource } from './types/tools.js';

export interface HostOptions {
  readonly env: Environment;
  /** The folder that the host starts in. */
  readonly workspace: string;
  /** In place of the home's `config.yaml`. It must exist. */
  readonly configFile?: string;
  /** `--yolo`. */
  readonly approvalsOff?: boolean;
  /** That of another host in this process, which stays open. Two connections from one thread can block each other. */
  readonly store?: Store;
  /** Those of `store`. */
  readonly storeSecrets?: StoreSecrets;
  notify(notice: Notice): void;
}

/** What every part is built on, in whichever folder. */
export interface Services {
  readonly home: Home;
  readonly store: Store;
  /** Already withheld from the config's `env`. */
  readonly storeSecrets: StoreSecrets;
  /** This machine. */
  readonly executor: Executor;
  readonly net: Net;
  readonly clock: Clock;
  readonly redactor: Redactor;
  /** Masks configured secrets only, and nothing by its shape. */
  readonly exactRedactor: Redactor;
  readonly log: Log;
  /** Tells the user, redacted, and logs. */
  notify(notice: Notice): void;
  /** Runs the program of a `${cmd:...}` reference. */
  runCommand(argv: string[]): Promise<string>;
}

/** The parts that depend on the working folder: its project, its servers, its back end, and the toolbox before them. */
export interface Folder extends ServerChanges {
  readonly path: string;
  /** Always the one in force, with this folder for `${workspaceFolder}`. */
  readonly config: Config;
  readonly knownPaths: KnownPaths;
  readonly servers: McpServers;
  readonly toolbox: Toolbox;
  readonly tools: Builtins;
  readonly checkpoints: Checkpoints;
  expandScope(): ExpandScope;
  /** Every tool that is not a server's, switched on or not. */
  builtinTools(): readonly Tool[];
  /** The owner, with all toolsets or those named. A server's name stands for its toolset. */
  owner(toolsets?: readonly string[]): Principal;
  /** For one call that the owner makes without a model. */
  ownerContext(options: Pick<CallContext, 'signal' | 'prompter'> & Partial<Pick<CallContext, 'emit'>>): CallContext;
  readonly briefing: SessionFolder['briefing'];
  /** For a run that nobody attends: waits a while for servers that were never seen, and names any still out. */
  awaitServers(signal: AbortSignal): Promise<void>;
  /** Ends this use of the folder. Its servers and processes end with the last. */
  close(): Promise<void>;
}

/** A host is also the folder that it was opened in, which is all that most commands need. */
export interface Host extends Services, Folder, Pick<Messaging, 'sender' | 'engine'> {
  /** The same as `path`. */
  readonly workspace: string;
  readonly model: Models['open'];
  readonly jobs: HostJobs;
  /** One more use of a folder, which the caller closes. All uses of one path share its parts. */
  openFolder(path: string): Promise<Folder>;
  /** A conversation, in this folder or another. The caller closes it. */
  session(options: SessionOptions): Promise<Session>;
  deleteConversation(id: string): Promise<void>;
  readonly follow: LiveConfig['follow'];
  /** Closes every folder too. */
  close(): Promise<void>;
}

/** What all folders share, besides the services. */
interface Shared {
  readonly config: LiveConfig;
  readonly models: Models;
  readonly messaging: Messaging;
  readonly telemetry: Telemetry;
  readonly longResults: LongResults;
  readonly jobs: HostJobs;
  readonly sessions: Sessions;
}

/** A folder, as its servers and its gate are told of it. */
type FolderSettings = Pick<Folder, 'path' | 'knownPaths' | 'expandScope'> & { readonly config: FolderConfig };

/** Loads the config, opens the store and wires the parts together. No server is started and no model asked. */
export async function openHost(options: HostOptions): Promise<Host> {
  const { workspace } = options;
  const { services, config } = await openServices(options);
  const { home, store, executor, net, clock, redactor, exactRedactor, log, notify } = services;

  const models = wireModels(workspace, services, config);
  const messaging = createMessaging(
    {
      get config(): Config {
        return config.current;
      },
      home,
      workspace,
      store,
      clock,
      redactor,
      exactRedactor,
      log,
    },
    net,
  );
  const telemetry = await openTelemetry(config.current.env, { net, clock, redactor, notify });
  const longResults = openLongResults(join(home.cache, 'results'), () => config.current.settings.tools.maxResultChars);
  const deleteConversation = async (id: string): Promise<void> => {
    await store.conversations.delete(id);
    await longResults.forget(id);
    await forgetCheckpoints(home, id);
  };
  const jobs: HostJobs = {
    store,
    clock,
    redactor,
    notify,
    deleteConversation,
    sender: messaging.sender,
    timeZone: () => config.current.settings.timeZone,
    toolsets: (names) => host.owner(names).scope.toolsets,
    inheritedFrom: (maker) => toolsetsForJob(maker, host.toolbox, host.config.settings.servers),
    runTurn: async (turn) => (await import('./session/job.js')).runJobTurn(host, turn),
    run: async (signal) => (await import('./jobs/scheduler.js')).runScheduler(jobs, signal),
  };

  const sessions = new Sessions({
    store,
    clock,
    redactor,
    exactRedactor,
    notify,
    openModel: (choice, setup) => host.model(choice, setup),
    openFolder: (path = workspace) => host.openFolder(path),
    traceTurns: telemetry.conversation,
  });

  const shared = { config, models, messaging, telemetry, longResults, jobs, sessions };
  const folders = shareByKey((path) => openFolder(path, services, shared));
  let cleanups: (() => Promise<unknown>)[] = [];
  const close = once(async () => {
    await config.close();
    await Promise.allSettled([folders.close(), messaging.close(), models.close()]);
    await Promise.allSettled([telemetry.close(), ...cleanups.map((stop) => stop())]);
    await Promise.allSettled([executor.close(), net.close()]);
    if (!options.store) await store.close();
  });
  const { value: first } = await folders.use(resolve(workspace)).catch(async (error: unknown) => {
    await close();
    throw error;
  });
  for (const text of misspeltEntries(config.current.settings.tools.disabled, first.builtinTools()))
    notify({ level: 'warning', text });
  if (!options.store)
    cleanups = [
      keepPruning(() => store.prune(config.current.settings.retention), clock, log),
      keepSweeping(home, clock),
    ];

  const host: Host = {
    ...services,
    ...first,
    get config(): Config {
      return first.config;
    },
    workspace,
    jobs,
    model: models.open,
    sender: messaging.sender,
    engine: messaging.engine,
    async openFolder(path) {
      const { value: folder, release } = await folders.use(resolve(workspace, path));
      return {
        ...folder,
        get config(): Config {
          return folder.config;
        },
        close: release,
      };
    },
    session: (options) => sessions.open(options),
    deleteConversation,
    follow: (onOutcome) => config.follow(onOutcome),
    close,
  };
  return host;
}

async function openServices(options: HostOptions): Promise<{ services: Services; config: LiveConfig }> {
  const { env, workspace, configFile, approvalsOff } = options;
  const home = findHome(env, configFile);
  const read = async (): Promise<Config> =>
    withPermittedApprovals(await loadConfig(home, env, { required: !!configFile }), env, approvalsOff);
  const first = await read();
  let config: LiveConfig | undefined;

  const { redactor, exactRedactor } = createRedactors(
    home,
    () => (config?.current ?? first).settings.security.redactSecrets,
  );
  maskConfigSecrets(first, redactor);
  const log = openLog(join(home.logs, 'postern.log'), redactor);
  const notify = ({ level, text }: Notice): void => {
    log(level, text);
    options.notify({ level, text: redactor.redact(text) });
  };
  for (const text of expandSettings(first, { userHome: home.userHome, workspace }).warnings)
    notify({ level: 'warning', text });

  const [{ store, storeSecrets }] = await Promise.all([
    openHomeStore({ home, config: first, redactor, notify }, options),
    maskStoredSecrets(home, redactor),
  ]);
  config = new LiveConfig(withholdStoreSecrets(first, storeSecrets), {
    home,
    workspace,
    notify,
    redactor,
    read: async () => withholdStoreSecrets(await read(), storeSecrets),
  });
  const [executor, net, clock] = [openLocalExecutor(), createNet(config.current.env), systemClock];
  const runCommand = createSecretCommands({ executor, env: storeSecrets.withhold(env), cwd: home.userHome, redactor });
  return {
    config,
    services: { home, store, storeSecrets, executor, net, clock, redactor, exactRedactor, log, notify, runCommand },
  };
}

function wireModels(workspace: string, services: Services, config: LiveConfig): Models {
  const { home, executor, net, clock, redactor, runCommand } = services;
  const models = cacheModels(() => ({
    home,
    executor,
    clock,
    redactor,
    runCommand,
    settings: config.current.settings,
    env: config.current.env,
    fetch: net.fetch,
    expand: (text) => expand(text, scopeOf(workspace, config.current, services)),
    keys: (provider, envKeys) => openKeyPool({ home, provider, envKeys, clock, redactor }),
    savedProviders: () => savedProviders(home),
  }));
  config.onReload(({ before, now, automatic }) => {
    if (!automatic || modelStamp(before) !== modelStamp(now)) models.forget();
  });
  return models;
}

async function openFolder(path: string, services: Services, shared: Shared): Promise<Folder> {
  const { home, store, executor, net, clock, redactor, exactRedactor, notify } = services;
  const folderConfig = shared.config.inFolder(path);
  const config = folderConfig.current;
  const expandScope = (): ExpandScope => scopeOf(path, config(), services);

  // The parts keep this one object, so a reload changes it in place.
  const sharedFiles = (): string[] => config().shared.map(({ file }) => file);
  const knownPaths = findKnownPaths(home, path, sharedFiles());
  const warn = (text: string): void => notify({ level: 'warning', text });
  await sweepAfterKilled({ local: executor, env: config().env, knownPaths, warn });
  const stopUpdatingPaths = shared.config.onReload(() => Object.assign(knownPaths, sharedPaths(sharedFiles())));

  const location = { path, knownPaths, expandScope, config: folderConfig };
  const {
    servers,
    changes,
    close: closeServers,
  } = await openServers(location, services, shared).catch((error: unknown) => {
    stopUpdatingPaths();
    throw error;
  });
  const tools = createBuiltins({
    config,
    home,
    knownPaths,
    store,
    clock,
    local: executor,
    redactor,
    exactRedactor,
    net,
    notify,
    sender: shared.messaging.sender,
    expand: (text) => expand(text, expandScope()),
    isStoreSecret: (variable) => services.storeSecrets.isVariable(variable),
    isTrusted: (text) => store.trusted.has(ruleFileDigest(text)),
    openModel: shared.models.open,
    runSubAgent: (task, context) => shared.sessions.delegate(folder, task, context),
    jobs: shared.jobs,
    toolbox: (): Toolbox => toolbox,
  });

  const settings = (): Config['settings'] => config().settings;
  const checkpoints = openCheckpoints({ home, workspace: path, knownPaths, settings, redact: redactor.redact });
  const toolbox = wireToolbox([tools, servers, reviewToolSource(servers)], checkpoints, location, services, shared);

  const folder: Folder = {
    path,
    get config(): Config {
      return config();
    },
    knownPaths,
    servers,
    toolbox,
    tools,
    checkpoints,
    expandScope,
    builtinTools: tools.tools,
    ...changes,
    briefing: tools.briefing,
    awaitServers: (signal) => awaitUnseen(servers, notify, signal),
    owner: (toolsets) => ownerWith(toolsets, tools.tools(), config().settings.servers, notify),
    ownerContext: (options) => ownerContext(path, options),
    async close() {
      stopUpdatingPaths();
      await Promise.allSettled([closeServers(), tools.close()]);
    },
  };
  return folder;
}

async function openServers(
  { path, knownPaths, expandScope, config }: FolderSettings,
  { home, store, executor, net, clock, redactor, log, notify }: Services,
  shared: Pick<Shared, 'config' | 'models' | 'telemetry'>,
): Promise<{ servers: McpServers; changes: ServerChanges; close(): Promise<void> }> {
  const authorize = createAuthorizer({ home, redactor, store, clock, log });
  const launchCheck = perConfig(config.current, async ({ env, settings: { security } }) => {
    const { createLaunchCheck } = await import('./mcp/launch-check.js');
    return createLaunchCheck({ home, env, fetch: net.fetch, osvUrl: security.osvUrl, clock, log, notify });
  });
  const opening = openMcpServers({
    servers: config.current().settings.servers,
    security: () => config.current().settings.security,
    workspace: path,
    env: () => config.current().env,
    expandScope,
    home,
    knownPaths,
    store,
    executor,
    net,
    clock,
    redactor,
    log,
    notify,
    authorize,
    samplingModel: (name, context) => sideModel(name, context, shared),
    checkLaunch: async (server, endpoint, signal) => (await launchCheck())(server, endpoint, signal),
  });
  const { stop: stopReloading, ...changes } = keepInStep(opening, config, shared.config);
  const servers = await opening;
  const close = async (): Promise<void> => {
    await stopReloading();
    // The reply to a refresh that is under way can hold the only refresh token.
    await servers.close().finally(authorize.settle);
  };
  return { servers, changes, close };
}

function wireToolbox(
  sources: readonly ToolSource[],
  checkpoints: Checkpoints,
  { knownPaths, config }: FolderSettings,
  { home, store, executor, clock, redactor, exactRedactor, log, notify }: Services,
  shared: Pick<Shared, 'config' | 'models' | 'telemetry' | 'longResults'>,
): Toolbox {
  const settings = (): Config['settings'] => config.current().settings;
  const tirith = perConfig(config.current, async ({ env, settings: { security } }) => {
    const { createTirith } = await import('./approval/tirith.js');
    return createTirith({ executor, env, settings: security.tirith, notify });
  });
  const gate = createGate({
    settings,
    knownPaths,
    store,
    clock,
    redactor,
    exactRedactor,
    ...allowlistIn(home, shared.config.read),
    tirith: async (command, signal) => (await tirith())(command, signal),
    reviewer: (context) => sideModel(settings().approvals.smartModel, context, shared),
  });
  return shared.telemetry.toolbox(
    createToolbox({
      sources,
      settings: () => settings().tools,
      gate,
      checkpoints,
      longResults: shared.longResults,
      audit: store.audit,
      messagesOf: (id) => store.conversations.messages(id),
      clock,
      redactor,
      exactRedactor,
      log,
    }),
  );
}

/** For a server's sampling and the gate's review, traced under the call that asks. */
async function sideModel(
  name: string | undefined,
  context: CallContext | undefined,
  { models, telemetry }: Pick<Shared, 'models' | 'telemetry'>,
): Promise<Model> {
  return telemetry.model(await models.beside(context?.sampler, name), context?.trace);
}

function scopeOf(
  workspace: string,
  { env }: Config,
  { home, runCommand, redactor, storeSecrets }: Services,
): ExpandScope {
  return { env, workspace, userHome: home.userHome, runCommand, onSecret: redactor.add, storeSecrets };
}
