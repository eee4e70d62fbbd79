import type { ChatType, PlatformName, Room } from '../../core/platform.js';
import { targetOf } from '../../core/sending.js';
import type { Database } from '../sql.js';

export const DIRECTORY_TABLES: readonly string[] = [
  `CREATE TABLE directory (
    platform TEXT NOT NULL, chat_id TEXT NOT NULL, thread_id TEXT NOT NULL, chat_type TEXT NOT NULL,
    name TEXT NOT NULL, workspace TEXT NOT NULL, server TEXT NOT NULL, PRIMARY KEY (platform, chat_id, thread_id))`,
];

/** Somewhere that can be sent to. A `dm` is a contact, under the person's name. Unknown texts are empty. */
export interface DirectoryEntry extends Required<Room> {
  readonly platform: PlatformName;
  /** As `platform:chat_id[:thread_id]`. */
  readonly target: string;
}

export interface Directory {
  list(platform?: PlatformName): Promise<DirectoryEntry[]>;
  /** An empty name does not replace a known one. */
  add(platform: PlatformName, rooms: readonly Room[]): Promise<void>;
}

export function directoryTable(database: Database): Directory {
  return {
    async list(platform) {
      const rows = await database.all<Omit<DirectoryEntry, 'target'> & { type: ChatType }>(
        `SELECT platform, chat_id AS "chatId", thread_id AS "threadId", chat_type AS type, name, workspace, server
         FROM directory WHERE ? IN ('', platform) ORDER BY platform, server, name, chat_id, thread_id`,
        platform ?? '',
      );
      return rows.map((row) => ({ ...row, target: targetOf(row) }));
    },
    add: (platform, rooms) =>
      database.transaction(`directory ${platform}`, async (sql) => {
        for (const { chatId, threadId = '', type, name, workspace = '', server = '' } of rooms) {
          await sql.run(
            `INSERT INTO directory (platform, chat_id, thread_id, chat_type, name, workspace, server)
             VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (platform, chat_id, thread_id) DO UPDATE SET
               chat_type = excluded.chat_type, name = COALESCE(NULLIF(excluded.name, ''), directory.name),
               workspace = COALESCE(NULLIF(excluded.workspace, ''), directory.workspace),
               server = COALESCE(NULLIF(excluded.server, ''), directory.server)`,
            ...[platform, chatId, threadId, type, name, workspace, server],
          );
        }
      }),
  };
}
