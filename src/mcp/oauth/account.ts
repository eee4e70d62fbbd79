import type { HttpEndpoint } from '../../config/settings.js';
import { openSavedLogin, type Tokens } from '../../credentials/tokens.js';
import { PosternError } from '../../lib/errors.js';
import { shellWord } from '../../lib/quoting.js';
import type { Fetch } from '../../lib/runtime.js';
import type { Account, OAuthOptions } from './types.js';

export function openAccount(options: OAuthOptions, server: string, endpoint: HttpEndpoint, fetch: Fetch): Account {
  const { home, clock, redactor, log } = options;
  if (endpoint.oauth?.clientSecret) redactor.add(endpoint.oauth.clientSecret);
  return { home, clock, redactor, log, server, endpoint, fetch, saved: openSavedLogin(options, server) };
}

/** A server's address in the form that tokens are bound to. */
export function bindingUrl(address: string): string {
  const url = new URL(address);
  return url.origin + url.pathname.replace(/\/$/, '') + url.search;
}

/** The stored tokens, unless they were issued for another address. */
export async function readBoundTokens(account: Account): Promise<Tokens | undefined> {
  const tokens = await account.saved.readTokens();
  return tokens?.serverUrl === bindingUrl(account.endpoint.url) ? tokens : undefined;
}

export function sameIssuer(a: string | undefined, b: string | undefined): boolean {
  return a !== undefined && a.replace(/\/$/, '') === b?.replace(/\/$/, '');
}

/** A command line that can be pasted into a shell, whatever the server is called. */
export function commandFor(verb: 'login' | 'reauth', server: string): string {
  const word = shellWord(server);
  return `postern mcp ${verb} ${server.startsWith('-') ? '-- ' : ''}${word}`;
}

export function needsLogin(server: string, why: string): PosternError {
  return new PosternError('needs_login', `${server}: ${why}. Run: ${commandFor('login', server)}`);
}

export function loginFailed(server: string, why: string, cause?: unknown): PosternError {
  return new PosternError('login_failed', `${server}: ${why}`, { cause });
}
