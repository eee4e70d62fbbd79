// What was said in conversations, without the tool calls: reading it and searching it.
import { parseStored } from '../lib/json.js';
import type { Content } from '../types/content.js';
import { type Message, replyText } from '../types/model.js';
import { type Signed, type SignedDatabase, selection } from './signatures.js';
import type { Sql, SqlValue } from './sql.js';

/** A message that a person in the conversation would see. */
export interface Spoken {
  readonly id: string;
  readonly role: 'user' | 'assistant';
  readonly text: string;
  readonly createdAt: number;
}

/** Conversations without their tool calls. Only `whole` reads a message's body, which can hold megabytes of pictures. */
export interface Transcripts {
  /** The newest `limit` messages, oldest first, and how many there are in all. */
  recent(conversationId: string, limit: number): Promise<{ messages: Spoken[]; total: number }>;
  get(id: string): Promise<Spoken | undefined>;
  whole(id: string): Promise<{ conversationId: string; message: Message } | undefined>;
}

type Row = Signed<Omit<Spoken, 'text'> & { conversationId: string; spoken: string; spokenPosition: number }>;

const SELECT = `SELECT ${selection('spoken')} FROM messages`;

export function transcriptTable(database: SignedDatabase): Transcripts {
  const genuine = (asked: { id: string } | { conversationId: string }, rows: readonly Row[]): Spoken[] =>
    database
      .genuine('spoken', asked, rows)
      .map(({ id, role, spoken, createdAt }) => ({ id, role, text: spoken, createdAt }));
  return {
    async recent(conversationId, limit) {
      const total = await countSpoken(database, conversationId);
      const rows = await database.all<Row>(
        `${SELECT} WHERE conversation_id = ? AND spoken_place >= ? AND spoken_place < ? ORDER BY spoken_place`,
        conversationId,
        total - limit,
        total,
      );
      return { messages: genuine({ conversationId }, rows), total };
    },
    get: async (id) => genuine({ id }, await database.all<Row>(`${SELECT} WHERE id = ? AND spoken IS NOT NULL`, id))[0],
    async whole(id) {
      const rows = await database.all<Signed<{ conversationId: string; position: number; body: string }>>(
        `SELECT ${selection('messages')} FROM messages WHERE id = ? AND spoken IS NOT NULL`,
        id,
      );
      const [row] = database.genuine('messages', { id }, rows);
      return row && { conversationId: row.conversationId, message: parseStored<Message>(row.body) };
    },
  };
}

export async function countMessages(sql: Sql, conversationId: string): Promise<number> {
  const select = 'SELECT MAX(place) AS last FROM messages WHERE conversation_id = ?';
  return ((await sql.all<{ last: number | null }>(select, conversationId))[0]?.last ?? -1) + 1;
}

/** Spoken messages are numbered from 0, so that counting them is one look-up. */
export async function countSpoken(sql: Sql, conversationId: string): Promise<number> {
  const select = 'SELECT MAX(spoken_place) AS last FROM messages WHERE conversation_id = ?';
  return ((await sql.all<{ last: number | null }>(select, conversationId))[0]?.last ?? -1) + 1;
}

/** Empty for a tool's result, and for a reply that only calls tools. */
export function spokenText(message: Message): string {
  if (message.role === 'tool') return '';
  const text = message.role === 'user' ? userText(message.content) : replyText(message);
  return text.trim() && text.replaceAll('\0', '');
}

function userText(content: readonly Content[]): string {
  const texts = content.flatMap((block) => (block.type === 'text' && block.text) || []);
  const files = content.flatMap((block) => (block.type === 'resource_link' ? (block.name ?? block.uri) : []));
  // A picture from a chat comes twice: as a link to its file, and inline.
  const attached = files.length > 0 ? files : content.flatMap(({ type }) => (type === 'text' ? [] : type));
  return [...texts, ...attached.map((name) => `[attachment: ${name}]`)].join('\n');
}

export type SearchHit = {
  conversationId: string;
  title: string;
  /** Its number among the spoken messages of its conversation. */
  position: number;
  role: string;
  text: string;
  createdAt: number;
};

export interface SearchFilter {
  readonly principal: string;
  /** A message must hold every term of one of these lists. */
  readonly anyOf: readonly (readonly string[])[];
  readonly without: readonly string[];
  readonly role?: string;
  readonly within?: string;
  readonly outside?: string;
  readonly oldestFirst: boolean;
  readonly limit: number;
}

/**
 * Reads what was said in one principal's conversations. It scans the spoken text and keeps no index, so it costs a
 * stored message nothing, needs no word breaks or SQLite extension, and leaves no trace of a deleted conversation.
 */
export interface MessageSearch {
  find(filter: SearchFilter): Promise<SearchHit[]>;
  /** From position `from` up to and including `to`. */
  range(principal: string, conversationId: string, from: number, to: number): Promise<SearchHit[]>;
}

type HitRow = Signed<SearchHit & { id: string; workspace: string; summary: string | null; summarised: number }> & {
  spokenSignature: string | null;
};

const SELECT_HITS = `SELECT c.id AS "conversationId", c.title, c.workspace, c.summary, c.summarised, c.seal AS signature, m.id,
    m.spoken_place AS position, m.role, m.spoken AS text, m.created_at AS "createdAt", m.spoken_seal AS "spokenSignature"
  FROM conversations c JOIN messages m ON m.conversation_id = c.id WHERE c.principal = ? AND m.spoken_place >= 0`;

/** LIKE ignores the case of ASCII letters only. */
const CONTAINS = "m.spoken LIKE ? ESCAPE '!'";

export function messageSearch(database: SignedDatabase): MessageSearch {
  const select = async (rest: string, principal: string, ...values: SqlValue[]): Promise<SearchHit[]> =>
    (await database.all<HitRow>(`${SELECT_HITS} ${rest}`, principal, ...values)).flatMap((row) => {
      const { conversationId, title, position, role, text, createdAt } = row;
      const spoken = { ...row, spoken: text, spokenPosition: position, signature: row.spokenSignature };
      const isGenuine =
        database.genuine('conversations', { id: conversationId, principal }, [row]).length > 0 &&
        database.genuine('spoken', {}, [spoken]).length > 0;
      return isGenuine ? { conversationId, title, position, role, text, createdAt } : [];
    });
  return {
    find({ principal, anyOf, without, role = '', within = '', outside = '', oldestFirst, limit }) {
      const contains = (term: string): string =>
        `(${patternsOf(term)
          .map(() => CONTAINS)
          .join(' OR ')})`;
      const wanted = anyOf.map((terms) => `(${terms.map(contains).join(' AND ')})`).join(' OR ');
      const unwanted = without.map((term) => `AND NOT ${contains(term)}`).join(' ');
      return select(
        `AND ? IN ('', c.id) AND c.id <> ? AND ? IN ('', m.role) AND (${wanted}) ${unwanted}
         ORDER BY m.created_at ${oldestFirst ? 'ASC' : 'DESC'} LIMIT ?`,
        principal,
        within,
        outside,
        role,
        ...[...anyOf.flat(), ...without].flatMap(patternsOf),
        limit,
      );
    },
    range: (principal, conversationId, from, to) =>
      select(
        `AND c.id = ? AND m.spoken_place BETWEEN ? AND ? ORDER BY m.spoken_place`,
        principal,
        conversationId,
        from,
        to,
      ),
  };
}

/** Beyond ASCII, a term is looked for as typed, in small letters, in capitals and with a capital first. */
function patternsOf(term: string): string[] {
  const small = term.toLowerCase();
  const cases = [term, small, term.toUpperCase(), small.replace(/^./u, (first) => first.toUpperCase())];
  const distinct = new Set(cases.map((spelling) => spelling.replace(/[A-Z]/g, (letter) => letter.toLowerCase())));
  return [...distinct].map((spelling) => `%${spelling.replace(/[!%_]/g, '!$&')}%`);
}
