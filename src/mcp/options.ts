import type { ExpandScope } from '../config/expand.js';
import type { SecuritySettings, ServerSettings, StdioEndpoint } from '../config/settings.js';
import type { Clock } from '../lib/clock.js';
import type { Home } from '../lib/home.js';
import type { Environment, Log, Redactor } from '../lib/runtime.js';
import type { Net } from '../net/net.js';
import type { Store } from '../store/index.js';
import type { Notice } from '../types/events.js';
import type { Executor } from '../types/executor.js';
import type { KnownPaths } from '../types/findings.js';
import type { Model } from '../types/model.js';
import type { CallContext } from '../types/tools.js';
import type { ConnectionOptions } from './connection/types.js';

/** What a reload can change is given as a function. */
export interface McpOptions {
  readonly servers: readonly ServerSettings[];
  security(): SecuritySettings;
  env(): Environment;
  expandScope(): ExpandScope;
  readonly home: Home;
  readonly knownPaths: KnownPaths;
  readonly workspace: string;
  readonly store: Pick<Store, 'pins' | 'sampling'>;
  readonly executor: Executor;
  readonly net: Net;
  readonly clock: Clock;
  readonly redactor: Redactor;
  readonly log: Log;
  notify(notice: Notice): void;
  readonly authorize: ConnectionOptions<CallContext>['authorize'];
  /** Throws to keep a server from starting. */
  checkLaunch(server: string, endpoint: StdioEndpoint, signal: AbortSignal): Promise<void>;
  /** The model of that name, else the caller's, else the configured one. */
  samplingModel(name: string | undefined, context?: CallContext): Promise<Model>;
}
