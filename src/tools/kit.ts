import type { Settings } from '../config/settings.js';
import type { JsonObject } from '../lib/json.js';
import type { Environment, Redactor } from '../lib/runtime.js';
import type { Notice } from '../types/events.js';
import type { Backend, Executor } from '../types/executor.js';
import type { KnownPaths } from '../types/findings.js';
import type { CallContext, Plan, Toolbox } from '../types/tools.js';
import type { Journal } from './files/edit/journal.js';
import type { Seen } from './files/seen.js';
import type { Sessions } from './terminal/job.js';

export interface BuiltinsOptions {
  /** This machine. */
  readonly executor: Executor;
  readonly settings: () => Settings;
  readonly env: () => Environment;
  readonly knownPaths: KnownPaths;
  readonly redactor: Redactor;
  /** What the skills viewed in a conversation hand to its commands. */
  skillVariables?(context: CallContext): Promise<readonly string[]>;
  notify?(notice: Notice): void;
  /** For a script's own calls. */
  door(): Toolbox;
}

/** What the tools share. */
export interface Kit extends BuiltinsOptions {
  /** The configured back end, where all commands run and all files are. */
  readonly executor: Backend;
  readonly journal: Journal;
  readonly seen: Seen;
  readonly sessions: Sessions;
}

export type Planner = (args: JsonObject, context: CallContext, kit: Kit) => Promise<Plan>;
