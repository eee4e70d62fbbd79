// Released, so frozen: it imports nothing, and test/store/formats.test.js holds its digest.
export const format1 = (serialKey: string): string[] => [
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
  // `session_key` is empty for an approval outside any chat, and NULL for such a message, which no reader is given.
  `CREATE TABLE events (
    seq ${serialKey}, type TEXT NOT NULL, principal TEXT NOT NULL, conversation_id TEXT NOT NULL,
    session_key TEXT, subject TEXT NOT NULL, created_at BIGINT NOT NULL)`,
  'CREATE INDEX events_readable ON events (seq) WHERE session_key IS NOT NULL',
  'CREATE INDEX events_by_chat ON events (session_key, seq)',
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
  `CREATE TABLE sampling (
    server TEXT PRIMARY KEY, requests BIGINT NOT NULL, errors BIGINT NOT NULL, tokens BIGINT NOT NULL)`,
  `CREATE TABLE tokens (
    id TEXT PRIMARY KEY, name TEXT NOT NULL UNIQUE, digest TEXT NOT NULL UNIQUE, scope TEXT NOT NULL,
    created_at BIGINT NOT NULL)`,
  `CREATE TABLE chats (
    session_key TEXT PRIMARY KEY, conversation_id TEXT NOT NULL, platform TEXT NOT NULL, chat_type TEXT NOT NULL,
    chat_id TEXT NOT NULL, thread_id TEXT NOT NULL, chat_name TEXT NOT NULL, user_id TEXT NOT NULL,
    user_name TEXT NOT NULL, created_at BIGINT NOT NULL, updated_at BIGINT NOT NULL)`,
  'CREATE INDEX chats_by_address ON chats (platform, chat_id)',
  'CREATE TABLE chat_conversations (conversation_id TEXT PRIMARY KEY, session_key TEXT NOT NULL)',
  `CREATE TABLE directory (
    platform TEXT NOT NULL, chat_id TEXT NOT NULL, thread_id TEXT NOT NULL, chat_type TEXT NOT NULL,
    name TEXT NOT NULL, workspace TEXT NOT NULL, server TEXT NOT NULL, PRIMARY KEY (platform, chat_id, thread_id))`,
  `CREATE TABLE pairings (
    platform TEXT NOT NULL, user_id TEXT NOT NULL, user_name TEXT NOT NULL, approved_at BIGINT NOT NULL,
    PRIMARY KEY (platform, user_id))`,
  `CREATE TABLE pairing_requests (
    platform TEXT NOT NULL, user_id TEXT NOT NULL, user_name TEXT NOT NULL, chat_id TEXT NOT NULL, salt TEXT NOT NULL,
    hash TEXT NOT NULL, created_at BIGINT NOT NULL, PRIMARY KEY (platform, user_id))`,
  'CREATE TABLE pairing_misses (platform TEXT NOT NULL, created_at BIGINT NOT NULL)',
  `CREATE TABLE leases (
    name TEXT PRIMARY KEY, holder TEXT NOT NULL, held_until BIGINT NOT NULL, dismissed INTEGER NOT NULL,
    detail TEXT NOT NULL)`,
  `CREATE TABLE inbox (
    seq ${serialKey}, id TEXT NOT NULL UNIQUE, platform TEXT NOT NULL, body TEXT, done INTEGER NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0, holder TEXT, conversation_id TEXT, place INTEGER, created_at BIGINT NOT NULL)`,
  'CREATE INDEX inbox_open ON inbox (done, platform)',
  'CREATE TABLE cursors (platform TEXT PRIMARY KEY, bot TEXT NOT NULL, value TEXT NOT NULL)',
  `CREATE TABLE outbox (
    seq ${serialKey}, id TEXT NOT NULL UNIQUE, batch TEXT NOT NULL, place INTEGER NOT NULL, platform TEXT NOT NULL,
    chat_id TEXT NOT NULL, thread_id TEXT NOT NULL, body TEXT, status TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0, holder TEXT, held_until BIGINT, message_id TEXT, error TEXT,
    created_at BIGINT NOT NULL, UNIQUE (batch, place))`,
  'CREATE INDEX outbox_by_chat ON outbox (status, platform, chat_id, seq)',
  `CREATE TABLE outbox_pauses (
    platform TEXT NOT NULL, chat_id TEXT NOT NULL, paused_until BIGINT NOT NULL, PRIMARY KEY (platform, chat_id))`,
  `CREATE TABLE notes (
    conversation_id TEXT NOT NULL, principal TEXT NOT NULL, kind TEXT NOT NULL, body TEXT NOT NULL,
    PRIMARY KEY (conversation_id, principal, kind))`,
  `CREATE TABLE cards (
    id TEXT PRIMARY KEY, board TEXT NOT NULL, principal TEXT NOT NULL, title TEXT NOT NULL, body TEXT NOT NULL,
    assignee TEXT NOT NULL, priority INTEGER NOT NULL, stage TEXT NOT NULL, holder TEXT, held_until BIGINT,
    result TEXT, idempotency_key TEXT, revision INTEGER NOT NULL DEFAULT 0, created_at BIGINT NOT NULL,
    UNIQUE (board, idempotency_key))`,
  `CREATE TABLE card_links (
    child_id TEXT NOT NULL REFERENCES cards (id), parent_id TEXT NOT NULL REFERENCES cards (id),
    principal TEXT NOT NULL, PRIMARY KEY (child_id, parent_id))`,
  `CREATE TABLE card_events (
    card_id TEXT NOT NULL REFERENCES cards (id), revision INTEGER NOT NULL, principal TEXT NOT NULL,
    kind TEXT NOT NULL, text TEXT NOT NULL, created_at BIGINT NOT NULL, PRIMARY KEY (card_id, revision))`,
  `CREATE TABLE jobs (
    id TEXT PRIMARY KEY, definition TEXT NOT NULL, made_by TEXT NOT NULL, paused INTEGER NOT NULL, next_run_at BIGINT,
    completed INTEGER NOT NULL, revision INTEGER NOT NULL, claims INTEGER NOT NULL, created_at BIGINT NOT NULL)`,
  `CREATE TABLE job_runs (
    id TEXT PRIMARY KEY, job_id TEXT NOT NULL REFERENCES jobs (id) ON DELETE CASCADE, place INTEGER NOT NULL,
    status TEXT NOT NULL, report TEXT NOT NULL, due_at BIGINT, started_at BIGINT NOT NULL, ended_at BIGINT,
    holder TEXT NOT NULL, held_until BIGINT NOT NULL, UNIQUE (job_id, place))`,
  `CREATE UNIQUE INDEX job_runs_running ON job_runs (job_id) WHERE status = 'running'`,
];
