import { newId } from '../core/ids.js';
import type { Message } from '../core/model.js';
import type { Compaction, ConversationInfo } from './conversations.js';
import type { Database } from './sql.js';
import { spokenText } from './transcripts.js';

/** A conversation that took place in another program. */
export interface PastConversation extends Omit<ConversationInfo, 'messages'>, Compaction {
  readonly messages: readonly { message: Message; createdAt: number }[];
}

export interface Adoption {
  has(conversationId: string): Promise<boolean>;
  /** All of it or none, and nothing where the id is taken. It logs no events, since nothing new has been said. */
  add(conversation: PastConversation): Promise<void>;
}

export function adoptionOf(database: Database): Adoption {
  return {
    has: async (id) => (await database.all('SELECT 1 FROM conversations WHERE id = ?', id)).length > 0,
    add: (past) =>
      database.transaction(`conversation ${past.id}`, async (sql) => {
        const isNew = await sql.run(
          `INSERT INTO conversations (id, principal, workspace, title, created_at, updated_at, input_tokens,
             output_tokens, cached_tokens, summary, summarised) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
           ON CONFLICT DO NOTHING`,
          ...[past.id, past.principal, past.workspace, past.title, past.createdAt, past.updatedAt],
          ...[past.inputTokens, past.outputTokens, past.cachedTokens, past.summary, past.summarised],
        );
        if (!isNew) return;
        let spokenSoFar = 0;
        for (const [place, { message, createdAt }] of past.messages.entries()) {
          const spoken = spokenText(message) || null;
          await sql.run(
            `INSERT INTO messages (conversation_id, place, id, role, body, created_at, spoken, spoken_place)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?)`,
            ...[past.id, place, newId(), message.role, JSON.stringify(message), createdAt],
            ...[spoken, spoken && spokenSoFar++],
          );
        }
      }),
  };
}
