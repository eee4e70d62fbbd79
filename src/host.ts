import { wireConversations } from './host/conversations.js';
import { followConfig } from './host/follow.js';
import { layFoundation } from './host/foundation.js';
import { wireJobs } from './host/jobs.js';
import { keepModels } from './host/models.js';
import { wireOwner } from './host/owner.js';
import { wireReloads } from './host/reloads.js';
import { keepPruning, keepSweeping } from './host/retention.js';
import { wireStarting } from './host/starting.js';
import { type State, wireState } from './host/state.js';
import { openTelemetry } from './host/telemetry.js';
import { openTools } from './host/tools.js';
import type { Foundation, Host, HostOptions } from './host/types.js';
import { cronjobSource } from './jobs/tool/index.js';
import { newId } from './lib/ids.js';
import { once } from './lib/once.js';

export { modelStamp } from './host/follow.js';
export type { Host, HostOptions, ModelChoice } from './host/types.js';

/** Loads the config, opens the store and wires the parts together. No server is started and no model asked. */
export async function openHost(options: HostOptions): Promise<Host> {
  const laid = await layFoundation(options);
  const { foundation: base, readConfig, close } = laid;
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
  const stopSweeping = options.store ? undefined : keepSweeping(base);
  const closing = new AbortController();
  let following: Promise<void> | undefined;

  const own: Omit<Host, keyof Foundation> = {
    servers,
    builtins,
    builtinTools,
    toolbox,
    ...wireOwner(base, builtinTools),
    ...wireStarting(base, servers),
    ...wireReloads(laid, servers, models),
    jobs: wireJobs(
      base,
      () => host,
      (workspace) => openHost({ ...options, workspace, store: base.store, storeSecrets: base.storeSecrets }),
    ),
    sender: messaging.sender,
    engine: messaging.engine,
    model: models.open,
    conversation: (who, id = newId()) => telemetry.conversation(conversations.open(who, id)),
    async deleteConversation(id) {
      await base.store.conversations.delete(id);
      await longResults.forget(id);
    },
    follow(onOutcome) {
      following ??= followConfig(host, closing.signal, onOutcome);
    },
    close: once(async () => {
      closing.abort();
      await following;
      await Promise.allSettled([tools.close(), models.close()]);
      await Promise.allSettled([telemetry.close(), stopPruning?.(), stopSweeping?.()]);
      await close();
    }),
  };
  // Assigned, not spread, so that `config` stays live.
  const host: Host = Object.assign(base, own);
  return host;
}
