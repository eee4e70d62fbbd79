import { type ClientConfig, Pool, type PoolClient, type QueryResult, TypeOverrides, types } from 'pg';
import { isAway } from '../away.js';
import { type SqlValue, storable } from '../sql.js';
import type { PostgresAddress } from './address.js';
import { toPostgres } from './dialect.js';
import { postgresError } from './errors.js';

/** Our tables have common names, and the database may be an application's too. */
export const SCHEMA = 'postern';

const POOL_SIZE = 8;
const MAX_PREPARED = 500;
/** The idle limit frees the locks of a machine that froze or vanished in mid-transaction. */
const SESSION = `SET search_path = ${SCHEMA}; SET default_transaction_isolation = 'read committed';
  SET idle_in_transaction_session_timeout = '5s'; SET lock_timeout = '10s'`;

export type Query = (statement: string, values?: readonly SqlValue[]) => Promise<QueryResult>;

export interface Connections {
  /** Lends one connection. Where `work` fails, the connection is rolled back or, if in doubt, closed. */
  use<T>(work: (query: Query) => Promise<T>): Promise<T>;
  close(): Promise<void>;
}

export function clientConfig({ connectionString }: PostgresAddress): ClientConfig {
  const numbers = new TypeOverrides();
  for (const type of [types.builtins.INT8, types.builtins.NUMERIC]) numbers.setTypeParser(type, Number);
  return {
    connectionString,
    types: numbers,
    fallback_application_name: 'postern',
    connectionTimeoutMillis: 5_000,
    query_timeout: 20_000,
    keepAlive: true,
    keepAliveInitialDelayMillis: 10_000,
  };
}

export function openConnections(address: PostgresAddress): Connections {
  const pool = new Pool({ ...clientConfig(address), max: POOL_SIZE, idleTimeoutMillis: 60_000, allowExitOnIdle: true });
  // A connection that breaks is dropped by the pool, and whoever uses it is told by their query.
  pool.on('error', () => {}).on('connect', (client) => client.on('error', () => {}));
  const setUp = new WeakSet<PoolClient>();
  const names = new Map<string, string>();
  const nameOf = (text: string): string | undefined => {
    if (!names.has(text) && names.size < MAX_PREPARED) names.set(text, `s${names.size}`);
    return names.get(text);
  };
  const fail = (cause: unknown): never => {
    throw postgresError(address.name, cause);
  };
  const queryOn =
    (client: PoolClient): Query =>
    (statement, values = []) => {
      const text = toPostgres(statement, values);
      const prepared = values.length > 0 && { name: nameOf(text), values: values.map(storable) };
      return client.query({ text, ...prepared }).catch(fail);
    };
  return {
    async use(work) {
      const client = await (async () => pool.connect())().catch(fail);
      let isSound = true;
      try {
        if (!setUp.has(client)) await client.query(SESSION).catch(fail);
        setUp.add(client);
        return await work(queryOn(client));
      } catch (error) {
        isSound = !isAway(error) && (await rollBack(client));
        throw error;
      } finally {
        client.release(!isSound);
      }
    },
    close: () => pool.end(),
  };
}

function rollBack(client: PoolClient): Promise<boolean> {
  return client.query('ROLLBACK').then(
    () => true,
    () => false,
  );
}
