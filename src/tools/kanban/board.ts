// One agent's work on a kanban board: the moves that a card can make, and how a card is shown.

import type { Clock } from '../../lib/clock.js';
import { PosternError } from '../../lib/errors.js';
import { type JsonObject, mapStrings, stringifyJson } from '../../lib/json.js';
import { oneLine } from '../../lib/text.js';
import type { Card, CardChange, CardStatus, Kanban } from '../../store/kanban.js';
import type { Plan } from '../../types/tools.js';
import type { ToolContext } from '../context.js';
import { badArguments } from '../define.js';
import { redactedResult } from '../results.js';

/** `owner` tells apart two agents of one principal. */
type Agent = { principal: string; owner: string };

type NewCard = {
  title: string;
  body?: string;
  assignee?: string;
  parents?: string[];
  priority?: number;
  idempotency_key?: string;
};

export type MoveArgs = JsonObject & { board?: string; task_id?: string; assignee?: string };

const MAX_TEXT_CHARS = 20_000;
const MAX_PRIORITY = 1_000_000;
const MAX_TRIES = 100;

/** `work` gets the arguments with their secrets masked, since a card is kept and shown to other agents. */
export async function planOnBoard<Args extends JsonObject & { board?: string }>(
  verb: 'load' | 'store',
  given: Args,
  context: ToolContext,
  work: (board: Board, args: Args) => Promise<JsonObject>,
): Promise<Plan> {
  const { principal, conversationId, subAgentId, store, clock, redactor } = context;
  if (principal.role === 'guest')
    throw new PosternError('not_the_owner', "The boards are the owner's, and closed to guests.");
  const args = mapStrings(given, (text) => redactor.redact(text)) as Args;
  const { board: name = 'default', ...fields } = args;
  const agent = { principal: principal.id, owner: `${principal.id} in ${subAgentId ?? conversationId}` };
  const board = new Board(store.kanban, clock, name, agent);
  return {
    actions: [{ kind: 'flow', verb, target: `the board ${name}`, text: stringifyJson(fields) }],
    run: async () => redactedResult(await work(board, args), redactor),
  };
}

class Board {
  readonly #kanban: Kanban;
  readonly #clock: Clock;
  readonly #name: string;
  readonly #agent: Agent;

  constructor(kanban: Kanban, clock: Clock, name: string, agent: Agent) {
    this.#kanban = kanban;
    this.#clock = clock;
    this.#name = name;
    this.#agent = agent;
  }

  async show(id: string | undefined): Promise<JsonObject> {
    return cardDetails(this.#kanban, await this.#named(id));
  }

  async list({
    status,
    assignee,
    limit = 50,
  }: {
    status?: string;
    assignee?: string;
    limit?: number;
  }): Promise<JsonObject> {
    const cards = await this.#kanban.list({ board: this.#name, status, assignee, limit: limit + 1 });
    return { tasks: cards.slice(0, limit).map(cardSummary), truncated: cards.length > limit };
  }

  async create(card: NewCard): Promise<JsonObject> {
    const { title, body = '', assignee = '', priority = 0, idempotency_key: idempotencyKey } = card;
    if (Math.abs(priority) > MAX_PRIORITY) throw badArguments(`priority must be within ${MAX_PRIORITY} of 0.`);
    const parents = card.parents?.filter(Boolean) ?? [];
    for (const id of parents) await this.#find(id);
    const { principal } = this.#agent;
    const fields = { board: this.#name, principal, parents, priority, title, body, assignee, idempotencyKey };
    return cardSummary(await this.#find(await this.#kanban.create(fields)));
  }

  async link(parentId: string, childId: string): Promise<JsonObject> {
    const [parent, child] = [await this.#find(parentId), await this.#find(childId)];
    await this.#kanban.link(parent.id, child.id, this.#agent.principal);
    return cardSummary(await this.#find(child.id));
  }

  /** Decides on the card as it was read, and starts over if another agent changed it meanwhile. */
  async move(kind: MoveName, args: MoveArgs): Promise<JsonObject> {
    const move: Move = MOVES[kind];
    const { principal, owner } = this.#agent;
    const said = move.says.flatMap((name) => args[name] || []);
    const text = said.map((part) => (typeof part === 'string' ? part : JSON.stringify(part))).join('\n');
    if (text.length > MAX_TEXT_CHARS)
      throw badArguments(`Keep ${move.says.join(' and ')} to ${MAX_TEXT_CHARS} characters.`);
    for (let tries = 0; tries < MAX_TRIES; tries++) {
      const card = await (kind === 'claim' && !args.task_id
        ? this.#nextReady(args.assignee)
        : this.#named(args.task_id));
      const change = changeFor(move, card, { owner, text, now: this.#clock.now() });
      if (!(await this.#kanban.change(card, change, { principal, kind, text }))) continue;
      const moved = await this.#find(card.id);
      return kind === 'claim' ? cardDetails(this.#kanban, moved) : cardSummary(moved);
    }
    throw new PosternError('store_busy', 'Too many agents are changing the board at once. Try again.');
  }

  async #nextReady(assignee: string | undefined): Promise<Card> {
    const [card] = await this.#kanban.list({ board: this.#name, status: 'ready', assignee, limit: 1 });
    if (card) return card;
    throw new PosternError('no_card', `No card is ready on the board ${this.#name}.`);
  }

  /** Without an id, the one card that the agent has claimed. */
  async #named(id: string | undefined): Promise<Card> {
    if (id) return this.#find(id);
    const [card, other] = await this.#kanban.list({ owner: this.#agent.owner, status: 'running' });
    if (card && !other) return card;
    throw badArguments(`Give task_id: you hold ${card ? 'several cards' : 'no card'}.`);
  }

  /** Ids are unique over all boards. */
  async #find(id: string): Promise<Card> {
    const [card] = await this.#kanban.list({ id });
    if (card) return card;
    throw new PosternError('no_card', `There is no card ${oneLine(id, 60)}. See kanban_list.`);
  }
}

const CLAIM_MS = 15 * 60_000;
const RELEASED = { owner: null, leasedUntil: null };

/** Who moves a card, when, and what they say with it. */
type Mover = { owner: string; now: number; text: string };

interface Move {
  /** A `running` card moves only for its lease owner. Absent means that anybody may, at any time. */
  readonly from?: readonly CardStatus[];
  /** The arguments that make up its text. */
  readonly says: readonly string[];
  change(mover: Mover): CardChange;
}

const hold = ({ owner, now }: Mover): CardChange => ({ owner, leasedUntil: now + CLAIM_MS });

export type MoveName = keyof typeof MOVES;

const MOVES = {
  claim: { from: ['ready'], says: [], change: hold },
  heartbeat: { from: ['running'], says: ['note'], change: hold },
  complete: {
    from: ['ready', 'running', 'review'],
    says: ['summary', 'result', 'metadata'],
    change: ({ text }) => ({ ...RELEASED, stage: 'done', ...(text && { result: text }) }),
  },
  block: {
    from: ['todo', 'ready', 'running'],
    says: ['kind', 'reason'],
    change: () => ({ ...RELEASED, stage: 'blocked' }),
  },
  unblock: { from: ['blocked'], says: [], change: () => ({ stage: 'open' }) },
  request_review: {
    from: ['ready', 'running'],
    says: ['summary'],
    change: ({ text }) => ({ ...RELEASED, stage: 'review', result: text }),
  },
  request_changes: { from: ['review'], says: ['reason'], change: () => ({ stage: 'open', result: null }) },
  comment: { says: ['body'], change: () => ({}) },
} satisfies Record<string, Move>;

function changeFor({ from, change }: Move, card: Card, mover: Mover): CardChange {
  const refuse = (why: string): PosternError => new PosternError('card_refused', `${card.id} ${why}.`);
  if (!from) return change(mover);
  if (card.status === 'running' && card.owner !== mover.owner)
    throw refuse(
      `is claimed by another agent until ${new Date(card.leasedUntil ?? 0).toISOString()}. Take another card`,
    );
  if (!from.includes(card.status)) {
    const status = card.status === 'todo' ? 'waits for a parent' : `is ${card.status}`;
    throw refuse(`${status}, and this needs a card that is ${from.join(' or ')}`);
  }
  return change(mover);
}

const EVENTS_SHOWN = 30;

export function cardSummary({
  id,
  board,
  title,
  status,
  assignee,
  priority,
  principal,
  owner,
  leasedUntil,
}: Card): JsonObject {
  const claim = status === 'running' && { claimed_by: owner, claimed_until: new Date(leasedUntil ?? 0).toISOString() };
  return { id, board, title, status, assignee, priority, created_by: principal, ...claim };
}

export async function cardDetails(kanban: Kanban, card: Card): Promise<JsonObject> {
  const { parents, children } = await kanban.links(card.id);
  const above = (await Promise.all(parents.map((id) => kanban.list({ id })))).flat();
  const events = await kanban.events(card.id, EVENTS_SHOWN);
  return {
    ...cardSummary(card),
    body: card.body,
    result: card.result,
    parents: above.map(({ id, title, status, result }) => ({ id, title, status, result })),
    children,
    events: events.map(({ principal, kind, text, createdAt }) => ({
      kind,
      by: principal,
      at: new Date(createdAt).toISOString(),
      text,
    })),
  };
}
