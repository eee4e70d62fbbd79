// The states of a connection, and the pure function that moves between them.
import { backoffMs } from '../../lib/clock.js';

/** How many retries have been made since the server was last healthy, and how many it gets before the slow probe. */
type Count = { readonly retries: number; readonly maxRetries: number };
type Waiting = Count & { readonly reason: string; readonly waitMs: number };

export type State =
  | { readonly status: 'idle' }
  | ({ readonly status: 'connecting' } & Count)
  | { readonly status: 'ready'; readonly since: number; readonly retries: number }
  | ({ readonly status: 'backoff' | 'needsLogin' | 'failed' } & Waiting)
  | { readonly status: 'closed' };

export type LifeEvent =
  /** Somebody needs the server now. */
  | { readonly type: 'wanted' }
  /** `waitMs` has passed. */
  | { readonly type: 'due' }
  | { readonly type: 'connected' }
  /** `lasting`: trying again at once cannot help, as with a missing program. */
  | { readonly type: 'refused'; readonly reason: string; readonly lasting: boolean }
  | { readonly type: 'unauthorized'; readonly reason: string }
  | { readonly type: 'dropped'; readonly reason: string; readonly served: boolean }
  /** The session ended with nothing wrong: it was recycled, or it expired. */
  | { readonly type: 'retired' }
  | { readonly type: 'close' };

/** `random` is in [0, 1). */
export type Moment = { readonly now: number; readonly random: number };

const RETRIES_AT_FIRST = 2;
const RETRIES_AFTER_DROP = 5;
const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 60_000;
/** The probe slows down again for a server that has been gone for this many retries. */
const LONG_GONE = 15;
const LONG_GONE_WAIT_MS = 300_000;
/** A server that dies sooner, having served nothing, has not recovered. Else it would be restarted for ever. */
const HEALTHY_AFTER_MS = 30_000;
const LOGIN_WAIT_MS = 15_000;
const JITTER = 0.2;

/** Returns `state` itself where the event does not apply. */
export function transition(state: State, event: LifeEvent, moment: Moment): State {
  if (state.status === 'closed') return state;
  if (event.type === 'close') return { status: 'closed' };
  switch (state.status) {
    case 'idle':
      return event.type === 'wanted' ? { status: 'connecting', retries: 0, maxRetries: RETRIES_AT_FIRST } : state;
    case 'connecting':
      if (event.type === 'connected') return { status: 'ready', since: moment.now, retries: state.retries };
      if (event.type === 'unauthorized') return awaitLogin(state, event.reason);
      if (event.type !== 'refused') return state;
      return retryLater({ ...state, maxRetries: event.lasting ? 0 : state.maxRetries }, event.reason, moment);
    case 'ready': {
      if (event.type === 'retired') return { status: 'idle' };
      if (event.type === 'unauthorized')
        return awaitLogin({ retries: 0, maxRetries: RETRIES_AFTER_DROP }, event.reason);
      if (event.type !== 'dropped') return state;
      const healthy = event.served || moment.now - state.since >= HEALTHY_AFTER_MS;
      return retryLater({ retries: healthy ? 0 : state.retries, maxRetries: RETRIES_AFTER_DROP }, event.reason, moment);
    }
    default: {
      if (event.type !== 'wanted' && event.type !== 'due') return state;
      const retries = state.status === 'needsLogin' ? state.retries : state.retries + 1;
      return { status: 'connecting', retries, maxRetries: state.maxRetries };
    }
  }
}

function awaitLogin({ retries, maxRetries }: Count, reason: string): State {
  return { status: 'needsLogin', retries, maxRetries, reason, waitMs: LOGIN_WAIT_MS };
}

function retryLater({ retries, maxRetries }: Count, reason: string, { random }: Moment): State {
  const spent = retries >= maxRetries;
  const longestMs = spent && retries >= LONG_GONE ? LONG_GONE_WAIT_MS : LONGEST_WAIT_MS;
  const waitMs = backoffMs(retries, { firstMs: spent ? longestMs : FIRST_WAIT_MS, longestMs, jitter: JITTER }, random);
  const status = spent ? 'failed' : 'backoff';
  return { status, retries, maxRetries, reason, waitMs };
}
