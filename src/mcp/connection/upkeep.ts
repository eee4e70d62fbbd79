import type { ServerSettings } from '../../config/settings.js';
import type { Clock } from '../../lib/clock.js';

interface Duties {
  /** Rejects if the server no longer answers. */
  check(): Promise<void>;
  onDead(error: unknown): void;
  onRecycle(): void;
}

/** The timers of one live session: keepalive, idle time and lifetime. None of them acts while a call is in flight. */
export class Upkeep {
  readonly #server: ServerSettings;
  readonly #clock: Clock;
  readonly #duties: Duties;
  readonly #timers = new Map<string, () => void>();
  #inFlight = 0;
  #begun = 0;
  #tooOld = false;
  #stopped = false;

  constructor(server: ServerSettings, clock: Clock, duties: Duties) {
    this.#server = server;
    this.#clock = clock;
    this.#duties = duties;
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
    if (this.#tooOld) this.#duties.onRecycle();
    else this.#set('idle', this.#server.idleTimeoutMs, this.#duties.onRecycle);
  }

  async #keepAlive(): Promise<void> {
    const begun = this.#begun;
    try {
      if (this.#inFlight === 0) await this.#duties.check();
    } catch (error) {
      // Many servers do one thing at a time, so a call that began meanwhile explains the silence.
      if (begun === this.#begun && !this.#stopped) this.#duties.onDead(error);
    }
    this.#set('keepalive', this.#server.keepaliveMs, () => void this.#keepAlive());
  }

  #set(name: string, ms: number, run: () => void): void {
    this.#timers.get(name)?.();
    if (ms > 0 && !this.#stopped) this.#timers.set(name, this.#clock.after(ms, run));
  }
}
