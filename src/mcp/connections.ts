import type { ServerSettings } from '../config/settings.js';
import { PosternError } from '../lib/errors.js';
import type { CallContext } from '../types/tools.js';
import type { Connection } from './connection/types.js';

const MAX_CONVERSATIONS = 64;

type Link = Connection<CallContext>;

/** The connections to one server: one for all, or under `scope: conversation` one for each conversation. */
export class Connections {
  readonly #settings: ServerSettings;
  readonly #create: () => Link;
  readonly #owned = new Map<string, Link>();
  readonly #closing = new Set<Link>();
  #unowned: Link | undefined;
  #closed = false;

  constructor(settings: ServerSettings, create: () => Link) {
    this.#settings = settings;
    this.#create = create;
  }

  all(): Link[] {
    return [...(this.#unowned ? [this.#unowned] : []), ...this.#owned.values()];
  }

  /** A connection from which to learn what the server offers. */
  any(): Link {
    const [link] = this.all();
    if (link) return link;
    this.#unowned = this.#open();
    return this.#unowned;
  }

  /** The first conversation takes over the connection that fetched the list, since no call has touched it. */
  of(conversationId: string): Link {
    if (this.#settings.scope === 'shared') return this.any();
    const link = this.#owned.get(conversationId) ?? this.#unowned ?? this.#open();
    this.#owned.set(conversationId, link);
    this.#unowned = undefined;
    return link;
  }

  async release(conversationId: string): Promise<void> {
    const link = this.#owned.get(conversationId);
    if (!link) return;
    this.#owned.delete(conversationId);
    await this.#retire(link);
  }

  /** Closes the connection that `any` opened. Another can be opened afterwards. */
  async releaseUnowned(): Promise<void> {
    const link = this.#unowned;
    this.#unowned = undefined;
    if (link) await this.#retire(link);
  }

  async close(options: { drain: boolean }): Promise<void> {
    this.#closed = true;
    await Promise.all([...this.all(), ...this.#closing].map((link) => link.close(options)));
  }

  async #retire(link: Link): Promise<void> {
    this.#closing.add(link);
    await link.close({ drain: true }).finally(() => this.#closing.delete(link));
  }

  #open(): Link {
    const { name } = this.#settings;
    if (this.#closed) throw new PosternError('server_closed', `${name}: the server has been shut down.`);
    if (this.#owned.size >= MAX_CONVERSATIONS) {
      const message = `${name}: ${MAX_CONVERSATIONS} conversations already have a connection of their own. End one first.`;
      throw new PosternError('too_many_connections', message);
    }
    return this.#create();
  }
}
