import { join } from 'node:path';
import { createGate } from '../approval/gate.js';
import type { Config } from '../config/load.js';
import { openMcpServers } from '../mcp/index.js';
import { type Authorizer, createAuthorizer } from '../mcp/oauth/index.js';
import type { McpServers } from '../mcp/types.js';
import { misspeltEntries } from '../toolbox/disabled.js';
import { createToolbox } from '../toolbox/index.js';
import { type LongResults, openLongResults } from '../toolbox/long-results.js';
import { type Builtins, createBuiltins } from '../tools/index.js';
import type { Finding } from '../types/findings.js';
import type { Gate } from '../types/gate.js';
import type { Model } from '../types/model.js';
import type { CallContext, Tool, Toolbox, ToolSource } from '../types/tools.js';
import { type Messaging, wireMessaging } from './messaging.js';
import type { Models } from './models.js';
import { outsideSources } from './outside.js';
import type { State } from './state.js';
import type { Telemetry } from './telemetry.js';
import type { Foundation } from './types.js';

export interface Tools {
  readonly servers: McpServers;
  readonly builtins: Builtins;
  readonly messaging: Messaging;
  readonly longResults: LongResults;
  readonly toolbox: Toolbox;
  builtinTools(): readonly Tool[];
  close(): Promise<void>;
}

interface Parts {
  readonly models: Models;
  readonly cronjob: ToolSource;
  readonly state: State;
  readonly telemetry: Telemetry;
  readConfig(): Promise<Config>;
}

type SideModel = (name: string | undefined, context?: CallContext) => Promise<Model>;

/** Both sources of tools, and the door in front of them. */
export async function openTools(
  base: Foundation,
  { models, readConfig, cronjob, state, telemetry }: Parts,
): Promise<Tools> {
  // A name never chooses the provider, since it can come from a server.
  const sideModel: SideModel = async (name, context) => {
    const caller = context?.sampler ?? (await models.open());
    const isCallers = name === undefined || name === caller.name;
    return telemetry.model(isCallers ? caller : await models.open({ provider: caller.provider, name }), context?.trace);
  };
  const authorize = createAuthorizer(base);
  const servers = await openServers(base, sideModel, authorize);
  const builtins = createBuiltins({
    door: (): Toolbox => toolbox,
    skillVariables: state.skillVariables,
    ...base,
    settings: () => base.config.settings,
    env: () => base.config.env,
  });
  const messaging = wireMessaging(base);
  const longResults = openLongResults(
    join(base.home.cache, 'results'),
    () => base.config.settings.tools.maxResultChars,
  );
  const own: ToolSource[] = [
    builtins,
    ...outsideSources(base, models, builtins),
    ...state.sources,
    messaging.tool,
    cronjob,
  ];
  const builtinTools = (): Tool[] => own.flatMap((source) => source.tools());
  for (const text of misspeltEntries(base.config.settings.tools.disabled, builtinTools()))
    base.notify({ level: 'warning', text });
  const door = createToolbox({
    ...base,
    longResults,
    sources: [...own, servers],
    settings: () => base.config.settings.tools,
    gate: openGate(base, sideModel, readConfig),
    audit: base.store.audit,
    messagesOf: (id) => base.store.conversations.messages(id),
  });
  const toolbox = telemetry.toolbox(door);
  const close = async (): Promise<void> => {
    await Promise.allSettled([servers.close(), ...own.map((source) => source.close()), messaging.close()]);
    // The reply to a refresh that is under way can hold the only refresh token.
    await authorize.settle();
  };
  return { servers, builtins, messaging, longResults, toolbox, builtinTools, close };
}

function openServers(base: Foundation, samplingModel: SideModel, authorize: Authorizer): Promise<McpServers> {
  const launchCheck = perConfig(base, async ({ env, settings }) => {
    const { createLaunchCheck } = await import('../mcp/launch-check.js');
    return createLaunchCheck({ ...base, env, fetch: base.net.fetch, osvUrl: settings.security.osvUrl });
  });
  return openMcpServers({
    ...base,
    samplingModel,
    authorize,
    servers: base.config.settings.servers,
    security: () => base.config.settings.security,
    env: () => base.config.env,
    checkLaunch: async (server, endpoint, signal) => (await launchCheck())(server, endpoint, signal),
  });
}

function openGate(base: Foundation, sideModel: SideModel, readConfig: () => Promise<Config>): Gate {
  const tirith = perConfig(base, async ({ env, settings }) => {
    const { createTirith } = await import('../approval/tirith.js');
    return createTirith({ ...base, env, settings: settings.security.tirith });
  });
  return createGate({
    ...base,
    settings: () => base.config.settings,
    allowlist: () =>
      readConfig().then(
        (config) => config.settings.commandAllowlist,
        () => [],
      ),
    async addToAllowlist(entries) {
      const { editConfig } = await import('../config/edit.js');
      await editConfig(
        base.home.configFile,
        (draft) => {
          for (const entry of entries) draft.append(['command_allowlist'], entry);
        },
        base.home.userHome,
      );
    },
    tirith: async (command, signal): Promise<Finding[]> => (await tirith())(command, signal),
    reviewer: (context) => sideModel(base.config.settings.approvals.smartModel, context),
  });
}

/** Makes a value when it is first asked for, and again after a reload. */
function perConfig<T>(base: Foundation, make: (config: Config) => T): () => T {
  let made: { config: Config; value: T } | undefined;
  return () => {
    if (made?.config !== base.config) made = { config: base.config, value: make(base.config) };
    return made.value;
  };
}
