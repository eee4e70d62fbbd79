import { existsSync, statSync } from 'node:fs';
import { rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { ignoreSecrets } from '../config/env-file.js';
import { removeDeadDrafts } from '../core/files.js';
import type { Home } from '../core/home.js';
import { sha256 } from '../core/ids.js';
import type { JsonObject } from '../core/json.js';
import { asNumber, asObject, asText } from '../core/json.js';
import { withLock } from '../core/lock.js';
import type { Redactor } from '../core/runtime.js';
import { readStored, refuseNewer, writeStored } from './stored.js';

const VERSION = 1;
const SUFFIXES = {
  tokens: '.json',
  client: '.client.json',
  backup: '.client.json.bak',
  metadata: '.meta.json',
  noClientDocument: '.cimd-off',
};
const SECRET_FIELDS = [
  'access_token',
  'refresh_token',
  'id_token',
  'device_code',
  'client_secret',
  'registration_access_token',
];

export interface Tokens {
  readonly accessToken: string;
  readonly refreshToken?: string;
  readonly lifetimeMs?: number;
  readonly expiresAtMs?: number;
  /** What was granted, which can be less than `askedScope`. */
  readonly scope?: string;
  readonly askedScope?: string;
  readonly issuer?: string;
  /** The only address that may see these tokens. Absent in a file from Hermes. */
  readonly serverUrl?: string;
  /** The resource indicator of the grant, which a refresh must repeat. */
  readonly resource?: string;
  /** When renewing last proved useless. */
  readonly refusedAtMs?: number;
}

/** One server's files in `mcp-tokens/`. A damaged file reads as absent, since a login replaces it. */
export interface TokenFiles {
  /** Changes whenever the tokens do. Cheap enough to ask before every request. */
  stamp(): string;
  /** For every change that depends on what was read. */
  locked<T>(work: () => Promise<T>): Promise<T>;
  readTokens(): Promise<Tokens | undefined>;
  saveTokens(tokens: Tokens): Promise<void>;
  readClient(): Promise<JsonObject | undefined>;
  /** Keeps a backup of the registration that it replaces. */
  saveClient(client: JsonObject): Promise<void>;
  readMetadata(): Promise<JsonObject | undefined>;
  saveMetadata(metadata: JsonObject): Promise<void>;
  forbidsClientDocument(): Promise<boolean>;
  /** Says whether there was anything to remove. */
  remove(): Promise<boolean>;
}

/** Hermes' file name for a server. */
export function tokenFileStem(server: string): string {
  const safe = server.replace(/[^\p{L}\p{N}_-]/gu, '_').replace(/^_+|_+$/g, '');
  return [...safe].slice(0, 128).join('') || 'default';
}

export function openTokenFiles(home: Home, server: string, redactor: Redactor): TokenFiles {
  const usual = join(home.tokens, tokenFileStem(server));
  const spare = `${usual}-${sha256(server).slice(0, 8)}`;
  type Kind = keyof typeof SUFFIXES;
  const pathOf = async (kind: Kind): Promise<string> => (await chooseStem(server, usual, spare)) + SUFFIXES[kind];
  const locked = <T>(work: () => Promise<T>): Promise<T> => withLock(usual, work);
  const read = async (kind: Kind): Promise<JsonObject | undefined> => readMasked(await pathOf(kind), redactor);
  const save = (kind: Kind, value: JsonObject): Promise<void> =>
    locked(async () => {
      const postern = { ...asObject(value.postern), version: VERSION, server };
      await writeStored(await pathOf(kind), { ...value, postern });
    });

  return {
    stamp: () => [usual, spare].map((stem) => stampOf(stem + SUFFIXES.tokens)).join(' '),
    locked,
    async readTokens() {
      const path = await pathOf('tokens');
      const file = await readMasked(path, redactor);
      return file && parseTokens(file, (await stat(path).catch(() => undefined))?.mtimeMs ?? 0);
    },
    async saveTokens(tokens) {
      await save('tokens', formatTokens(tokens));
      await ignoreSecrets(home);
    },
    readClient: () => read('client'),
    saveClient: (client) =>
      locked(async () => {
        const earlier = await read('client');
        if (earlier && earlier.client_id !== client.client_id) await save('backup', earlier);
        await save('client', client);
        await ignoreSecrets(home);
      }),
    readMetadata: () => read('metadata'),
    saveMetadata: (metadata) => save('metadata', metadata),
    forbidsClientDocument: async () => existsSync(await pathOf('noClientDocument')),
    remove: () =>
      locked(async () => {
        const stem = await chooseStem(server, usual, spare);
        const present = Object.values(SUFFIXES).filter((suffix) => existsSync(stem + suffix));
        for (const suffix of Object.values(SUFFIXES)) await removeDeadDrafts(stem + suffix);
        for (const suffix of present) await rm(stem + suffix, { force: true });
        return present.length > 0;
      }),
  };
}

/** `a.b` and `a_b` have one stem, as have `A` and `a` on some disks. Whichever comes second takes the spare one. */
async function chooseStem(server: string, usual: string, spare: string): Promise<string> {
  const suffixes = [SUFFIXES.tokens, SUFFIXES.client];
  if (suffixes.some((suffix) => existsSync(spare + suffix))) return spare;
  for (const suffix of suffixes) {
    const owner = asText(asObject(asObject(await readStored(usual + suffix)).postern).server);
    if (owner !== undefined) return owner === server ? usual : spare;
  }
  return usual;
}

async function readMasked(path: string, redactor: Redactor): Promise<JsonObject | undefined> {
  const file = await readStored(path);
  if (file === undefined || file === 'damaged') return undefined;
  refuseNewer(path, asObject(file.postern).version, VERSION);
  maskSecrets(file, redactor);
  return file;
}

/** Hands the redactor every secret of a token response or a registration. */
export function maskSecrets(document: JsonObject, redactor: Redactor): void {
  for (const name of SECRET_FIELDS) {
    const secret = asText(document[name]);
    if (secret) redactor.add(secret);
  }
}

function stampOf(path: string): string {
  const file = statSync(path, { throwIfNoEntry: false });
  return file ? `${file.ino}:${file.mtimeMs}:${file.size}` : '';
}

/** Reads a token file, or a token response. `expires_in` counts from `issuedAtMs` where there is no `expires_at`. */
export function parseTokens(file: JsonObject, issuedAtMs: number): Tokens | undefined {
  const accessToken = asText(file.access_token);
  // Anything else cannot go into a header, and the error about that would quote it.
  if (!accessToken || !/^[\x20-\x7e]+$/.test(accessToken)) return undefined;
  const ours = asObject(file.postern);
  const lifetimeMs = toMs(asNumber(file.expires_in));
  return {
    accessToken,
    refreshToken: asText(file.refresh_token),
    lifetimeMs,
    expiresAtMs: toMs(asNumber(file.expires_at)) ?? (lifetimeMs === undefined ? undefined : issuedAtMs + lifetimeMs),
    scope: asText(file.scope),
    askedScope: asText(ours.asked_scope),
    issuer: asText(ours.issuer) ?? asText(file.hermes_issuer),
    serverUrl: asText(ours.server_url),
    resource: asText(ours.resource),
    refusedAtMs: toMs(asNumber(ours.refused_at)),
  };
}

function formatTokens(tokens: Tokens): JsonObject {
  return {
    access_token: tokens.accessToken,
    token_type: 'Bearer',
    expires_in: toSeconds(tokens.lifetimeMs),
    expires_at: toSeconds(tokens.expiresAtMs),
    scope: tokens.scope,
    refresh_token: tokens.refreshToken,
    hermes_issuer: tokens.issuer,
    postern: {
      issuer: tokens.issuer,
      server_url: tokens.serverUrl,
      resource: tokens.resource,
      asked_scope: tokens.askedScope,
      refused_at: toSeconds(tokens.refusedAtMs),
    },
  };
}

function toMs(seconds: number | undefined): number | undefined {
  return seconds === undefined ? undefined : Math.round(seconds * 1000);
}

function toSeconds(ms: number | undefined): number | undefined {
  return ms === undefined ? undefined : ms / 1000;
}
