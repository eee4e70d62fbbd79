import type { Clock } from '../../core/clock.js';
import { newId } from '../../core/ids.js';
import type { ChatType, PlatformName } from '../../core/platform.js';
import type { Destination } from '../../core/sending.js';
import type { Database } from '../sql.js';

export const CHAT_TABLES: readonly string[] = [
  `CREATE TABLE chats (
    session_key TEXT PRIMARY KEY, conversation_id TEXT NOT NULL, platform TEXT NOT NULL, chat_type TEXT NOT NULL,
    chat_id TEXT NOT NULL, thread_id TEXT NOT NULL, chat_name TEXT NOT NULL, user_id TEXT NOT NULL,
    user_name TEXT NOT NULL, created_at BIGINT NOT NULL, updated_at BIGINT NOT NULL)`,
  'CREATE INDEX chats_by_address ON chats (platform, chat_id)',
  'CREATE TABLE chat_conversations (conversation_id TEXT PRIMARY KEY, session_key TEXT NOT NULL)',
];

/** A text that is not known, or does not apply, is empty. */
export interface NewChat {
  /** Hermes' session key, such as `agent:main:telegram:dm:42`. */
  readonly sessionKey: string;
  readonly platform: PlatformName;
  readonly chatType: ChatType;
  readonly chatId: string;
  readonly threadId: string;
  readonly chatName: string;
  /** Who last spoke. */
  readonly userId: string;
  readonly userName: string;
}

/** A place on a platform, and the conversation that goes on there now. */
export interface Chat extends NewChat {
  readonly conversationId: string;
  readonly createdAt: number;
  readonly updatedAt: number;
  readonly inputTokens: number;
  readonly outputTokens: number;
}

export interface Chats {
  /** Newest first. */
  list(platform?: PlatformName): Promise<Chat[]>;
  get(sessionKey: string): Promise<Chat | undefined>;
  /** Also for a conversation that `/new` has since replaced. */
  ofConversation(conversationId: string): Promise<Chat | undefined>;
  /** The one last used, where a group has several. */
  at(destination: Destination): Promise<Chat | undefined>;
  /** Makes the chat, or brings its names up to date. `imported` counts only for a new one. */
  touch(chat: NewChat, imported?: Pick<Chat, 'conversationId' | 'createdAt' | 'updatedAt'>): Promise<Chat>;
  /** Gives the chat a new, empty conversation. The old one stays in the store. */
  restart(sessionKey: string): Promise<void>;
}

const SELECT = `SELECT session_key AS "sessionKey", conversation_id AS "conversationId", platform,
  chat_type AS "chatType", chat_id AS "chatId", thread_id AS "threadId", chat_name AS "chatName", user_id AS "userId",
  user_name AS "userName", chats.created_at AS "createdAt",
  CASE WHEN c.updated_at > chats.updated_at THEN c.updated_at ELSE chats.updated_at END AS "updatedAt",
  COALESCE(input_tokens, 0) AS "inputTokens", COALESCE(output_tokens, 0) AS "outputTokens"
  FROM chats LEFT JOIN conversations c ON c.id = conversation_id`;
const NEWEST_FIRST = 'ORDER BY "updatedAt" DESC, session_key';
const REMEMBER = `INSERT INTO chat_conversations (conversation_id, session_key)
  SELECT conversation_id, session_key FROM chats WHERE session_key = ? ON CONFLICT DO NOTHING`;

export function chatTable(database: Database, clock: Clock): Chats {
  const first = async (where: string, ...values: string[]): Promise<Chat | undefined> =>
    (await database.all<Chat>(`${SELECT} WHERE ${where} ${NEWEST_FIRST} LIMIT 1`, ...values))[0];
  return {
    list: (platform) => database.all<Chat>(`${SELECT} WHERE ? IN ('', platform) ${NEWEST_FIRST}`, platform ?? ''),
    get: (sessionKey) => first('session_key = ?', sessionKey),
    ofConversation: (id) =>
      first('session_key = (SELECT session_key FROM chat_conversations WHERE conversation_id = ?)', id),
    at: ({ platform, chatId, threadId = '' }) =>
      first('platform = ? AND chat_id = ? AND thread_id = ?', platform, chatId, threadId),
    touch: (chat, imported) =>
      database.transaction(`chat ${chat.sessionKey}`, async (sql) => {
        await sql.run(
          `INSERT INTO chats (session_key, conversation_id, platform, chat_type, chat_id, thread_id, chat_name, user_id,
             user_name, created_at, updated_at) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
           ON CONFLICT (session_key) DO UPDATE SET
             chat_name = COALESCE(NULLIF(excluded.chat_name, ''), chats.chat_name),
             user_id = COALESCE(NULLIF(excluded.user_id, ''), chats.user_id),
             user_name = COALESCE(NULLIF(excluded.user_name, ''), chats.user_name)`,
          ...[chat.sessionKey, imported?.conversationId ?? newId(), chat.platform, chat.chatType, chat.chatId],
          ...[chat.threadId, chat.chatName, chat.userId, chat.userName],
          ...[imported?.createdAt ?? clock.now(), imported?.updatedAt ?? clock.now()],
        );
        await sql.run(REMEMBER, chat.sessionKey);
        const [row] = await sql.all<Chat>(`${SELECT} WHERE session_key = ?`, chat.sessionKey);
        if (!row) throw new Error(`The chat ${chat.sessionKey} was not stored.`);
        return row;
      }),
    restart: (sessionKey) =>
      database.transaction(`chat ${sessionKey}`, async (sql) => {
        const update = 'UPDATE chats SET conversation_id = ?, updated_at = ? WHERE session_key = ?';
        await sql.run(update, newId(), clock.now(), sessionKey);
        await sql.run(REMEMBER, sessionKey);
      }),
  };
}
