import { randomInt } from 'node:crypto';
import type { Clock } from '../../lib/clock.js';
import { newId, sha256 } from '../../lib/ids.js';
import type { PlatformName } from '../../types/platform.js';
import type { Signed, SignedDatabase, SignedSql } from '../signatures.js';
import { selection } from '../signatures.js';

export interface Pairing {
  readonly platform: PlatformName;
  readonly userId: string;
  readonly userName: string;
  readonly approvedAt: number;
}

export interface PairingRequest extends Omit<Pairing, 'approvedAt'> {
  readonly chatId: string;
  readonly createdAt: number;
}

export interface Pairings {
  list(): Promise<Pairing[]>;
  has(platform: PlatformName, userId: string): Promise<boolean>;
  /** False where the user was already paired. */
  add(pairing: Pairing): Promise<boolean>;
  revoke(platform: PlatformName, userId: string): Promise<boolean>;
  pending(): Promise<PairingRequest[]>;
  /** A new code, which is stored only as a hash. Undefined where a limit forbids one. */
  request(request: Omit<PairingRequest, 'createdAt'>): Promise<string | undefined>;
  approve(platform: PlatformName, code: string): Promise<PairingRequest | 'wrong' | 'locked'>;
  clearPending(): Promise<number>;
}

const ALPHABET = 'ABCDEFGHJKLMNPQRSTUVWXYZ23456789';
const CODE_LENGTH = 8;
const HOUR_MS = 3_600_000;
const NEW_CODE_AFTER_MS = 600_000;
const MAX_PENDING = 3;
const MAX_MISSES = 5;

const PAIRINGS = `SELECT ${selection('pairings')}, user_name AS "userName", approved_at AS "approvedAt" FROM pairings`;
const REQUESTS = `SELECT ${selection('pairing_requests')} FROM pairing_requests`;

type Stored = PairingRequest & { salt: string; hash: string };

export function pairingTable(database: SignedDatabase, clock: Clock): Pairings {
  return {
    list: async () =>
      database.genuine('pairings', {}, await database.all<Signed<Pairing>>(`${PAIRINGS} ORDER BY approved_at`)),
    async has(platform, userId) {
      const rows = await database.all<Signed<Pairing>>(
        `${PAIRINGS} WHERE platform = ? AND user_id = ?`,
        platform,
        userId,
      );
      return database.genuine('pairings', { platform, userId }, rows).length > 0;
    },
    add: (pairing) => pair(database, pairing),
    revoke: async (platform, userId) =>
      (await database.run('DELETE FROM pairings WHERE platform = ? AND user_id = ?', platform, userId)) > 0,
    async pending() {
      const select = `${REQUESTS} WHERE created_at > ? ORDER BY created_at`;
      const rows = await database.all<Signed<Stored>>(select, clock.now() - HOUR_MS);
      return database.genuine('pairing_requests', {}, rows).map(({ salt: _salt, hash: _hash, ...request }) => request);
    },
    request: (request) =>
      database.transaction('pairings', (sql) => issueCode(sql, { ...request, createdAt: clock.now() })),
    approve: (platform, code) => database.transaction('pairings', (sql) => redeem(sql, platform, code, clock.now())),
    clearPending: () => database.run('DELETE FROM pairing_requests'),
  };
}

async function pair(sql: SignedSql, { platform, userId, userName, approvedAt }: Pairing): Promise<boolean> {
  const overForgery = `ON CONFLICT (platform, user_id) DO UPDATE SET user_name = excluded.user_name,
    approved_at = excluded.approved_at, seal = excluded.seal WHERE COALESCE(pairings.seal, '') <> excluded.seal`;
  return (await sql.insert('pairings', { platform, userId, userName, approvedAt }, overForgery)) > 0;
}

/** The requests that still count, or undefined while wrong codes have the platform locked. */
async function live(sql: SignedSql, platform: PlatformName, now: number): Promise<Stored[] | undefined> {
  await sql.run('DELETE FROM pairing_requests WHERE created_at <= ?', now - HOUR_MS);
  await sql.run('DELETE FROM pairing_misses WHERE created_at <= ?', now - HOUR_MS);
  if ((await sql.all('SELECT 1 FROM pairing_misses WHERE platform = ?', platform)).length >= MAX_MISSES)
    return undefined;
  const rows = await sql.all<Signed<Stored>>(`${REQUESTS} WHERE platform = ?`, platform);
  return sql.genuine('pairing_requests', { platform }, rows).filter(({ createdAt }) => createdAt > now - HOUR_MS);
}

async function issueCode(sql: SignedSql, request: PairingRequest): Promise<string | undefined> {
  const { platform, userId, userName, chatId, createdAt } = request;
  const requests = await live(sql, platform, createdAt);
  const own = requests?.find((other) => other.userId === userId);
  if (!requests || (own ? createdAt - own.createdAt < NEW_CODE_AFTER_MS : requests.length >= MAX_PENDING)) {
    return undefined;
  }
  const code = Array.from({ length: CODE_LENGTH }, () => ALPHABET.charAt(randomInt(ALPHABET.length))).join('');
  const salt = newId();
  await sql.run('DELETE FROM pairing_requests WHERE platform = ? AND user_id = ?', platform, userId);
  await sql.insert('pairing_requests', {
    platform,
    userId,
    userName,
    chatId,
    salt,
    hash: sha256(salt + code),
    createdAt,
  });
  return code;
}

async function redeem(
  sql: SignedSql,
  platform: PlatformName,
  code: string,
  now: number,
): ReturnType<Pairings['approve']> {
  const requests = await live(sql, platform, now);
  if (!requests) return 'locked';
  const found = requests.find(({ salt, hash }) => sha256(salt + code.trim().toUpperCase()) === hash);
  if (!found) {
    // Each miss renews the earlier ones, so that the lock lasts an hour from the last.
    await sql.run('UPDATE pairing_misses SET created_at = ? WHERE platform = ?', now, platform);
    await sql.run('INSERT INTO pairing_misses (platform, created_at) VALUES (?, ?)', platform, now);
    return 'wrong';
  }
  const { userId, userName, chatId, createdAt } = found;
  await sql.run('DELETE FROM pairing_requests WHERE platform = ? AND user_id = ?', platform, userId);
  await sql.run('DELETE FROM pairing_misses WHERE platform = ?', platform);
  await pair(sql, { platform, userId, userName, approvedAt: now });
  return { platform, userId, userName, chatId, createdAt };
}
