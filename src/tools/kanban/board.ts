import type { JsonObject } from '../../lib/json.js';
import type { Card, Kanban } from '../../store/kanban.js';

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
