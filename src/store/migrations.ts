import { PosternError } from '../core/errors.js';
import { eventSchema } from './events.js';
import { HOLD_SCHEMA } from './holds.js';
import { JOB_RUN_TABLES } from './job-runs.js';
import { JOB_TABLES } from './jobs.js';
import { LOGIN_TABLE } from './logins.js';
import { messagingSchema } from './messaging/index.js';
import { SAMPLING_SCHEMA } from './sampling.js';
import type { Database, Sql } from './sql.js';
import { KANBAN_SCHEMA } from './state/kanban.js';
import { NOTE_SCHEMA } from './state/notes.js';
import { TOKEN_SCHEMA } from './tokens.js';

/** Append only: a released migration never changes. Times are milliseconds since the epoch. */
const MIGRATIONS: readonly ((serialKey: string) => string[])[] = [
  (serialKey) => [
    `CREATE TABLE conversations (
      id TEXT PRIMARY KEY, principal TEXT NOT NULL, workspace TEXT NOT NULL, title TEXT NOT NULL,
      created_at BIGINT NOT NULL, updated_at BIGINT NOT NULL,
      input_tokens BIGINT NOT NULL DEFAULT 0, output_tokens BIGINT NOT NULL DEFAULT 0,
      cached_tokens BIGINT NOT NULL DEFAULT 0,
      summary TEXT, summarised INTEGER NOT NULL DEFAULT 0, holder TEXT, held_until BIGINT)`,
    'CREATE INDEX conversations_by_time ON conversations (updated_at)',
    `CREATE TABLE messages (
      conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE, place INTEGER NOT NULL,
      id TEXT NOT NULL UNIQUE, role TEXT NOT NULL, created_at BIGINT NOT NULL, spoken_place INTEGER, spoken TEXT,
      body TEXT NOT NULL, PRIMARY KEY (conversation_id, place))`,
    'CREATE INDEX messages_spoken ON messages (conversation_id, spoken_place)',
    `CREATE TABLE held_messages (
      seq ${serialKey}, conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
      principal TEXT NOT NULL, body TEXT NOT NULL)`,
    ...eventSchema(serialKey),
    `CREATE TABLE approvals (
      id TEXT PRIMARY KEY, principal TEXT NOT NULL, conversation_id TEXT NOT NULL, holder TEXT NOT NULL,
      request TEXT NOT NULL, status TEXT NOT NULL, answer TEXT, answered_by TEXT,
      through_client INTEGER NOT NULL, created_at BIGINT NOT NULL, expires_at BIGINT)`,
    'CREATE INDEX approvals_by_status ON approvals (status)',
    'CREATE INDEX approvals_by_time ON approvals (created_at)',
    `CREATE TABLE grants (
      id TEXT PRIMARY KEY, principal TEXT NOT NULL, subject TEXT NOT NULL, label TEXT NOT NULL,
      conversation_id TEXT, server TEXT, created_at BIGINT NOT NULL)`,
    'CREATE INDEX grants_by_subject ON grants (subject)',
    `CREATE TABLE pins (
      server TEXT NOT NULL, identity TEXT NOT NULL, tool TEXT NOT NULL, digest TEXT NOT NULL,
      definition TEXT NOT NULL, reviewed INTEGER NOT NULL, created_at BIGINT NOT NULL,
      PRIMARY KEY (server, identity, tool))`,
    'CREATE TABLE trusted (digest TEXT PRIMARY KEY, path TEXT NOT NULL, created_at BIGINT NOT NULL)',
    `CREATE TABLE audit (
      seq ${serialKey}, id TEXT NOT NULL UNIQUE, principal TEXT NOT NULL, conversation_id TEXT NOT NULL,
      tool TEXT NOT NULL, server TEXT, args TEXT NOT NULL, decision TEXT NOT NULL, rules TEXT NOT NULL,
      approved_by TEXT, outcome TEXT NOT NULL, created_at BIGINT NOT NULL, duration_ms BIGINT)`,
    'CREATE INDEX audit_by_server ON audit (server, created_at)',
    SAMPLING_SCHEMA,
    TOKEN_SCHEMA,
    ...messagingSchema(serialKey),
    NOTE_SCHEMA,
    ...KANBAN_SCHEMA,
    ...JOB_TABLES,
    ...JOB_RUN_TABLES,
  ],
  () => [
    'CREATE TABLE store_key (id INTEGER PRIMARY KEY, fingerprint TEXT NOT NULL)',
    LOGIN_TABLE,
    ...`approvals grants trusted pins tokens jobs pairings pairing_requests inbox cursors outbox chats
      chat_conversations directory conversations messages held_messages events notes cards card_events`
      .split(/\s+/)
      .map((table) => `ALTER TABLE ${table} ADD COLUMN seal TEXT`),
    'ALTER TABLE messages ADD COLUMN spoken_seal TEXT',
    ...HOLD_SCHEMA,
  ],
];

export const STORE_VERSION: number = MIGRATIONS.length;

/** Reads the version without writing, and refuses a store that a newer postern has written. */
export async function checkedVersion(sql: Sql, where: string): Promise<number> {
  const rows = await sql
    .all<{ version: number | null }>('SELECT MAX(version) AS version FROM migrations')
    .catch(() => []);
  const version = rows[0]?.version ?? 0;
  if (version <= STORE_VERSION) return version;
  throw new PosternError(
    'store_too_new',
    `${where} was written by a newer postern (format ${version}; this one reads up to ${STORE_VERSION}) ` +
      'and has been left as it is. Update postern.',
  );
}

export async function migrate(database: Database, where: string): Promise<void> {
  if ((await checkedVersion(database, where)) === STORE_VERSION) return;
  await database.transaction('migrations', async (sql) => {
    await sql.run('CREATE TABLE IF NOT EXISTS migrations (version INTEGER PRIMARY KEY)');
    const done = await checkedVersion(sql, where);
    for (const [index, migration] of MIGRATIONS.entries()) {
      if (index < done) continue;
      for (const statement of migration(database.serialKey)) await sql.run(statement);
      await sql.run('INSERT INTO migrations (version) VALUES (?)', index + 1);
    }
  });
}
