// What a server asks for when it refuses a request, and the scopes to log in with.
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { readStored, writeStored } from '../../credentials/stored.js';
import { sha256 } from '../../lib/ids.js';
import { asObject, asText } from '../../lib/json.js';
import { type Account, bindingUrl } from './account.js';

const MAX_SCOPES = 100;
const PARAMETER_OR_SCHEME = /([\w!#$%&'*+.^`|~-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;
/** RFC 6749, section 3.3. */
const SCOPE_NAME = /^[\x21\x23-\x5b\x5d-\x7e]{1,256}$/;

/** What a server asks for in `WWW-Authenticate`. */
export type Challenge = { error?: string; scope?: string; resourceMetadata?: string };

/** Reads the Bearer challenge, wherever it stands among the others. */
export function parseChallenge(header: string | null): Challenge {
  const parameters = new Map<string, string>();
  let scheme = '';
  for (const [, name = '', quoted, bare] of (header ?? '').matchAll(PARAMETER_OR_SCHEME)) {
    const value = quoted?.replace(/\\(.)/g, '$1') ?? bare;
    if (value === undefined) scheme = name.toLowerCase();
    else if (scheme === 'bearer') parameters.set(name.toLowerCase(), value);
  }
  return {
    error: parameters.get('error'),
    scope: withinLimits(parameters.get('scope')),
    resourceMetadata: parameters.get('resource_metadata'),
  };
}

/** Keeps a challenge for the login, which may run in another process and cannot repeat the call that drew it. */
export async function rememberChallenge(account: Account, challenge: Challenge): Promise<void> {
  const earlier = await recallChallenge(account);
  const scope = withinLimits(scopeUnion(challenge.scope, earlier.scope));
  const resourceMetadata = challenge.resourceMetadata ?? earlier.resourceMetadata;
  if (resourceMetadata === earlier.resourceMetadata && scope === earlier.scope) return;
  await writeStored(pathOf(account), { version: 1, scope, resource_metadata: resourceMetadata }).catch(() => {});
}

export async function recallChallenge(account: Account): Promise<Challenge> {
  const file = asObject(await readStored(pathOf(account)).catch(() => undefined));
  return file.version === 1 ? { scope: asText(file.scope), resourceMetadata: asText(file.resource_metadata) } : {};
}

export async function forgetChallenge(account: Account): Promise<void> {
  await rm(pathOf(account), { force: true }).catch(() => {});
}

function withinLimits(scope: string | undefined): string | undefined {
  const names = scopeList(scope).filter((name) => SCOPE_NAME.test(name));
  return scopeUnion(...names.slice(0, MAX_SCOPES));
}

function pathOf({ home, server, endpoint }: Account): string {
  return join(home.cache, 'logins', `${sha256(`${server}\n${bindingUrl(endpoint.url)}`).slice(0, 32)}.json`);
}

export const OFFLINE_ACCESS = 'offline_access';

function scopeList(scope: string | undefined): string[] {
  return scope?.split(/\s+/).filter(Boolean) ?? [];
}

export function scopeUnion(...scopes: (string | undefined)[]): string | undefined {
  return [...new Set(scopes.flatMap(scopeList))].join(' ') || undefined;
}

export function coversScope(held: string | undefined, wanted: string | undefined): boolean {
  const names = new Set(scopeList(held));
  return scopeList(wanted).every((name) => names.has(name));
}

/**
 * What to ask for: the configured, the demanded and the earlier scopes together.
 * Only where they name no right at all does the server's whole list stand in.
 */
export function chooseScope(sources: {
  named: readonly (string | undefined)[];
  supported: readonly string[];
  offline: boolean;
}): string | undefined {
  const named = scopeUnion(...sources.named);
  const scope = coversScope(OFFLINE_ACCESS, named) ? scopeUnion(...sources.supported, named) : named;
  return scope && sources.offline ? scopeUnion(scope, OFFLINE_ACCESS) : scope;
}
