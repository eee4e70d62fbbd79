import { startPostgres } from './postgres.js';

/** One server for the whole run. */
export default async function setUp() {
  if (process.env.POSTERN_TEST_STORE !== 'postgres') return undefined;
  const server = await startPostgres();
  process.env.POSTERN_TEST_POSTGRES = server.url;
  return server.close;
}
