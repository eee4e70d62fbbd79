import { secretsOf } from './config/secrets.js';
import type { ServerSettings } from './config/settings.js';
import { PosternError } from './core/errors.js';
import { newId } from './core/ids.js';
import { once } from './core/once.js';
import { createQueue } from './core/queue.js';
import { wireConversations } from './host/conversations.js';
import { followConfig, modelStamp, needingRestart } from './host/follow.js';
import { layFoundation } from './host/foundation.js';
import { wireJobs } from './host/jobs.js';
import { keepModels } from './host/models.js';
import { ownerWith } from './host/owner.js';
import { keepPruning } from './host/retention.js';
import { type State, wireState } from './host/state.js';
import { openTelemetry } from './host/telemetry.js';
import { openTools } from './host/tools.js';
import type { Foundation, Host, HostOptions } from './host/types.js';
import { cronjobSource } from './jobs/tool/index.js';
import { toolsetOf } from './mcp/tools/names.js';

export { modelStamp } from './host/follow.js';
export type { Host, HostOptions, ModelChoice } from './host/types.js';

const UNSEEN_SERVER_WAIT_MS = 10_000;

/** Loads the config, opens the store and wires the parts together. No server is started and no model asked. */
export async function openHost(options: HostOptions): Promise<Host> {
  const { foundation: base, readConfig, apply, close } = await layFoundation(options);
  const telemetry = await openTelemetry(base);
  const models = keepModels(base);
  const cronjob = cronjobSource(() => host.jobs);
  const state: State = wireState(base, (task, context) => conversations.delegate(task, context));
  const tools = await openTools(base, { models, readConfig, cronjob, state, telemetry }).catch(
    async (error: unknown) => {
      await close();
      throw error;
    },
  );
  const { servers, builtins, messaging, toolbox, longResults, builtinTools } = tools;
  const conversations = wireConversations(base, { tools, state, models });
  const stopPruning = options.store ? undefined : keepPruning(base);
  const closing = new AbortController();
  let following: Promise<void> | undefined;
  const inTurn = createQueue();
  const extraServers: ServerSettings[] = [];
  const owner: Host['owner'] = (toolsets) => {
    const who = ownerWith(toolsets, builtinTools(), base.config.settings.servers);
    for (const { name, toolset, needs } of builtinTools()) {
      if (needs && who.scope.toolsets?.includes(toolset))
        base.notify({ level: 'warning', text: `${name} is not offered. ${needs}` });
    }
    return who;
  };

  const own: Omit<Host, keyof Foundation> = {
    servers,
    builtins,
    builtinTools,
    toolbox,
    owner,
    jobs: wireJobs(
      base,
      () => host,
      (workspace) => openHost({ ...options, workspace, store: base.store, storeSecrets: base.storeSecrets }),
    ),
    sender: messaging.sender,
    engine: messaging.engine,
    model: models.open,
    ownerContext: ({ signal, prompter, emit = () => {} }) => ({
      signal,
      prompter,
      emit,
      principal: owner(),
      conversationId: newId(),
      turn: { id: newId(), suspicious: false },
      callId: newId(),
      workspace: base.workspace,
    }),
    startServers({ scope: { toolsets } }) {
      const named = base.config.settings.servers.filter(
        ({ name, enabled }) => enabled && toolsets?.includes(toolsetOf(name)),
      );
      servers.start(toolsets && named.map(({ name }) => name));
    },
    async awaitServers(signal) {
      for (const name of await servers.awaitUnseen(UNSEEN_SERVER_WAIT_MS, signal)) {
        const text = `${name} has not answered in ${UNSEEN_SERVER_WAIT_MS / 1000} s, so this run goes on without its tools. Check it with: postern mcp test ${name}`;
        base.notify({ level: 'warning', text });
      }
    },
    conversation: (who, id = newId()) => telemetry.conversation(conversations.open(who, id)),
    async deleteConversation(id) {
      await base.store.conversations.delete(id);
      await longResults.forget(id);
    },
    async addServers(added) {
      extraServers.push(...added);
      apply(base.config, added);
      await servers.reload(base.config.settings.servers);
    },
    async tryServer(server, variables) {
      const { settings, env, secrets } = base.config;
      const others = settings.servers.filter(({ name }) => name !== server.name);
      const pending = {
        settings: { ...settings, servers: [...others, { ...server, enabled: false }] },
        env: { ...env, ...variables },
        secrets: [...secrets, ...secretsOf(variables)],
      };
      apply({ ...base.config, ...pending }, []);
      await servers.reload(base.config.settings.servers);
    },
    reload: ({ keepModels } = {}) =>
      inTurn(async () => {
        const [before, next] = [base.config, await readConfig()];
        if (before.exists && !next.exists)
          throw new PosternError('config_missing', `${base.home.configFile} is gone. Restore it, or restart postern.`);
        apply(next, extraServers);
        if (!keepModels || modelStamp(before) !== modelStamp(next)) models.forget();
        const waiting = needingRestart(before, next).map((name) => `The new ${name} takes effect after a restart.`);
        for (const text of [...next.warnings, ...waiting])
          if (!before.warnings.includes(text)) base.notify({ level: 'warning', text });
        return servers.reload(base.config.settings.servers);
      }),
    follow(onOutcome) {
      following ??= followConfig(host, closing.signal, onOutcome);
    },
    close: once(async () => {
      closing.abort();
      await following;
      await Promise.allSettled([tools.close(), models.close()]);
      await Promise.allSettled([telemetry.close(), stopPruning?.()]);
      await close();
    }),
  };
  // Assigned, not spread, so that `config` stays live.
  const host: Host = Object.assign(base, own);
  return host;
}
