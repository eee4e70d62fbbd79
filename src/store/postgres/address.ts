import { PosternError } from '../../lib/errors.js';
import type { Environment } from '../../lib/runtime.js';

export interface PostgresAddress {
  readonly connectionString: string;
  /** For messages: no user, password or options. */
  readonly name: string;
}

const SSL_MODES = ['disable', 'prefer', 'require', 'verify-ca', 'verify-full'];

/** Messages never quote the URL, which holds a password. */
export function parseAddress(text: string, env: Environment = {}): PostgresAddress {
  // `user@/database?host=/run/postgresql` is libpq's way to name a socket, and no URL by the web's rules.
  const withHost = text.trim().replace(/^([^/]*\/\/[^/]*@)(?=\/)/, '$1localhost');
  // One bare % would have the driver encode the whole URL a second time.
  const url = URL.parse(withHost.replace(/%(?![0-9a-f]{2})/gi, '%25'));
  if (!url || !/^postgres(?:ql)?:\/\//.test(url.href) || url.hash || url.pathname.includes('@')) {
    throw new PosternError(
      'store_url_invalid',
      "The store's URL must look like postgres://user:password@host:5432/database. " +
        'In a password, write # as %23, / as %2F and ? as %3F.',
    );
  }
  const { searchParams: options } = url;
  // The driver would look for these at each connection, so they would have to stay where every child inherits them.
  const inUrl = {
    host: withHost === text.trim() && url.hostname,
    port: url.port,
    user: url.username,
    password: url.password,
  };
  const others = ['sslmode', 'sslrootcert', 'sslcert', 'sslkey', 'sslnegotiation', 'options'];
  for (const [name, given] of [...Object.entries(inUrl), ...others.map((other) => [other, ''] as const)]) {
    const value = env[`PG${name.toUpperCase()}`];
    if (value && !given && !options.has(name)) options.set(name, value);
  }
  if (url.pathname.length <= 1 && env.PGDATABASE) url.pathname = `/${env.PGDATABASE}`;
  if (options.get('sslrootcert') === 'system') {
    options.delete('sslrootcert');
    options.set('sslmode', 'verify-full');
  }
  if (!SSL_MODES.includes(options.get('sslmode') ?? 'disable')) {
    throw new PosternError(
      'store_url_invalid',
      `The store's sslmode, or PGSSLMODE, must be one of: ${SSL_MODES.join(', ')}.`,
    );
  }
  // So that `sslmode` means what it means to psql.
  if (!options.has('uselibpqcompat')) options.set('uselibpqcompat', 'true');
  const name = `postgres://${options.get('host') ?? url.host}${url.pathname}`;
  return { connectionString: url.href, name };
}
