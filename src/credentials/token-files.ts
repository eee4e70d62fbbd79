import { existsSync, statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { ignoreSecrets } from '../config/env-file.js';
import { removeDeadDrafts } from '../lib/files.js';
import type { Home } from '../lib/home.js';
import { sha256 } from '../lib/ids.js';
import { asObject, asText, type JsonObject } from '../lib/json.js';
import { withLock } from '../lib/lock.js';
import { readStored, writeStored } from './stored.js';

const SUFFIXES = {
  tokens: '.json',
  client: '.client.json',
  backup: '.client.json.bak',
  metadata: '.meta.json',
  noClientDocument: '.cimd-off',
};

export type LoginPart = keyof typeof SUFFIXES;

/** Where the parts of one server's login are kept. One that cannot be read is there for `has` alone. */
export interface LoginShelf {
  /** Why a part that is there cannot be read. */
  readonly fault: string;
  /** Changes whenever the tokens do. Cheap enough to ask before every request. */
  stamp(): Promise<string>;
  /** For every change that depends on what was read. Re-entrant. */
  locked<T>(work: () => Promise<T>): Promise<T>;
  read(part: LoginPart): Promise<{ value: JsonObject; where: string; writtenAtMs: number } | undefined>;
  has(part: LoginPart): Promise<boolean>;
  write(part: LoginPart, value: JsonObject): Promise<void>;
  /** Says whether there was anything to remove. */
  remove(): Promise<boolean>;
}

/** Hermes' file name for a server. */
export function tokenFileStem(server: string): string {
  const safe = server.replace(/[^\p{L}\p{N}_-]/gu, '_').replace(/^_+|_+$/g, '');
  return [...safe].slice(0, 128).join('') || 'default';
}

/** One server's files in `mcp-tokens/`. */
export function fileShelf(home: Home, server: string): LoginShelf {
  const usual = join(home.tokens, tokenFileStem(server));
  const spare = `${usual}-${sha256(server).slice(0, 8)}`;
  const pathOf = async (part: LoginPart): Promise<string> => (await chooseStem(server, usual, spare)) + SUFFIXES[part];
  return {
    fault: 'the saved login is damaged',
    stamp: async () => [usual, spare].map((stem) => stampOf(stem + SUFFIXES.tokens)).join(' '),
    locked: (work) => withLock(usual, work),
    async read(part) {
      const where = await pathOf(part);
      const value = await readStored(where);
      if (value === undefined || value === 'damaged') return undefined;
      return { value, where, writtenAtMs: statSync(where, { throwIfNoEntry: false })?.mtimeMs ?? 0 };
    },
    has: async (part) => existsSync(await pathOf(part)),
    async write(part, value) {
      await writeStored(await pathOf(part), value);
      await ignoreSecrets(home);
    },
    async remove() {
      const stem = await chooseStem(server, usual, spare);
      const present = Object.values(SUFFIXES).filter((suffix) => existsSync(stem + suffix));
      for (const suffix of Object.values(SUFFIXES)) await removeDeadDrafts(stem + suffix);
      for (const suffix of present) await rm(stem + suffix, { force: true });
      return present.length > 0;
    },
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

function stampOf(path: string): string {
  const file = statSync(path, { throwIfNoEntry: false });
  return file ? `${file.ino}:${file.mtimeMs}:${file.size}` : '';
}
