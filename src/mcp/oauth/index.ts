// OAuth for HTTP servers. `authorize.ts` carries and renews a login unattended; `login.ts` makes one with the owner.
import { within } from '../../lib/deadline.js';
import type { ConnectionOptions } from '../connection/types.js';
import type { OAuthOptions } from './account.js';

const SETTLE_LIMIT_MS = 10_000;

export type Authorizer = ConnectionOptions<unknown>['authorize'] & {
  /** Waits for refreshes that are under way. To leave in the midst of one loses a single-use refresh token. */
  settle(): Promise<void>;
};

/** Gives each HTTP server a fetch that carries its login. It never opens a browser, binds a port or waits for anyone. */
export function createAuthorizer(options: OAuthOptions): Authorizer {
  const renewals = new Set<Promise<unknown>>();
  const authorize: ConnectionOptions<unknown>['authorize'] = async (server, endpoint, fetch) => {
    const [{ openAccount }, { authorizedFetch }] = await Promise.all([
      import('./account.js'),
      import('./authorize.js'),
    ]);
    return authorizedFetch(openAccount(options, server, endpoint, fetch), renewals);
  };
  const settle = async (): Promise<void> => void (await within(Promise.allSettled(renewals), SETTLE_LIMIT_MS));
  return Object.assign(authorize, { settle });
}
