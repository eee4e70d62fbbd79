import { PosternError } from '../../lib/errors.js';
import type { Card, CardChange, CardStatus } from '../../store/kanban.js';

const CLAIM_MS = 15 * 60_000;
const RELEASED = { owner: null, leasedUntil: null };

/** Who moves a card, when, and what they say with it. */
export type Mover = { owner: string; now: number; text: string };

export interface Move {
  /** A `running` card moves only for its lease owner. Absent means that anybody may, at any time. */
  readonly from?: readonly CardStatus[];
  /** The arguments that make up its text. */
  readonly says: readonly string[];
  change(mover: Mover): CardChange;
}

const hold = ({ owner, now }: Mover): CardChange => ({ owner, leasedUntil: now + CLAIM_MS });

export const CLAIM: Move = { from: ['ready'], says: [], change: hold };

export const MOVES: Readonly<Record<string, Move>> = {
  claim: CLAIM,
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
};

export function changeFor({ from, change }: Move, card: Card, mover: Mover): CardChange {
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
