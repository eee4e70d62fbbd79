// The bearer tokens of clients over HTTP.
import { randomBytes } from 'node:crypto';
import { PosternError } from '../../lib/errors.js';
import { newId, sha256 } from '../../lib/ids.js';
import type { TokenRecord, Tokens } from '../../store/tokens.js';
import type { ClientScope } from '../../types/clients.js';

const NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;

/** Gives the token, which is never seen again. It is 256 random bits, so a plain digest is enough to keep. */
export async function createToken(tokens: Tokens, name: string, scope: ClientScope): Promise<string> {
  if (!NAME.test(name))
    throw new PosternError('usage', "A token's name is up to 64 letters, digits, dots, dashes and underscores.");
  const token = `postern_${randomBytes(32).toString('hex')}`;
  if (await tokens.add({ id: newId(), name, digest: sha256(token), scope })) return token;
  throw new PosternError(
    'token_exists',
    `There is a token ${name} already. To replace it, first run: postern token revoke ${name}`,
  );
}

export async function findBearer(tokens: Tokens, authorization = ''): Promise<TokenRecord | undefined> {
  const token = /^Bearer +(\S+)$/i.exec(authorization)?.[1];
  return token === undefined ? undefined : tokens.find(sha256(token));
}

export function principalIdOf({ name, id }: TokenRecord): string {
  return `client:${name}:${id.slice(0, 8)}`;
}
