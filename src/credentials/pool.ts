import { PosternError } from '../lib/errors.js';
import { sha256 } from '../lib/ids.js';
import type { JsonObject } from '../lib/json.js';
import { asNumber, asText } from '../lib/json.js';
import type { AuthFile } from './auth-file.js';

export type EnvKey = { readonly name: string; readonly value: string };

export interface PooledKey {
  readonly id: string;
  readonly label: string;
  /** `manual`, or `env:NAME`. */
  readonly source: string;
  readonly value: string;
  /** In the past for a key that is ready. */
  readonly restsUntilMs: number;
  readonly restReason: string | undefined;
}

/**
 * A provider's keys in the order of use: its variables, then the saved keys by priority.
 * Entries that Hermes took from other programs, and its OAuth logins, are never among them.
 */
export function keysOf(file: AuthFile, provider: string, envKeys: readonly EnvKey[]): PooledKey[] {
  const entries = file.pools.get(provider) ?? [];
  const suppressed = file.suppressed.get(provider) ?? [];
  const fromEnvironment = envKeys
    .filter(({ name, value }) => value !== '' && !suppressed.includes(`env:${name}`))
    .map(({ name, value }) => {
      const state = entries.find((entry) => entry.secret_fingerprint === fingerprint(value));
      return describe({ ...state, id: undefined, label: name, source: `env:${name}` }, value);
    });
  const saved = entries
    .filter(isSavedKey)
    .sort((a, b) => priority(a) - priority(b))
    .map((entry) => describe(entry, asText(entry.access_token) ?? ''));
  return [...fromEnvironment, ...saved];
}

export function addKey(
  file: AuthFile,
  provider: string,
  value: string,
  options: { label?: string; priority?: number } = {},
): PooledKey {
  const entries = file.pools.get(provider) ?? [];
  const twin = entries.find((entry) => isSavedKey(entry) && entry.access_token === value);
  if (twin) {
    throw new PosternError('duplicate_key', `${provider} already has this key, as "${describe(twin, value).label}".`);
  }
  const rank = options.priority ?? Math.max(-1, ...entries.map(priority)) + 1;
  if (entries.some((other) => priority(other) === rank)) {
    for (const other of entries) if (priority(other) >= rank) other.priority = priority(other) + 1;
  }
  const id = shortId(value);
  const label = options.label ?? `key-${id}`;
  const entry = { id, label, auth_type: 'api_key', priority: rank, source: 'manual', access_token: value };
  file.pools.set(provider, [...entries, entry]);
  return describe(entry, value);
}

/** A saved key is deleted. A variable is not postern's to unset, so its source is suppressed. */
export function removeKey(file: AuthFile, provider: string, key: PooledKey): void {
  const saved = !key.source.startsWith('env:');
  const isIt = (entry: JsonObject): boolean =>
    saved ? isSavedKey(entry) && entry.access_token === key.value : entry.source === key.source;
  file.pools.set(
    provider,
    (file.pools.get(provider) ?? []).filter((entry) => !isIt(entry)),
  );
  if (!saved) file.suppressed.set(provider, [...new Set([...(file.suppressed.get(provider) ?? []), key.source])]);
}

/** The rest of a key from a variable is recorded under its fingerprint: the value itself is never copied. */
export function restKey(
  file: AuthFile,
  provider: string,
  key: PooledKey,
  rest: { reason: string; nowMs: number; untilMs: number },
): void {
  const state = {
    last_status: 'exhausted',
    last_status_at: rest.nowMs / 1000,
    last_error_reason: rest.reason,
    last_error_reset_at: rest.untilMs / 1000,
  };
  const entries = file.pools.get(provider) ?? [];
  if (key.source.startsWith('env:')) {
    const { id, label, source } = key;
    const entry = { id, label, auth_type: 'api_key', priority: 0, source, secret_fingerprint: fingerprint(key.value) };
    file.pools.set(provider, [...entries.filter((other) => other.source !== source), { ...entry, ...state }]);
  } else {
    for (const entry of entries) if (entry.access_token === key.value) Object.assign(entry, state);
  }
}

export function endRests(file: AuthFile, provider: string): void {
  for (const entry of file.pools.get(provider) ?? []) {
    if (entry.last_status === 'exhausted') Object.assign(entry, { last_status: null, last_error_reset_at: null });
  }
}

/** Lifts the suppression of a provider's variables, and names them. */
export function restoreVariables(file: AuthFile, provider: string): string[] {
  const sources = file.suppressed.get(provider) ?? [];
  const others = sources.filter((source) => !source.startsWith('env:'));
  file.suppressed.set(provider, others);
  return sources.filter((source) => !others.includes(source)).map((source) => source.slice('env:'.length));
}

function isSavedKey(entry: JsonObject): boolean {
  const isManual = /^\s*manual\s*(:|$)/i.test(asText(entry.source) ?? 'manual');
  const isKey = /^\s*api[_-]key\s*$/i.test(asText(entry.auth_type) ?? 'api_key');
  return isManual && isKey && asText(entry.access_token) !== undefined;
}

function describe(entry: JsonObject, value: string): PooledKey {
  const id = asText(entry.id) ?? shortId(value);
  const resting = entry.last_status === 'exhausted';
  return {
    id,
    label: asText(entry.label) ?? id,
    source: asText(entry.source) ?? 'manual',
    value,
    restsUntilMs: resting ? (asNumber(entry.last_error_reset_at) ?? 0) * 1000 : 0,
    restReason: resting ? asText(entry.last_error_reason) : undefined,
  };
}

function priority(entry: JsonObject): number {
  return asNumber(entry.priority) ?? 0;
}

function fingerprint(value: string): string {
  return `sha256:${sha256(value).slice(0, 16)}`;
}

function shortId(value: string): string {
  return sha256(value).slice(0, 6);
}
