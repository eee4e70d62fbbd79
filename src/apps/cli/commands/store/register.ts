import type { Register } from '../../command.js';

export const registerStore: Register = (program, run) => {
  const store = program.command('store').description('Back up or check the store, or move it to PostgreSQL');
  const load = (): Promise<typeof import('./store.js')> => import('./store.js');
  store
    .command('backup [file]')
    .description('Copy the SQLite store as of one moment, also while it is in use; by default into the home')
    .option('--json', 'print a JSON object')
    .action((file: string | undefined, flags: { json?: boolean }) =>
      run(async (it) => (await load()).backUp(it, file, flags)),
    );
  store
    .command('migrate')
    .description("Copy this home's SQLite store into an empty PostgreSQL database, verify it, and move its logins")
    .option('--to <url>', 'the database; by default the one in store.url')
    .option('--json', 'print a JSON object')
    .action((flags: { to?: string; json?: boolean }) => run(async (it) => (await load()).migrate(it, flags)));
  store
    .command('check')
    .description("List the rows of a PostgreSQL store that were written without the store's key")
    .option('--remove', 'delete them')
    .option('--json', 'print a JSON array')
    .action((flags: { remove?: boolean; json?: boolean }) =>
      run(async (it) => (await import('./check.js')).check(it, flags)),
    );
};
