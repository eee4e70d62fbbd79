import { PosternError } from '../lib/errors.js';
import type { Environment } from '../lib/runtime.js';
import { CHILD_MARKER } from '../types/executor.js';

/** An empty marker counts, so that `POSTERN_CHILD= postern ...` is no way round. */
export function isChild(env: Environment): boolean {
  return env[CHILD_MARKER] !== undefined || process.env[CHILD_MARKER] !== undefined;
}

export function requireOwner(env: Environment, what: string): void {
  if (!isChild(env)) return;
  throw new PosternError(
    'not_the_owner',
    `postern will not ${what} from a process that postern started, since the agent must not approve itself. ` +
      'Run this in a terminal of your own.',
  );
}
