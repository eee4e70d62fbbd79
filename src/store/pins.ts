import type { Clock } from '../lib/clock.js';
import { type JsonObject, parseStored, stringifyJson } from '../lib/json.js';
import type { Signed, SignedDatabase } from './signatures.js';

/** A tool's definition as it was first seen, or last accepted. */
export interface Pin {
  readonly tool: string;
  readonly digest: string;
  readonly definition: JsonObject;
  /** Whether the owner has looked at it. */
  readonly reviewed: boolean;
}

export interface Pins {
  list(server: string, identity: string): Promise<Pin[]>;
  /** Leaves a tool that already has a pin as it is. */
  add(server: string, identity: string, pins: readonly Pin[]): Promise<void>;
  /** Replaces the pins of these tools. */
  accept(server: string, identity: string, pins: readonly Pin[]): Promise<void>;
  /** Everything that this name has pointed at. */
  identities(server: string): Promise<string[]>;
  /** Forgets a server's pins and grants. */
  removeServer(server: string): Promise<void>;
}

/** Stands for a forged pin, and matches no tool. With no pin at all, the tool would be pinned anew as it now is. */
export const BLANK_PIN = { digest: '', definition: '{}', reviewed: 0 } as const;

export function pinTable(database: SignedDatabase, clock: Clock): Pins {
  const write =
    (onConflict: string): Pins['add'] =>
    (server, identity, pins) =>
      database.transaction(`pins ${server}`, async (sql) => {
        for (const { tool, digest, definition, reviewed } of pins) {
          const row = { server, identity, tool, digest, definition: stringifyJson(definition) };
          await sql.insert(
            'pins',
            { ...row, reviewed: Number(reviewed), createdAt: clock.now() },
            `ON CONFLICT (server, identity, tool) ${onConflict}`,
          );
        }
      });
  return {
    async list(server, identity) {
      const rows = await database.all<Signed<{ tool: string; digest: string; definition: string; reviewed: number }>>(
        'SELECT tool, digest, definition, reviewed, seal AS signature FROM pins WHERE server = ? AND identity = ? ORDER BY tool',
        server,
        identity,
      );
      return rows.map((row) => {
        const { digest, definition, reviewed } = database.genuine('pins', { server, identity }, [row])[0] ?? BLANK_PIN;
        return { tool: row.tool, digest, definition: parseStored<JsonObject>(definition), reviewed: reviewed === 1 };
      });
    },
    add: write('DO NOTHING'),
    accept: write(
      `DO UPDATE SET digest = excluded.digest, definition = excluded.definition, reviewed = excluded.reviewed,
         seal = excluded.seal`,
    ),
    async identities(server) {
      const rows = await database.all<{ identity: string }>(
        'SELECT DISTINCT identity FROM pins WHERE server = ?',
        server,
      );
      return rows.map((row) => row.identity);
    },
    removeServer: (server) =>
      database.transaction(`pins ${server}`, async (sql) => {
        await sql.run('DELETE FROM pins WHERE server = ?', server);
        await sql.run('DELETE FROM grants WHERE server = ?', server);
      }),
  };
}
