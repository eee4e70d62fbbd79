import { abortable } from '../../lib/clock.js';
import type { Subscriber } from '../../types/relay.js';

/** Asks the server for updates of one resource, until the signal fires. */
type Subscribe = (uri: string, until: AbortSignal) => Promise<void>;

type Watched = { subscribers: Set<Subscriber>; stop: AbortController; agreed: Promise<void> };

/** One subscription for each resource, however many want it, carried over from session to session. */
export class Subscriptions {
  readonly #watched = new Map<string, Watched>();

  async add(uri: string, subscriber: Subscriber, subscribe: Subscribe): Promise<void> {
    subscriber.until.throwIfAborted();
    const watched = this.#watched.get(uri) ?? this.#begin(uri, subscribe);
    const leave = (): void => {
      if (!watched.subscribers.delete(subscriber) || watched.subscribers.size > 0) return;
      this.#watched.delete(uri);
      watched.stop.abort();
    };
    watched.subscribers.add(subscriber);
    subscriber.until.addEventListener('abort', leave, { once: true });
    await abortable(watched.agreed, subscriber.until).catch((error: unknown) => {
      leave();
      throw error;
    });
  }

  /** A server may name a part of what was subscribed to. */
  updated(uri: string): void {
    for (const [watched, { subscribers }] of this.#watched) {
      if (uri !== watched && !uri.startsWith(watched.replace(/\/?$/, '/'))) continue;
      for (const subscriber of subscribers) subscriber.onUpdate();
    }
  }

  /** Each resource counts as updated, since it may have been while there was no session. */
  renew(subscribe: Subscribe): void {
    for (const [uri, { stop }] of this.#watched) {
      subscribe(uri, stop.signal).then(
        () => this.updated(uri),
        () => {},
      );
    }
  }

  #begin(uri: string, subscribe: Subscribe): Watched {
    const stop = new AbortController();
    const watched = { subscribers: new Set<Subscriber>(), stop, agreed: subscribe(uri, stop.signal) };
    this.#watched.set(uri, watched);
    return watched;
  }
}
