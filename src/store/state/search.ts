import type { Sealed, SealedDatabase } from '../seals.js';
import type { SqlValue } from '../sql.js';

export type Said = {
  conversationId: string;
  title: string;
  /** Its number among the spoken messages of its conversation. */
  place: number;
  role: string;
  text: string;
  createdAt: number;
};

export interface SaidFilter {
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
  find(filter: SaidFilter): Promise<Said[]>;
  /** From place `from` up to and including `to`. */
  range(principal: string, conversationId: string, from: number, to: number): Promise<Said[]>;
}

type Row = Sealed<Said & { id: string; workspace: string; summary: string | null; summarised: number }> & {
  spokenSeal: string | null;
};

const SELECT = `SELECT c.id AS "conversationId", c.title, c.workspace, c.summary, c.summarised, c.seal, m.id,
    m.spoken_place AS place, m.role, m.spoken AS text, m.created_at AS "createdAt", m.spoken_seal AS "spokenSeal"
  FROM conversations c JOIN messages m ON m.conversation_id = c.id WHERE c.principal = ? AND m.spoken_place >= 0`;

/** LIKE ignores the case of ASCII letters only. */
const HOLDS = "m.spoken LIKE ? ESCAPE '!'";

export function messageSearch(database: SealedDatabase): MessageSearch {
  const select = async (rest: string, principal: string, ...values: SqlValue[]): Promise<Said[]> =>
    (await database.all<Row>(`${SELECT} ${rest}`, principal, ...values)).flatMap((row) => {
      const { conversationId, title, place, role, text, createdAt } = row;
      const spoken = { ...row, spoken: text, spokenPlace: place, seal: row.spokenSeal };
      const isGenuine =
        database.genuine('conversations', { id: conversationId, principal }, [row]).length > 0 &&
        database.genuine('spoken', {}, [spoken]).length > 0;
      return isGenuine ? { conversationId, title, place, role, text, createdAt } : [];
    });
  return {
    find({ principal, anyOf, without, role = '', within = '', outside = '', oldestFirst, limit }) {
      const holds = (term: string): string =>
        `(${patternsOf(term)
          .map(() => HOLDS)
          .join(' OR ')})`;
      const wanted = anyOf.map((terms) => `(${terms.map(holds).join(' AND ')})`).join(' OR ');
      const unwanted = without.map((term) => `AND NOT ${holds(term)}`).join(' ');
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
