import { SSEClientTransport, SseError, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import type { HttpEndpoint } from '../../../config/settings.js';
import { waitAtMost } from '../../../lib/deadline.js';
import { errorCode, errorMessage, PosternError } from '../../../lib/errors.js';
import { NumberWrapper } from '../../../lib/numbers.js';
import type { Fetch } from '../../../lib/runtime.js';
import { linkLost, NotSent } from '../errors.js';
import type { ConnectionOptions } from '../types.js';
import { guardFetch } from './guard.js';
import type { Link, Listener } from './link.js';

type Host = Pick<ConnectionOptions<unknown>, 'server' | 'clock' | 'log'>;

const FAREWELL_MS = 300;
/** A server chooses the pause before a stream is resumed, but may not make us spin. */
const SHORTEST_RESUME_MS = 100;

export function openHttp(endpoint: HttpEndpoint, fetch: Fetch, host: Host): Link {
  if (!/^https?:\/\//i.test(endpoint.url) || !URL.canParse(endpoint.url)) {
    throw new PosternError('bad_url', 'url is not an http:// or https:// address. Correct it in the configuration.');
  }
  return new HttpLink(endpoint, fetch, host);
}

/** Streamable HTTP, or the older HTTP+SSE, on the SDK's transports. */
class HttpLink implements Link {
  readonly transport: HttpEndpoint['transport'];
  readonly lost: Promise<Error>;
  readonly #inner: StreamableHTTPClientTransport | SSEClientTransport;
  readonly #host: Host;
  readonly #resumeTimers = new Set<() => void>();
  readonly #numbers = new NumberWrapper();
  #listener: Listener | undefined;
  #started: Promise<void> | undefined;
  #closed: Promise<void> | undefined;
  /** The SDK's event source reports a failed request by its text alone. */
  #lastFailure: unknown;

  constructor(endpoint: HttpEndpoint, fetch: Fetch, host: Host) {
    this.transport = endpoint.transport;
    this.#host = host;
    const guarded = guardFetch(fetch, {
      server: host.server.name,
      endpoint,
      numbers: this.#numbers,
      listener: () => this.#listener,
    });
    const watched: Fetch = (url, init) =>
      guarded(url, init).catch((error: unknown) => {
        this.#lastFailure = error;
        throw error;
      });
    const url = new URL(endpoint.url);
    this.#inner =
      endpoint.transport === 'sse'
        ? new SSEClientTransport(url, { fetch: watched })
        : new StreamableHTTPClientTransport(url, {
            fetch: watched,
            reconnectionScheduler: (resume, ms) => this.#resumeLater(resume, ms),
          });
    this.#inner.onmessage = (message) => this.#listener?.onMessage(this.#numbers.unwrap(message));
    this.lost = new Promise((resolve) => {
      this.#inner.onerror = (error) => {
        // An HTTP+SSE session lives and dies with its one stream.
        if (error instanceof SseError) resolve(linkLost('the event stream ended.'));
        host.log('debug', `${host.server.name}: ${error.message}`);
      };
    });
  }

  listen(listener: Listener): Promise<void> {
    this.#listener = listener;
    this.#started ??= this.#inner.start().catch((error: unknown) => {
      throw this.#lastFailure ?? error;
    });
    return this.#started;
  }

  async send(...[given, options]: Parameters<Link['send']>): Promise<void> {
    const message = this.#numbers.wrap(given);
    try {
      await (this.#inner instanceof SSEClientTransport
        ? this.#inner.send(message)
        : this.#inner.send(message, options));
    } catch (cause) {
      if (errorCode(cause) === 'unreachable') throw new NotSent(errorMessage(cause), { cause });
      throw cause;
    }
  }

  setProtocolVersion(version: string): void {
    this.#inner.setProtocolVersion(version);
  }

  async ending(): Promise<undefined> {}

  lastWords(): string {
    return '';
  }

  close(): Promise<void> {
    this.#closed ??= this.#close();
    return this.#closed;
  }

  async #close(): Promise<void> {
    if (this.#inner instanceof StreamableHTTPClientTransport)
      await waitAtMost(FAREWELL_MS, this.#inner.terminateSession());
    await this.#inner.close();
    for (const cancel of this.#resumeTimers) cancel();
  }

  /** The SDK would cancel only its latest timer on close. */
  #resumeLater(resume: () => void, ms: number): void {
    if (this.#closed) return;
    const cancel = this.#host.clock.after(Math.max(ms, SHORTEST_RESUME_MS), () => {
      this.#resumeTimers.delete(cancel);
      resume();
    });
    this.#resumeTimers.add(cancel);
  }
}
