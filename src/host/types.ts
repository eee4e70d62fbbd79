import type { ExpandScope } from '../config/expand.js';
import type { Config } from '../config/load.js';
import type { Services } from '../host.js';
import type { KnownPaths } from '../types/findings.js';

export type { Host } from '../host.js';

/** The services, in one folder. `config` is always the one in force. */
export interface Foundation extends Services {
  readonly config: Config;
  readonly workspace: string;
  readonly knownPaths: KnownPaths;
  expandScope(): ExpandScope;
}
