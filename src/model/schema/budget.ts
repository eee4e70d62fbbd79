import { type JsonObject, stringifyJson } from '../../lib/json.js';

const DEPTHS = [14, 7, 4, 2];
const MAX_CHARS = 200_000;
const CHARS_PER_NODE = 40;

export interface Budget {
  readonly maxDepth: number;
  readonly spent: boolean;
  /** Counts one node of output, which holds these fields. */
  charge(fields?: JsonObject): void;
}

/**
 * References and alternatives repeat parts of a schema, which can make it grow without end.
 * One that grows too large is written again less deep, so that its outer arguments keep their detail.
 */
export function withinBudget<T>(write: (budget: Budget) => T, [maxDepth = 1, ...shallower] = DEPTHS): T {
  let chars = 0;
  const budget: Budget = {
    maxDepth,
    get spent() {
      return chars > MAX_CHARS;
    },
    charge(fields = {}) {
      chars += CHARS_PER_NODE + stringifyJson(fields).length;
    },
  };
  const written = write(budget);
  return budget.spent && shallower.length > 0 ? withinBudget(write, shallower) : written;
}
