import { createRequire } from 'node:module';
import { errorMessage, PosternError } from '../lib/errors.js';
import type { SqlValue } from './sql.js';

export interface Statement {
  all(...values: SqlValue[]): unknown[];
  run(...values: SqlValue[]): { changes: number | bigint };
}

/** What Node's own driver and better-sqlite3 have in common. */
export interface Driver {
  prepare(statement: string): Statement;
  exec(statement: string): unknown;
  close(): unknown;
}

type DriverClass = new (file: string) => Driver;

export function openDriver(file: string): Driver {
  const BuiltIn = builtInDriver();
  return new (BuiltIn ?? compiledDriver())(file);
}

function builtInDriver(): DriverClass | undefined {
  // Node 22 announces on stderr that the module is experimental.
  const { emitWarning } = process;
  process.emitWarning = () => {};
  try {
    return (process.getBuiltinModule('node:sqlite') as { DatabaseSync: DriverClass } | undefined)?.DatabaseSync;
  } finally {
    process.emitWarning = emitWarning;
  }
}

function compiledDriver(): DriverClass {
  try {
    const Compiled = createRequire(import.meta.url)('better-sqlite3') as DriverClass;
    // The package loads without its binary, and fails only when it is first used.
    new Compiled(':memory:').close();
    return Compiled;
  } catch (cause) {
    throw new PosternError(
      'sqlite_missing',
      `On Node ${process.versions.node} postern needs the SQLite driver better-sqlite3, which is not built ` +
        `(${errorMessage(cause).split('\n')[0]}). Building it takes a C++ compiler, make and Python 3. ` +
        'Install those and install postern again, or use Node 22.13 or later, which needs none of them.',
      { cause },
    );
  }
}
