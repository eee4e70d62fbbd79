import { createRequire } from 'node:module';

/** The rows of a query on a store's file, read past postern. */
export function query(file, statement) {
  const Driver =
    process.getBuiltinModule('node:sqlite')?.DatabaseSync ?? createRequire(import.meta.url)('better-sqlite3');
  const database = new Driver(file);
  try {
    database.exec('PRAGMA busy_timeout = 10000');
    return database.prepare(statement).all();
  } finally {
    database.close();
  }
}
