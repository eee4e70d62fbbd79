import type { Signed, SignedDatabase } from '../signatures.js';
import type { SqlValue } from '../sql.js';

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
  /** From place `from` up to and including `to`. */
  range(principal: string, conversationId: string, from: number, to: number): Promise<SearchHit[]>;
}

type Row = Signed<SearchHit & { id: string; workspace: string; summary: string | null; summarised: number }> & {
  spokenSignature: string | null;
};

const SELECT = `SELECT c.id AS "conversationId", c.title, c.workspace, c.summary, c.summarised, c.seal AS signature, m.id,
    m.spoken_place AS position, m.role, m.spoken AS text, m.created_at AS "createdAt", m.spoken_seal AS "spokenSignature"
  FROM conversations c JOIN messages m ON m.conversation_id = c.id WHERE c.principal = ? AND m.spoken_place >= 0`;

/** LIKE ignores the case of ASCII letters only. */
const CONTAINS = "m.spoken LIKE ? ESCAPE '!'";

export function messageSearch(database: SignedDatabase): MessageSearch {
  const select = async (rest: string, principal: string, ...values: SqlValue[]): Promise<SearchHit[]> =>
    (await database.all<Row>(`${SELECT} ${rest}`, principal, ...values)).flatMap((row) => {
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
