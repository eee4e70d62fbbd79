import type { Clock } from '../core/clock.js';
import { PosternError } from '../core/errors.js';
import { hasDied, newHolder } from '../core/holder.js';
import { newId } from '../core/ids.js';
import type { Message, Usage } from '../core/model.js';
import { NO_USAGE } from '../core/usage.js';
import { logEvent } from './events.js';
import type { Database, Sql, Transaction } from './sql.js';
import { countSpoken, spokenText } from './transcripts.js';

export interface ConversationInfo extends Usage {
  readonly id: string;
  readonly principal: string;
  readonly workspace: string;
  readonly title: string;
  readonly createdAt: number;
  readonly updatedAt: number;
  readonly messages: number;
}

export type NewConversation = Pick<ConversationInfo, 'id' | 'principal' | 'workspace' | 'title'>;

/** `summary` stands for the first `summarised` messages, which stay in the store. */
export interface Compaction {
  readonly summary: string | null;
  readonly summarised: number;
}

/** The right to add to a conversation. Each write fails once another holder has taken over. */
export interface ConversationLease extends Compaction {
  append(message: Message, usage?: Usage): Promise<void>;
  compact(compaction: Compaction, usage: Usage): Promise<void>;
  release(): Promise<void>;
}

export interface Conversations {
  /** Newest first. */
  list(filter?: {
    workspace?: string;
    principal?: string;
    idOrTitle?: string;
    limit?: number;
  }): Promise<ConversationInfo[]>;
  messages(id: string, from?: number): Promise<Message[]>;
  /** Makes the conversation if it is new. Rejects with `conversation_busy` while a turn runs elsewhere. */
  claim(conversation: NewConversation): Promise<ConversationLease>;
  /** Whether `claim` would be refused now. */
  isBusy(id: string): Promise<boolean>;
  /** Adds a message from outside any turn: at once, or else when the turn that holds the conversation ends. */
  post(conversation: NewConversation, message: Message): Promise<void>;
  delete(id: string): Promise<void>;
}

const LEASE_MS = 60_000;

export function conversationTable(database: Database, clock: Clock): Conversations {
  return {
    list: ({ workspace = '', principal = '', idOrTitle = '', limit = 50 } = {}) =>
      database.all<ConversationInfo>(
        `SELECT id, principal, workspace, title, created_at AS "createdAt", updated_at AS "updatedAt",
           input_tokens AS "inputTokens", output_tokens AS "outputTokens", cached_tokens AS "cachedTokens",
           (SELECT COALESCE(MAX(place) + 1, 0) FROM messages WHERE conversation_id = conversations.id) AS messages
         FROM conversations WHERE ? IN ('', workspace) AND ? IN ('', principal) AND (substr(id, 1, length(?)) = ? OR title = ?)
         ORDER BY updated_at DESC, id LIMIT ?`,
        workspace,
        principal,
        idOrTitle,
        idOrTitle,
        idOrTitle,
        limit,
      ),
    async messages(id, from = 0) {
      const rows = await database.all<{ body: string }>(
        'SELECT body FROM messages WHERE conversation_id = ? AND place >= ? ORDER BY place',
        id,
        from,
      );
      return rows.map((row) => JSON.parse(row.body) as Message);
    },
    async claim(conversation) {
      const holder = newHolder();
      const compaction = await database.transaction(lockOf(conversation.id), (sql) =>
        take(sql, conversation, holder, clock.now()),
      );
      return { ...compaction, ...lease(database, clock, conversation, holder) };
    },
    isBusy: async (id) => isHeld(await standing(database, id), clock.now()),
    async post(conversation, message) {
      await database.transaction(lockOf(conversation.id), (sql) => post(sql, conversation, message, clock.now()));
      database.announce();
    },
    delete: (id) =>
      database.transaction(lockOf(id), async (sql) => {
        await sql.run('DELETE FROM notes WHERE conversation_id = ?', id);
        await sql.run('DELETE FROM grants WHERE conversation_id = ?', id);
        await sql.run('DELETE FROM approvals WHERE conversation_id = ?', id);
        await sql.run('DELETE FROM events WHERE conversation_id = ?', id);
        await sql.run('DELETE FROM conversations WHERE id = ?', id);
      }),
  };
}

function lockOf(id: string): string {
  return `conversation ${id}`;
}

type Standing = Compaction & { holder: string | null; heldUntil: number };

async function standing(sql: Sql, id: string): Promise<Standing | undefined> {
  const select = 'SELECT summary, summarised, holder, held_until AS "heldUntil" FROM conversations WHERE id = ?';
  return (await sql.all<Standing>(select, id))[0];
}

function isHeld(row: Standing | undefined, now: number): boolean {
  return !!row?.holder && row.heldUntil > now && !hasDied(row.holder);
}

async function post(sql: Transaction, conversation: NewConversation, message: Message, now: number): Promise<void> {
  const { id, principal, workspace, title } = conversation;
  await sql.run(
    `INSERT INTO conversations (id, principal, workspace, title, created_at, updated_at) VALUES (?, ?, ?, ?, ?, ?)
     ON CONFLICT (id) DO UPDATE SET updated_at = excluded.updated_at`,
    ...[id, principal, workspace, title, now, now],
  );
  // A holder that has died may have left a call without its result, and nothing may come between the two.
  if (!(await standing(sql, id))?.holder) return insert(sql, conversation, message, now);
  await sql.run(
    'INSERT INTO held_messages (conversation_id, principal, body) VALUES (?, ?, ?)',
    id,
    principal,
    JSON.stringify(message),
  );
}

async function insert(
  sql: Transaction,
  { id, principal }: NewConversation,
  message: Message,
  now: number,
): Promise<void> {
  const subject = newId();
  const spoken = spokenText(message) || null;
  await sql.run(
    `INSERT INTO messages (conversation_id, place, id, role, created_at, spoken_place, spoken, body)
     SELECT ?, COALESCE(MAX(place) + 1, 0), ?, ?, ?, ?, ?, ? FROM messages WHERE conversation_id = ?`,
    ...[id, subject, message.role, now, spoken && (await countSpoken(sql, id)), spoken, JSON.stringify(message), id],
  );
  if (spoken) await logEvent(sql, { type: 'message', principal, conversationId: id, subject }, now);
}

/** Whether any message had been held back. */
async function letGo(sql: Transaction, conversation: NewConversation, holder: string, now: number): Promise<boolean> {
  const { id } = conversation;
  if (!(await sql.run('UPDATE conversations SET holder = NULL WHERE id = ? AND holder = ?', id, holder))) return false;
  const held = await sql.all<{ principal: string; body: string }>(
    'SELECT principal, body FROM held_messages WHERE conversation_id = ? ORDER BY seq',
    id,
  );
  for (const { principal, body } of held)
    await insert(sql, { ...conversation, principal }, JSON.parse(body) as Message, now);
  return held.length > 0 && (await sql.run('DELETE FROM held_messages WHERE conversation_id = ?', id)) > 0;
}

async function take(sql: Sql, conversation: NewConversation, holder: string, now: number): Promise<Compaction> {
  const { id, principal, workspace, title } = conversation;
  const row = await standing(sql, id);
  if (isHeld(row, now)) {
    throw new PosternError(
      'conversation_busy',
      `A turn of conversation ${id} is still running. Wait for it to end, or start a new conversation.`,
    );
  }
  await sql.run(
    `INSERT INTO conversations (id, principal, workspace, title, created_at, updated_at, holder, held_until)
     VALUES (?, ?, ?, ?, ?, ?, ?, ?)
     ON CONFLICT (id) DO UPDATE SET holder = excluded.holder, held_until = excluded.held_until`,
    id,
    principal,
    workspace,
    title,
    now,
    now,
    holder,
    now + LEASE_MS,
  );
  return { summary: row?.summary ?? null, summarised: row?.summarised ?? 0 };
}

function lease(
  database: Database,
  clock: Clock,
  conversation: NewConversation,
  holder: string,
): Omit<ConversationLease, keyof Compaction> {
  const { id } = conversation;
  const renew = (): void => {
    stopRenewing = clock.after(LEASE_MS / 3, renew);
    database
      .run('UPDATE conversations SET held_until = ? WHERE id = ? AND holder = ?', clock.now() + LEASE_MS, id, holder)
      .catch(() => {});
  };
  let stopRenewing = clock.after(LEASE_MS / 3, renew);

  const fenced = (usage: Usage, write: (sql: Transaction) => Promise<unknown>): Promise<void> =>
    database.transaction(lockOf(id), async (sql) => {
      const held = await sql.run(
        `UPDATE conversations SET updated_at = ?, input_tokens = input_tokens + ?, output_tokens = output_tokens + ?,
           cached_tokens = cached_tokens + ? WHERE id = ? AND holder = ?`,
        clock.now(),
        usage.inputTokens,
        usage.outputTokens,
        usage.cachedTokens,
        id,
        holder,
      );
      if (!held) throw new PosternError('conversation_lost', `Conversation ${id} was deleted or continued elsewhere.`);
      await write(sql);
    });

  return {
    async append(message, usage = NO_USAGE) {
      await fenced(usage, (sql) => insert(sql, conversation, message, clock.now()));
      if (spokenText(message)) database.announce();
    },
    compact: ({ summary, summarised }, usage) =>
      fenced(usage, (sql) =>
        sql.run('UPDATE conversations SET summary = ?, summarised = ? WHERE id = ?', summary, summarised, id),
      ),
    async release() {
      stopRenewing();
      if (await database.transaction(lockOf(id), (sql) => letGo(sql, conversation, holder, clock.now())))
        database.announce();
    },
  };
}
