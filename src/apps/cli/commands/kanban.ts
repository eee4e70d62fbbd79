import { PosternError } from '../../../lib/errors.js';
import { oneLine, visible } from '../../../lib/text.js';
import type { Card, CardStatus, Kanban } from '../../../store/kanban.js';
import { cardDetails, cardSummary } from '../../../tools/kanban/board.js';
import type { Invocation } from '../command.js';
import { localTime, table } from '../format.js';

type Flags = { board?: string; limit: number; json?: boolean };

const COLUMNS: readonly CardStatus[] = ['todo', 'ready', 'running', 'blocked', 'review', 'done'];
const EVENTS_SHOWN = 200;

export async function showKanban(invocation: Invocation, id: string | undefined, flags: Flags): Promise<void> {
  const { kanban } = (await invocation.openHost()).store;
  if (id) return showCard(invocation, kanban, id, flags);
  const found = await kanban.list({ board: flags.board, limit: flags.limit + 1 });
  const cards = found.slice(0, flags.limit);
  if (flags.json) invocation.printJson(cards.map(cardSummary));
  else if (cards.length > 0) invocation.print(boardTable(cards));
  else invocation.tell('There are no cards. The agent can add some after: postern tools enable kanban');
  if (found.length > cards.length) invocation.tell('There are more cards. Raise --limit to see them.');
}

function boardTable(cards: readonly Card[]): string {
  const rows = cards
    .toSorted((a, b) => a.board.localeCompare(b.board) || COLUMNS.indexOf(a.status) - COLUMNS.indexOf(b.status))
    .map(({ board, status, id, assignee, title }) =>
      [board, status, id, assignee, title].map((cell) => oneLine(visible(cell), 80)),
    );
  return table([['BOARD', 'STATUS', 'CARD', 'ASSIGNEE', 'TITLE'], ...rows]);
}

async function showCard(invocation: Invocation, kanban: Kanban, id: string, flags: Flags): Promise<void> {
  const [card] = await kanban.list({ id });
  if (!card) throw new PosternError('no_card', `There is no card ${visible(id)}. List them with: postern kanban`);
  if (flags.json) return invocation.printJson(await cardDetails(kanban, card));
  const { parents } = await kanban.links(id);
  const events = (await kanban.events(id, EVENTS_SHOWN)).map(
    ({ createdAt, principal, kind, text }) => `${localTime(createdAt)}  ${principal}  ${kind}${text && `: ${text}`}`,
  );
  const parts = [
    boardTable([card]),
    card.body,
    parents.length > 0 ? `Depends on: ${parents.join(', ')}` : '',
    events.join('\n'),
  ];
  invocation.print(visible(parts.filter(Boolean).join('\n\n')));
}
