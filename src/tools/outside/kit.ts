import type { Config } from '../../config/load.js';
import type { Clock } from '../../lib/clock.js';
import type { Home } from '../../lib/home.js';
import type { Connect, Fetch, Redactor } from '../../lib/runtime.js';
import type { Resolver } from '../../net/guard/index.js';
import type { Executor } from '../../types/executor.js';
import type { Model } from '../../types/model.js';
import type { CallContext } from '../../types/tools.js';
import type { Kit } from '../kit.js';

/** What the web, browser and media tools share. */
export interface OutsideKit {
  config(): Config;
  readonly home: Home;
  readonly clock: Clock;
  /** This machine. */
  readonly executor: Executor;
  readonly redactor: Redactor;
  readonly exactRedactor: Redactor;
  /** Unguarded, so only for the services that the owner has set up. */
  readonly fetch: Fetch;
  readonly connect: Connect;
  /** In place of the system's. */
  readonly resolve?: Resolver;
  /** Fills in the references of a setting. */
  expand(text: string): Promise<string>;
  /** For files, which are where `terminal.backend` says. */
  fileKit(context: CallContext): Promise<Kit>;
  /** The model that looks at images. */
  viewer(context: CallContext): Promise<Model>;
}
