import type { SqlValue } from '../sql.js';

/**
 * Makes a statement mean to PostgreSQL what it means to SQLite: integers have 64 bits, text sorts by its bytes, LIKE
 * ignores the case of ASCII letters, and a parameter has the type of its value.
 */
export function toPostgres(statement: string, values: readonly SqlValue[]): string {
  const definesTable = /^(?:CREATE|ALTER) TABLE/.test(statement);
  let used = 0;
  return statement.replace(/'[^']*'|"[^"]*"|\?|\b(?:INTEGER|TEXT|LIKE)\b/g, (token) => {
    if (token === '?') return parameter(values[used++] ?? null, used);
    if (token === 'INTEGER') return 'BIGINT';
    if (token === 'LIKE') return 'ILIKE';
    return token === 'TEXT' && definesTable ? 'TEXT COLLATE "C"' : token;
  });
}

function parameter(value: SqlValue, position: number): string {
  return value === null ? `$${position}` : `$${position}::${typeof value === 'number' ? 'bigint' : 'text'}`;
}
