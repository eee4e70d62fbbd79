import type { ExpandScope } from '../config/expand.js';
import type { SecuritySettings, ServerSettings, StdioEndpoint } from '../config/settings.js';
import type { Clock } from '../core/clock.js';
import type { Notice } from '../core/events.js';
import type { Places } from '../core/findings.js';
import type { Home } from '../core/home.js';
import type { Model } from '../core/model.js';
import type { Environment, Log, Redactor } from '../core/runtime.js';
import type { Place } from '../core/sandbox.js';
import type { CallContext } from '../core/tools.js';
import type { Net } from '../net/net.js';
import type { Store } from '../store/index.js';
import type { ConnectionOptions } from './connection/types.js';

/** What a reload can change is given as a function. */
export interface McpOptions {
  readonly servers: readonly ServerSettings[];
  security(): SecuritySettings;
  env(): Environment;
  expandScope(): ExpandScope;
  readonly home: Home;
  readonly places: Places;
  readonly workspace: string;
  readonly store: Pick<Store, 'pins' | 'sampling'>;
  readonly place: Place;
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
