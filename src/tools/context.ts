// What a built-in tool is given beside its arguments.
import type { Config } from '../config/load.js';
import type { JobServices } from '../jobs/types.js';
import type { Clock } from '../lib/clock.js';
import type { Home } from '../lib/home.js';
import type { Connect, Fetch, Redactor } from '../lib/runtime.js';
import type { NativeBackend } from '../sandbox/native/types.js';
import type { Store } from '../store/index.js';
import type { Notice, TurnResult } from '../types/events.js';
import type { Backend, Executor } from '../types/executor.js';
import type { KnownPaths } from '../types/findings.js';
import type { Model } from '../types/model.js';
import type { Sender } from '../types/sending.js';
import type { CallContext, Toolbox } from '../types/tools.js';
import type { Journal } from './files/edit/transaction.js';
import type { Seen } from './files/seen.js';
import type { HostQuestions, Stopwatch } from './sandbox/questions.js';
import type { Sessions } from './terminal/job.js';

/** What the host lends to the tools. */
export interface ToolServices {
  /** The one in force. */
  config(): Config;
  readonly home: Home;
  readonly knownPaths: KnownPaths;
  readonly store: Store;
  readonly clock: Clock;
  /** This machine. The model's commands and files belong on the back end instead: see `openBackend`. */
  readonly local: Executor;
  readonly redactor: Redactor;
  /** Masks configured secrets only, and nothing by its shape. */
  readonly exactRedactor: Redactor;
  /** Unguarded, so only for the services that the owner has set up. What a model names goes through `download`. */
  readonly net: { readonly fetch: Fetch; readonly connect: Connect };
  /** Sends to a chat platform. */
  readonly sender: Sender;
  notify(notice: Notice): void;
  /** Fills in the references of a setting. */
  expand(text: string): Promise<string>;
  /** Whether a variable holds one of the store's secrets. */
  isStoreSecret(variable: string): boolean;
  /** Whether the owner has trusted this content with `postern scan file --trust`. */
  isTrusted(text: string): Promise<boolean>;
  /** The chosen model, else the configured one. */
  openModel(choice?: { provider?: string; name?: string }): Promise<Model>;
  /** One turn in `context`, from an empty history that is not stored. */
  runSubAgent(task: string, context: CallContext): Promise<Omit<TurnResult, 'conversationId'>>;
  readonly jobs: JobServices;
  /** For the calls that a tool makes itself. */
  toolbox(): Toolbox;
}

/** The call, and the host's services. */
export interface ToolContext extends CallContext, ToolServices {
  /** The only way to the executor that `terminal.backend` names. Most tools use it through `onBackend`. */
  openBackend(): Promise<ExecutorContext>;
  /** What `open` gave when any call first asked for it, such as the browser. It is closed with the host. */
  shared<T extends Shared>(open: (services: ToolServices) => T): T;
}

export type Shared = object & { close?(): Promise<void> };

/** An open back end, with what the tools keep track of on it. */
export interface OpenBackend {
  /** Where all commands run and all files are. */
  readonly executor: Backend;
  readonly journal: Journal;
  readonly seen: Seen;
  readonly sessions: Sessions;
  /** For the limits on commands and scripts. */
  readonly stopwatch: Stopwatch;
  /** Both are set for the native sandbox, which is then the executor. */
  readonly sandbox?: NativeBackend;
  readonly hosts?: HostQuestions;
}

export type ExecutorContext = ToolContext & OpenBackend;
