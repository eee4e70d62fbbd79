import { DatabaseError } from 'pg';
import { errorCode, errorMessage, PosternError } from '../../lib/errors.js';

/** A broken connection, too many connections, a shutdown, a session ended for idling, or a standby not yet promoted. */
const AWAY = /^(?:08...|53300|57P0[1235]|25P03|25006)$/;
/** A deadlock or a lock that was not had in time. */
const UNDONE = /^(?:40P01|55P03)$/;

const NEXT_STEPS: Readonly<Record<string, string>> = {
  '28P01': 'Check the user and password in store.url.',
  '28000': "Check the user and sslmode in store.url, and the server's pg_hba.conf.",
  '3D000': 'Make it with createdb, or correct its name in store.url.',
  '42501': 'The user needs the right to create a schema in the database, or to own a schema named postern.',
  '53100': "Free some disk space on the database's server.",
};

/** For failures on this side of the connection, which have no state. */
const HINTS: readonly (readonly [RegExp, string])[] = [
  [/password must be a/, 'The server wants a password. Put it in store.url.'],
  [/certificate/, "Use the host name that the server's certificate has, and name its authority's file in sslrootcert."],
  [/^E[A-Z]+: .*, open '/, 'Check the files that sslrootcert, sslcert and sslkey name in store.url.'],
];

/** `store_away` is what waiting may cure, and `store_failed` what it will not. */
export function postgresError(name: string, cause: unknown): PosternError {
  if (cause instanceof PosternError) return cause;
  const state = cause instanceof DatabaseError ? (cause.code ?? '') : undefined;
  // Node gives no message where it tried several addresses.
  const what = (errorMessage(cause) || (errorCode(cause) ?? 'no reason given')).replace(/\.$/, '');
  if (state === undefined || AWAY.test(state) || UNDONE.test(state)) {
    const hint = HINTS.find(([pattern]) => pattern.test(what))?.[1];
    const next = hint ?? 'Check that PostgreSQL is running, and the host, port and sslmode in store.url.';
    return new PosternError('store_away', `The store ${name} cannot be reached: ${what}. ${next}`, { cause });
  }
  const next = NEXT_STEPS[state] ?? "See the database server's log.";
  return new PosternError('store_failed', `The store ${name} failed: ${what}. ${next}`, { cause });
}
