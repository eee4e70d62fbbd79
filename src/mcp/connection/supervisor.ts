// Connects, reconnects and keeps alive.
import type { ServerSettings } from '../../config/settings.js';
import { abortable, type Clock } from '../../lib/clock.js';
import { errorCode, errorMessage, PosternError } from '../../lib/errors.js';
import { printable } from '../../lib/text.js';
import { closedError, connectFailure, detailOf, NotSent } from './errors.js';
import { type LifeEvent, type State, transition } from './lifecycle.js';
import type { McpSession } from './protocol/mcp-session.js';
import type { ConnectionOptions, ConnectionStatus, Remembered } from './types.js';

export type Live<Caller> = { readonly session: McpSession<Caller>; readonly keepalive: Keepalive };

const LASTING = /^(?:program_missing|unset_variable|launch_refused|login_failed|bad_\w+|tls_\w+)$/;

/** Carries out what the life cycle decides: it owns the state, the session of the moment and the retry timer. */
export class Supervisor<Caller> {
  readonly #options: ConnectionOptions<Caller>;
  readonly #onConnected: (live: Live<Caller>) => void;
  readonly #closed = new AbortController();
  /** Sessions on their way out, each with its end. */
  readonly #leaving = new Map<McpSession<Caller>, { done: Promise<void>; draining: boolean }>();
  #state: State = { status: 'idle' };
  #live: Live<Caller> | undefined;
  #attempt: Promise<Live<Caller>> | undefined;
  #remembered: Remembered | undefined;
  #cancelRetry = (): void => {};
  #warned = false;

  constructor(options: ConnectionOptions<Caller>, onConnected: (live: Live<Caller>) => void) {
    this.#options = options;
    this.#onConnected = onConnected;
    this.#remembered = options.remembered;
  }

  get status(): ConnectionStatus {
    return this.#state.status;
  }

  async live(signal: AbortSignal): Promise<Live<Caller>> {
    signal.throwIfAborted();
    this.#dispatch({ type: 'wanted' });
    if (this.#live) return this.#live;
    if (this.#attempt === undefined || this.status === 'closed') throw closedError(this.#options.server.name);
    return abortable(this.#attempt, signal);
  }

  async settled(): Promise<void> {
    await this.#live?.session.settled();
  }

  /** Some failures of a call mean that its session is of no more use. Other calls on it get their own answers. */
  callFailed(session: McpSession<Caller>, error: Error): void {
    if (error instanceof NotSent) this.#end(session, { type: 'retired' }, true);
    else if (errorCode(error) === 'needs_login') {
      this.#end(session, { type: 'unauthorized', reason: this.#reason(error) }, true);
    }
  }

  async close(): Promise<void> {
    this.#closed.abort(closedError(this.#options.server.name));
    if (this.#live) this.#end(this.#live.session, { type: 'close' });
    this.#dispatch({ type: 'close' });
    await Promise.allSettled([this.#attempt, ...[...this.#leaving.keys()].map((session) => session.close())]);
  }

  #dispatch(event: LifeEvent): void {
    const { clock, log, server, onStatus } = this.#options;
    const state = transition(this.#state, event, { now: clock.now(), random: Math.random() });
    if (state === this.#state) return;
    this.#state = state;
    this.#cancelRetry();
    if ('waitMs' in state) this.#cancelRetry = clock.after(state.waitMs, () => this.#dispatch({ type: 'due' }));
    if (state.status === 'connecting') {
      this.#attempt = this.#connect();
      // A retry in the background has nobody waiting for it. Its failure is in the state.
      this.#attempt.catch(() => {});
    }
    const reason = 'reason' in state ? state.reason : undefined;
    log(reason ? 'warning' : 'debug', `${server.name}: ${state.status}${reason ? `: ${reason}` : ''}`);
    onStatus(state.status, reason);
  }

  async #connect(): Promise<Live<Caller>> {
    const { server, clock, redactor } = this.#options;
    let session: McpSession<Caller>;
    try {
      session = await this.#open();
    } catch (cause) {
      const failure = connectFailure(server.name, cause);
      const error = new PosternError(failure.code, redactor.redact(printable(failure.message)));
      const reason = this.#reason(error);
      if (error.code === 'needs_login') this.#dispatch({ type: 'unauthorized', reason });
      else {
        this.#remembered = undefined;
        this.#dispatch({ type: 'refused', reason, lasting: LASTING.test(error.code) });
      }
      throw error;
    }
    const lose = (error: unknown): void => {
      const reason = this.#reason(error);
      const unauthorized = errorCode(error) === 'needs_login';
      this.#end(
        session,
        unauthorized ? { type: 'unauthorized', reason } : { type: 'dropped', reason, served: session.served },
      );
    };
    const keepalive = new Keepalive(server, clock, {
      check: () => session.check(),
      onDead: lose,
      onRecycle: () => this.#end(session, { type: 'retired' }),
    });
    const live = { session, keepalive };
    this.#live = live;
    this.#remembered = session.offer.remembered;
    void session.lost.then(lose);
    this.#onConnected(live);
    this.#dispatch({ type: 'connected' });
    if (this.#closed.signal.aborted) {
      this.#end(session, { type: 'close' });
      await session.close();
      throw this.#closed.signal.reason;
    }
    return live;
  }

  async #open(): Promise<McpSession<Caller>> {
    const { name, endpoint } = this.#options.server;
    if (!this.#warned && endpoint.transport !== 'stdio' && endpoint.tls.verify === false) {
      this.#warned = true;
      this.#options.notify({
        level: 'warning',
        text: `${name}: ssl_verify is false, so anyone on the way can pose as it. Set it to the path of its CA file.`,
      });
    }
    const { openSession } = await import('./open.js');
    // The old process may hold a port or a lock file that the new one needs.
    await Promise.all([...this.#leaving.values()].map(({ done, draining }) => (draining ? undefined : done)));
    return openSession(this.#options, this.#remembered, this.#closed.signal);
  }

  #end(session: McpSession<Caller>, event: LifeEvent, draining = false): void {
    if (this.#live?.session !== session) return;
    this.#live.keepalive.stop();
    this.#live = undefined;
    const done = (draining ? session.drain() : Promise.resolve())
      .then(() => session.close())
      .catch((error: unknown) => this.#options.log('warning', `${this.#options.server.name}: ${errorMessage(error)}`))
      .finally(() => this.#leaving.delete(session));
    this.#leaving.set(session, { done, draining });
    this.#dispatch(event);
  }

  #reason(error: unknown): string {
    return this.#options.redactor.redact(printable(detailOf(this.#options.server.name, error)));
  }
}

interface KeepaliveHooks {
  /** Rejects if the server no longer answers. */
  check(): Promise<void>;
  onDead(error: unknown): void;
  onRecycle(): void;
}

/** The timers of one live session: keepalive, idle time and lifetime. None of them acts while a call is in flight. */
class Keepalive {
  readonly #server: ServerSettings;
  readonly #clock: Clock;
  readonly #hooks: KeepaliveHooks;
  readonly #timers = new Map<string, () => void>();
  #inFlight = 0;
  #begun = 0;
  #tooOld = false;
  #stopped = false;

  constructor(server: ServerSettings, clock: Clock, hooks: KeepaliveHooks) {
    this.#server = server;
    this.#clock = clock;
    this.#hooks = hooks;
    this.#set('keepalive', server.keepaliveMs, () => void this.#keepAlive());
    this.#set('lifetime', server.maxLifetimeMs, () => {
      this.#tooOld = true;
      this.#rest();
    });
    this.#rest();
  }

  async during<T>(call: () => Promise<T>): Promise<T> {
    this.#inFlight++;
    this.#begun++;
    this.#timers.get('idle')?.();
    try {
      return await call();
    } finally {
      this.#inFlight--;
      this.#rest();
    }
  }

  stop(): void {
    this.#stopped = true;
    for (const cancel of this.#timers.values()) cancel();
  }

  #rest(): void {
    if (this.#inFlight > 0 || this.#stopped) return;
    if (this.#tooOld) this.#hooks.onRecycle();
    else this.#set('idle', this.#server.idleTimeoutMs, this.#hooks.onRecycle);
  }

  async #keepAlive(): Promise<void> {
    const begun = this.#begun;
    try {
      if (this.#inFlight === 0) await this.#hooks.check();
    } catch (error) {
      // Many servers do one thing at a time, so a call that began meanwhile explains the silence.
      if (begun === this.#begun && !this.#stopped) this.#hooks.onDead(error);
    }
    this.#set('keepalive', this.#server.keepaliveMs, () => void this.#keepAlive());
  }

  #set(name: string, ms: number, run: () => void): void {
    this.#timers.get(name)?.();
    if (ms > 0 && !this.#stopped) this.#timers.set(name, this.#clock.after(ms, run));
  }
}
