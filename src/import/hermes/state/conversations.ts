import { existsSync } from 'node:fs';
import type { Home } from '../../../lib/home.js';
import type { JsonObject } from '../../../lib/json.js';
import { asNumber, asText } from '../../../lib/json.js';
import type { Redactor } from '../../../lib/runtime.js';
import { counted, oneLine, printable } from '../../../lib/text.js';
import type { PastConversation } from '../../../store/adoption.js';
import { type Query, readForeignDatabase } from '../../../store/foreign.js';
import type { Store } from '../../../store/index.js';
import { contentText } from '../../../types/content.js';
import { chatParts, conversationIdOf } from './chats.js';
import { type MessageRow, readMessages } from './messages.js';
import { idText, instantOf, type Part } from './part.js';

/** Hermes puts its own summary among the messages that it keeps. */
const SUMMARY = 'The earlier messages are summarised in those that follow.';

/** Columns are read by `*`, since each version of Hermes has others. */
export async function conversationParts(hermes: Home, store: Store | undefined, redactor: Redactor): Promise<Part[]> {
  if (!existsSync(hermes.storeFile)) return [];
  return readForeignDatabase(hermes.storeFile, async (query) => {
    const sessions = query<JsonObject>(
      'SELECT * FROM sessions WHERE id IN (SELECT session_id FROM messages) ORDER BY started_at',
    );
    const lacking: JsonObject[] = [];
    for (const session of sessions)
      if (!(await store?.adoption.has(conversationIdOf(session.id)))) lacking.push(session);
    const save = (into: Store): Promise<void> =>
      readForeignDatabase(hermes.storeFile, async (again) => {
        for (const session of lacking) await into.adoption.add(readConversation(again, session, redactor));
      });
    const parts = lacking.length > 0 ? [{ text: counted(lacking.length, 'conversation'), save }] : [];
    return [...parts, ...(await chatParts(hermes, query, store))];
  });
}

function readConversation(query: Query, session: JsonObject, redactor: Redactor): PastConversation {
  const createdAt = instantOf(session.started_at) ?? 0;
  // As bytes, since content with parts begins with a NUL, at which a driver may end the text.
  const rows = query<MessageRow>(
    'SELECT *, CAST(content AS BLOB) AS bytes FROM messages WHERE session_id = ? ORDER BY id',
    idText(session.id),
  );
  // A row that is neither active nor compacted was taken back with /undo.
  const summarised = readMessages(
    rows.filter((row) => row.active === 0 && row.compacted === 1),
    redactor,
  );
  const messages = [
    ...summarised,
    ...readMessages(
      rows.filter((row) => row.active !== 0),
      redactor,
    ),
  ];
  const [opening = ''] = messages.flatMap(({ message }) =>
    message.role === 'user' ? contentText(message.content) : [],
  );
  const tokens = (column: string): number => Math.floor(asNumber(session[column]) ?? 0);
  return {
    id: conversationIdOf(session.id),
    principal: principalOf(session),
    workspace: asText(session.cwd) ?? '',
    title: oneLine(printable(redactor.redact(asText(session.title) ?? opening)), 60),
    createdAt,
    updatedAt: Math.max(createdAt, messages.at(-1)?.createdAt ?? 0),
    inputTokens: tokens('input_tokens') + tokens('cache_read_tokens') + tokens('cache_write_tokens'),
    outputTokens: tokens('output_tokens'),
    cachedTokens: tokens('cache_read_tokens'),
    summary: summarised.length > 0 ? SUMMARY : null,
    summarised: summarised.length,
    messages,
  };
}

function principalOf({ source, user_id }: JsonObject): string {
  if (source === 'cron') return 'job:hermes';
  return source === 'cli' || source === 'tui' ? 'owner' : `${idText(source)}:${idText(user_id)}`;
}
