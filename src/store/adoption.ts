import { newId } from '../lib/ids.js';
import { stringifyJson } from '../lib/json.js';
import type { Message } from '../types/model.js';
import { type Compaction, type ConversationInfo, conversationLock } from './conversations.js';
import type { SignedDatabase } from './signatures.js';
import { spokenText } from './transcripts.js';

/** A conversation that took place in another program. */
export interface PastConversation extends Omit<ConversationInfo, 'messages'>, Compaction {
  readonly messages: readonly { message: Message; createdAt: number }[];
}

export interface ConversationImports {
  has(conversationId: string): Promise<boolean>;
  /** All of it or none, and nothing where the id is taken. It logs no events, since nothing new has been said. */
  add(conversation: PastConversation): Promise<void>;
}

export function conversationImports(database: SignedDatabase): ConversationImports {
  return {
    has: async (id) => (await database.all('SELECT 1 FROM conversations WHERE id = ?', id)).length > 0,
    add: (past) =>
      database.transaction(conversationLock(past.id), async (sql) => {
        const { id, principal, workspace, title, createdAt, updatedAt, summary, summarised } = past;
        const { inputTokens, outputTokens, cachedTokens } = past;
        const row = { id, principal, workspace, title, createdAt, updatedAt, summary, summarised };
        const isNew = await sql.insert(
          'conversations',
          { ...row, inputTokens, outputTokens, cachedTokens },
          'ON CONFLICT DO NOTHING',
        );
        if (!isNew) return;
        let spokenSoFar = 0;
        for (const [position, { message, createdAt }] of past.messages.entries()) {
          const spoken = spokenText(message) || null;
          await sql.insert('messages', {
            conversationId: id,
            position,
            id: newId(),
            role: message.role,
            body: stringifyJson(message),
            createdAt,
            spoken,
            spokenPosition: spoken && spokenSoFar++,
          });
        }
      }),
  };
}
