import type { TlsSettings } from '../config/settings.js';
import type { Connect, Fetch } from '../lib/runtime.js';

/** All of postern's HTTP: proxies and private CAs are honoured, and no wait is cut short by a library's default. */
export interface Net {
  readonly fetch: Fetch;
  readonly connect: Connect;
  /** A fetch with one server's certificates. Its errors name `server`. */
  withTls(server: string, tls: TlsSettings): Promise<Fetch>;
  close(): Promise<void>;
}
