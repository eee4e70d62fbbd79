import type { Settings } from '../../config/settings.js';
import type { Clock } from '../../lib/clock.js';
import type { JsonObject } from '../../lib/json.js';
import type { Redactor } from '../../lib/runtime.js';
import type { Store } from '../../store/index.js';
import type { TurnResult } from '../../types/events.js';
import type { CallContext, Plan } from '../../types/tools.js';

export interface StateOptions {
  readonly store: Store;
  readonly clock: Clock;
  readonly redactor: Redactor;
  settings(): Settings;
  /** One turn in `context`, from an empty history that is not stored. */
  runSubAgent(task: string, context: CallContext): Promise<Omit<TurnResult, 'conversationId'>>;
}

export type StatePlanner = (args: JsonObject, context: CallContext, options: StateOptions) => Plan | Promise<Plan>;
