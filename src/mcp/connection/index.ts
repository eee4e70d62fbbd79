import { setMaxListeners } from 'node:events';
import { abortable } from '../../lib/clock.js';
import { errorCode } from '../../lib/errors.js';
import type { JsonObject } from '../../lib/json.js';
import { Breaker } from './breaker.js';
import { closedError, isTransportFailure, NotSent } from './errors.js';
import { Subscriptions } from './subscriptions.js';
import { type Live, Supervisor } from './supervisor.js';
import { Turns } from './turns.js';
import type { Connection, ConnectionOptions, ConnectionStatus, Offer, RequestOptions } from './types.js';

const PARALLEL_CALLS = 64;

export function createConnection<Caller>(options: ConnectionOptions<Caller>): Connection<Caller> {
  const { name, parallelCalls } = options.server;
  const breaker = new Breaker(name, options.clock);
  const subscriptions = new Subscriptions();
  const onResourceUpdated = (uri: string): void => subscriptions.updated(uri);
  const supervisor = new Supervisor({ ...options, onResourceUpdated }, ({ session }) => {
    breaker.connected();
    subscriptions.renew((uri, until) => session.subscribe(uri, until));
  });
  const turns = new Turns(name, parallelCalls ? PARALLEL_CALLS : 1);
  const unfinished = new Set<Promise<unknown>>();
  let closing = false;

  return {
    get status(): ConnectionStatus {
      return supervisor.status;
    },
    async ready(signal, { forCall = false } = {}): Promise<Offer> {
      const { session } = await (forCall ? liveForCall(supervisor, breaker, signal) : supervisor.live(signal));
      return session.offer;
    },
    settled: (signal) => abortable(supervisor.settled(), signal),
    async request(method, params, request): Promise<JsonObject> {
      if (closing) throw closedError(name);
      // The calls of one step share a signal, and Node takes more than ten listeners for a leak.
      setMaxListeners(0, request.signal);
      const result = turns.run(request.signal, () => deliver(supervisor, breaker, { method, params, request }));
      unfinished.add(result);
      try {
        return await result;
      } finally {
        unfinished.delete(result);
      }
    },
    async subscribe(uri, subscriber, signal): Promise<void> {
      const { session } = await liveForCall(supervisor, breaker, signal);
      await abortable(
        subscriptions.add(uri, subscriber, (wanted, until) => session.subscribe(wanted, until)),
        signal,
      );
    },
    async close({ drain = false } = {}): Promise<void> {
      closing = true;
      if (drain) await Promise.allSettled(unfinished);
      await supervisor.close();
    },
  };
}

async function liveForCall<Caller>(
  supervisor: Supervisor<Caller>,
  breaker: Breaker,
  signal: AbortSignal,
): Promise<Live<Caller>> {
  breaker.throwIfOpen();
  return supervisor.live(signal).catch((error: Error) => {
    const blameless = signal.aborted || ['needs_login', 'closed'].includes(errorCode(error) ?? '');
    if (!blameless) breaker.failed(error, 'connect');
    throw error;
  });
}

/** Sends once. Only a request that provably never reached the server gets a second session. */
async function deliver<Caller>(
  supervisor: Supervisor<Caller>,
  breaker: Breaker,
  { method, params, request }: { method: string; params: JsonObject; request: RequestOptions<Caller> },
): Promise<JsonObject> {
  for (let isRetry = false; ; isRetry = true) {
    const { session, upkeep } = await liveForCall(supervisor, breaker, request.signal);
    try {
      const result = await upkeep.during(() => session.request(method, params, request));
      breaker.answered();
      return result;
    } catch (error) {
      if (request.signal.aborted || !(error instanceof Error)) throw error;
      supervisor.callFailed(session, error);
      if (error instanceof NotSent && !isRetry) continue;
      if (isTransportFailure(error)) breaker.failed(error, 'call');
      else if (errorCode(error) === 'server_error') breaker.answered();
      throw error;
    }
  }
}
