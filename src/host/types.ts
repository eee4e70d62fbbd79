import type { Conversation } from '../agent/conversation.js';
import type { ExpandScope } from '../config/expand.js';
import type { Config } from '../config/load.js';
import type { ServerSettings } from '../config/settings.js';
import type { StoreSecrets } from '../credentials/store-secrets.js';
import type { HostJobs } from '../jobs/types.js';
import type { Clock } from '../lib/clock.js';
import type { Home } from '../lib/home.js';
import type { Environment, Log, Redactor } from '../lib/runtime.js';
import type { McpServers, Reloaded } from '../mcp/types.js';
import type { Engine } from '../messaging/engine.js';
import type { ModelOptions } from '../model/index.js';
import type { Net } from '../net/index.js';
import type { Store } from '../store/index.js';
import type { Builtins } from '../tools/index.js';
import type { Notice } from '../types/events.js';
import type { Executor } from '../types/executor.js';
import type { KnownPaths } from '../types/findings.js';
import type { Model } from '../types/model.js';
import type { Sender } from '../types/sending.js';
import type { CallContext, Principal, Tool, Toolbox } from '../types/tools.js';

export interface HostOptions {
  readonly env: Environment;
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

/** What every part is built on. `config` is always the one in force. */
export interface Foundation {
  readonly home: Home;
  readonly config: Config;
  readonly workspace: string;
  readonly knownPaths: KnownPaths;
  readonly store: Store;
  /** Already withheld from `config.env`. */
  readonly storeSecrets: StoreSecrets;
  readonly executor: Executor;
  readonly net: Net;
  readonly clock: Clock;
  readonly redactor: Redactor;
  /** Masks configured secrets only, and nothing by its shape. */
  readonly exactRedactor: Redactor;
  readonly log: Log;
  /** Tells the user, redacted, and logs. */
  notify(notice: Notice): void;
  expandScope(): ExpandScope;
}

export type ModelChoice = { provider?: string; name?: string };

export interface Host extends Foundation {
  readonly servers: McpServers;
  readonly builtins: Builtins;
  readonly toolbox: Toolbox;
  readonly jobs: HostJobs;
  /** Sends to a chat platform. */
  readonly sender: Sender;
  /** What is behind `sender`, for the gateway. */
  engine(): Promise<Engine>;
  /** Every tool that is not a server's, switched on or not. */
  builtinTools(): readonly Tool[];
  /** The chosen model, else the configured one. Only with `setup` can the embedded model be downloaded. */
  model(choice?: ModelChoice, options?: Partial<Pick<ModelOptions, 'setup' | 'signal'>>): Promise<Model>;
  /** The owner, with all toolsets or those named. A server's name stands for its toolset. */
  owner(toolsets?: readonly string[]): Principal;
  /** For one call that the owner makes without a model. */
  ownerContext(options: Pick<CallContext, 'signal' | 'prompter'> & Partial<Pick<CallContext, 'emit'>>): CallContext;
  /** Starts the servers that `who` can use, without waiting for them. */
  startServers(who: Principal): void;
  /** For a run that nobody attends: waits a while for servers that were never seen, and names any still out. */
  awaitServers(signal: AbortSignal): Promise<void>;
  /** A stored conversation, or without `id` a new one. */
  conversation(who: Principal, id?: string): Conversation;
  deleteConversation(id: string): Promise<void>;
  /** Adds servers that are not in the config, such as a project's own. A configured one keeps its name. */
  addServers(servers: readonly ServerSettings[]): Promise<void>;
  /**
   * Until the next reload, puts a server that is not saved yet in its namesake's place, with variables that are not in
   * `.env` yet. It is disabled, so it can be examined and logged in to, but no model gets its tools.
   */
  tryServer(server: ServerSettings, variables: Readonly<Record<string, string>>): Promise<void>;
  /**
   * Reads the config again. If that fails, the old one stays in force. An `automatic` reload opens models afresh only
   * where their settings have changed. Any other also reports what the automatic ones since the last such have done.
   */
  reload(options?: { automatic?: boolean }): Promise<Reloaded>;
  /** From now on, reloads when a config file changes. `onOutcome` is told why a change is not in force, or null. */
  follow(onOutcome?: (problem: string | null) => void): void;
  close(): Promise<void>;
}
