import type { Endpoint } from '../../config/settings.js';
import { PosternError } from '../../lib/errors.js';
import type { Remembered } from './types.js';

/** The revision without a session, opened by `server/discover`. */
export const STATELESS_REVISION = '2026-07-28';
/** The revisions opened by `initialize`, newest first. */
export const LEGACY_REVISIONS = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05'] as const;

/** `probe` is `discover` with little patience, for a server that may ignore it. */
export type Greeting = 'initialize' | 'probe' | 'discover';

/**
 * The greetings to try in turn on one transport. A local server that is not known to be stateless gets `initialize`
 * first: old ones crash or hang on `server/discover`, and a slow start cannot be told from silence.
 */
export function chooseGreetings(
  protocol: string,
  transport: Endpoint['transport'],
  remembered?: Remembered,
): Greeting[] {
  if (protocol === 'stateless' || protocol === STATELESS_REVISION) return ['discover'];
  if (protocol === 'legacy' || LEGACY_REVISIONS.some((revision) => revision === protocol)) return ['initialize'];
  if (protocol !== 'auto') {
    const known = ['auto', 'legacy', 'stateless', STATELESS_REVISION, ...LEGACY_REVISIONS].join(', ');
    throw new PosternError('bad_entry', `protocol "${protocol}" is unknown. Use one of: ${known}.`);
  }
  if (transport === 'sse') return ['initialize'];
  // The cache keeps the kind of revision under the specification's word for it.
  const kind = remembered?.era ?? (transport === 'http' ? 'stateless' : 'legacy');
  return kind === 'stateless' ? ['probe', 'initialize', 'discover'] : ['initialize', 'probe'];
}
