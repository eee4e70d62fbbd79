import type { Clock } from '../lib/clock.js';
import { PosternError } from '../lib/errors.js';
import { newId } from '../lib/ids.js';
import type { Signed, SignedDatabase, SignedSql } from './signatures.js';
import type { Sql } from './sql.js';

/** An `open` card is `running` while it is held, else `todo` while a parent is not done, else `ready`. */
export type Stage = 'open' | 'blocked' | 'review' | 'done';
export type CardStatus = Exclude<Stage, 'open'> | 'todo' | 'ready' | 'running';

export type Card = {
  id: string;
  board: string;
  principal: string;
  title: string;
  body: string;
  assignee: string;
  priority: number;
  status: CardStatus;
  stage: Stage;
  /** Counts only while the card is `running`. */
  owner: string | null;
  leasedUntil: number | null;
  result: string | null;
  revision: number;
  createdAt: number;
};

export type NewCard = Pick<Card, 'board' | 'principal' | 'title' | 'body' | 'assignee' | 'priority'> & {
  parents: readonly string[];
  idempotencyKey?: string;
};
export type CardChange = Partial<Pick<Card, 'stage' | 'owner' | 'leasedUntil' | 'result'>>;
export type CardEvent = { principal: string; kind: string; text: string };
export type CardFilter = {
  board?: string;
  id?: string;
  status?: string;
  assignee?: string;
  owner?: string;
  limit?: number;
};

export interface Kanban {
  /** Unfinished cards first, then by priority and age. */
  list(filter: CardFilter): Promise<Card[]>;
  /** Gives the card's id, which is an earlier card's where the key has been used. */
  create(card: NewCard): Promise<string>;
  /** False, with nothing done, if the card has changed since it was read. That is what makes taking a card atomic. */
  change(card: Card, change: CardChange, event: CardEvent): Promise<boolean>;
  /** Refuses a link that would close a circle. */
  link(parentId: string, childId: string, principal: string): Promise<void>;
  links(id: string): Promise<{ parents: string[]; children: string[] }>;
  /** The last `limit`, oldest first. */
  events(id: string, limit: number): Promise<(CardEvent & { createdAt: number })[]>;
}

const LIST = `SELECT * FROM (
    SELECT id, board, principal, title, body, assignee, priority, stage, holder AS owner, held_until AS "leasedUntil", result,
      revision, seal AS signature, created_at AS "createdAt",
      CASE WHEN stage <> 'open' THEN stage WHEN held_until > ? THEN 'running'
        WHEN EXISTS (SELECT 1 FROM card_links JOIN cards parent ON parent.id = parent_id
          WHERE child_id = cards.id AND parent.stage <> 'done') THEN 'todo'
        ELSE 'ready' END AS status
    FROM cards) AS shown
  WHERE ? IN ('', board) AND ? IN ('', id) AND ? IN ('', status) AND ? IN ('', assignee) AND ? IN ('', owner)
  ORDER BY stage = 'done', priority DESC, "createdAt", id LIMIT ?`;

export function kanbanTables(database: SignedDatabase, clock: Clock): Kanban {
  const ids = async (select: string, id: string): Promise<string[]> =>
    (await database.all<{ id: string }>(`${select} ORDER BY 1`, id)).map((row) => row.id);
  return {
    async list({ board = '', id = '', status = '', assignee = '', owner = '', limit = 50 }) {
      const rows = await database.all<Signed<Card>>(LIST, clock.now(), board, id, status, assignee, owner, limit);
      return database.genuine('cards', { ...(board && { board }), ...(id && { id }) }, rows);
    },
    create: (card) => database.transaction('cards', (sql) => create(sql, card, clock.now())),
    change: (card, change, { principal, kind, text }) =>
      database.transaction('cards', async (sql) => {
        const { id, stage, owner, leasedUntil, result, revision } = { ...card, ...change };
        const changed = { stage, owner, leasedUntil, result, revision: revision + 1 };
        if (!(await sql.update('cards', { id, revision }, changed))) return false;
        await sql.insert('card_events', { cardId: id, revision, principal, kind, text, createdAt: clock.now() });
        return true;
      }),
    link: (parentId, childId, principal) =>
      database.transaction('cards', (sql) => link(sql, parentId, childId, principal)),
    links: async (id) => ({
      parents: await ids('SELECT parent_id AS id FROM card_links WHERE child_id = ?', id),
      children: await ids('SELECT child_id AS id FROM card_links WHERE parent_id = ?', id),
    }),
    async events(id, limit) {
      const rows = await database.all<Signed<CardEvent & { revision: number; createdAt: number }>>(
        `SELECT revision, principal, kind, text, created_at AS "createdAt", seal AS signature FROM card_events WHERE card_id = ?
         ORDER BY revision DESC LIMIT ?`,
        id,
        limit,
      );
      const events = database.genuine('card_events', { cardId: id }, rows);
      return events.map(({ revision: _revision, ...event }) => event).reverse();
    },
  };
}

async function create(sql: SignedSql, card: NewCard, now: number): Promise<string> {
  const { board, principal, title, body, assignee, priority, idempotencyKey = null } = card;
  const id = `t_${newId().slice(0, 12)}`;
  await sql.insert(
    'cards',
    {
      id,
      board,
      principal,
      title,
      body,
      assignee,
      priority,
      idempotencyKey,
      stage: 'open',
      result: null,
      createdAt: now,
    },
    'ON CONFLICT (board, idempotency_key) DO NOTHING',
  );
  const select = 'SELECT id FROM cards WHERE board = ? AND idempotency_key = ?';
  const [keyed] = await sql.all<{ id: string }>(select, board, idempotencyKey);
  if (keyed && keyed.id !== id) return keyed.id;
  for (const parent of card.parents) await link(sql, parent, id, principal);
  return id;
}

async function link(sql: Sql, parentId: string, childId: string, principal: string): Promise<void> {
  const circle = await sql.all(
    `WITH RECURSIVE above (id) AS (
       SELECT id FROM cards WHERE id = ? UNION SELECT parent_id FROM card_links JOIN above ON child_id = above.id)
     SELECT id FROM above WHERE id = ?`,
    parentId,
    childId,
  );
  if (circle.length > 0)
    throw new PosternError(
      'card_cycle',
      `${childId} cannot wait for ${parentId}, since it would then wait for itself.`,
    );
  await sql.run(
    'INSERT INTO card_links (child_id, parent_id, principal) VALUES (?, ?, ?) ON CONFLICT DO NOTHING',
    childId,
    parentId,
    principal,
  );
  // A change that was decided before the link must fail.
  await sql.run('UPDATE cards SET revision = revision + 1 WHERE id = ?', childId);
}
