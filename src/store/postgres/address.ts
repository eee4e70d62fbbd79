import { PosternError } from '../../core/errors.js';

export interface PostgresAddress {
  readonly connectionString: string;
  /** For messages: no user, password or options. */
  readonly name: string;
}

/** Messages never quote the URL, which holds a password. */
export function parseAddress(text: string): PostgresAddress {
  // `user@/database?host=/run/postgresql` is libpq's way to name a socket, and no URL by the web's rules.
  const url = URL.parse(text.trim().replace(/^([^/]*\/\/[^/]*@)(?=\/)/, '$1localhost'));
  if (!url || !/^postgres(?:ql)?:\/\//.test(url.href) || url.hash || url.pathname.includes('@')) {
    throw new PosternError(
      'store_url_invalid',
      "The store's URL must look like postgres://user:password@host:5432/database. " +
        'In a password, write # as %23, / as %2F and ? as %3F.',
    );
  }
  const name = `postgres://${url.searchParams.get('host') ?? url.host}${url.pathname}`;
  // So that `sslmode` means what it means to psql.
  if (!url.searchParams.has('uselibpqcompat')) url.search += `${url.search && '&'}uselibpqcompat=true`;
  return { connectionString: url.href, name };
}
