import type { Database } from './sql.js';

export type Spend = { requests: number; errors: number; tokens: number };

/** What each server's requests for a model have cost, in all processes together. */
export interface Sampling {
  add(server: string, spend: Spend): Promise<void>;
  total(server: string): Promise<Spend>;
  removeServer(server: string): Promise<void>;
}

export function samplingTable(database: Database): Sampling {
  return {
    async add(server, { requests, errors, tokens }) {
      await database.run(
        `INSERT INTO sampling (server, requests, errors, tokens) VALUES (?, ?, ?, ?)
         ON CONFLICT (server) DO UPDATE SET requests = sampling.requests + excluded.requests,
           errors = sampling.errors + excluded.errors, tokens = sampling.tokens + excluded.tokens`,
        server,
        requests,
        errors,
        tokens,
      );
    },
    async total(server) {
      const [row] = await database.all<Spend>('SELECT requests, errors, tokens FROM sampling WHERE server = ?', server);
      return row ?? { requests: 0, errors: 0, tokens: 0 };
    },
    removeServer: async (server) => void (await database.run('DELETE FROM sampling WHERE server = ?', server)),
  };
}
