import type { Clock } from '../../lib/clock.js';
import { PosternError } from '../../lib/errors.js';
import { type JsonObject, mapStrings } from '../../lib/json.js';
import type { Redactor } from '../../lib/runtime.js';
import { oneLine } from '../../lib/text.js';
import type { Card, Kanban } from '../../store/kanban.js';
import type { CallContext } from '../../types/tools.js';
import { badArguments, boundedText, optionalCount, optionalText } from '../arguments.js';
import { redactedResult } from '../results.js';
import type { ToolWorker } from '../source.js';
import { cardDetails, cardSummary } from './board.js';
import { CLAIM, changeFor, MOVES, type Move } from './moves.js';

export interface KanbanOptions {
  readonly kanban: Kanban;
  readonly clock: Clock;
  readonly redactor: Redactor;
}

/** One call. `owner` tells apart two agents of one principal. */
type Call = KanbanOptions & { args: JsonObject; board: string; principal: string; owner: string };

const MAX_NAME_CHARS = 200;
const MAX_TEXT_CHARS = 20_000;
const MAX_PARENTS = 50;
const MAX_PRIORITY = 1_000_000;
const MAX_TRIES = 100;

export function kanbanWorker(options: KanbanOptions): ToolWorker {
  return {
    async plan(name, args, context) {
      const call = callOf(options, args, context);
      return {
        actions: [],
        run: async () => redactedResult(await perform(name.replace('kanban_', ''), call), options.redactor),
      };
    },
  };
}

function callOf(
  options: KanbanOptions,
  given: JsonObject,
  { principal, conversationId, subAgentId }: CallContext,
): Call {
  if (principal.role === 'guest')
    throw new PosternError('not_the_owner', "The boards are the owner's, and closed to guests.");
  const args = mapStrings(given, (text) => options.redactor.redact(text)) as JsonObject;
  const board = boundedText(args, 'board', MAX_NAME_CHARS, 'default');
  return {
    ...options,
    args,
    board,
    principal: principal.id,
    owner: `${principal.id} in ${subAgentId ?? conversationId}`,
  };
}

async function perform(verb: string, call: Call): Promise<JsonObject> {
  const { kanban, args, board } = call;
  const move = MOVES[verb];
  if (move) return makeMove(verb, move, call);
  if (verb === 'create') return cardSummary(await find(call, await create(call)));
  if (verb === 'show') return cardDetails(kanban, await named(call));
  if (verb === 'link') {
    const parent = await find(call, boundedText(args, 'parent_id', MAX_NAME_CHARS));
    const child = await find(call, boundedText(args, 'child_id', MAX_NAME_CHARS));
    await kanban.link(parent.id, child.id, call.principal);
    return cardSummary(await find(call, child.id));
  }
  const limit = optionalCount(args, 'limit', 1, 200) ?? 50;
  const filter = { board, status: optionalText(args, 'status'), assignee: optionalText(args, 'assignee') };
  const cards = await kanban.list({ ...filter, limit: limit + 1 });
  return { tasks: cards.slice(0, limit).map(cardSummary), truncated: cards.length > limit };
}

async function create(call: Call): Promise<string> {
  const { args, board, principal } = call;
  const parents = [args.parents].flat().flatMap((id) => (typeof id === 'string' && id) || []);
  if (parents.length > MAX_PARENTS) throw badArguments(`Give ${MAX_PARENTS} parents at most.`);
  const priority = Number(args.priority ?? 0);
  if (Math.abs(priority) > MAX_PRIORITY) throw badArguments(`priority must be within ${MAX_PRIORITY} of 0.`);
  for (const id of parents) await find(call, id);
  return call.kanban.create({
    board,
    principal,
    parents,
    priority,
    title: boundedText(args, 'title', MAX_NAME_CHARS),
    body: boundedText(args, 'body', MAX_TEXT_CHARS, ''),
    assignee: boundedText(args, 'assignee', MAX_NAME_CHARS, ''),
    idempotencyKey: boundedText(args, 'idempotency_key', MAX_NAME_CHARS, '') || undefined,
  });
}

/** Decides on the card as it was read, and starts over if another agent changed it meanwhile. */
async function makeMove(kind: string, move: Move, call: Call): Promise<JsonObject> {
  const { kanban, args, principal, owner, clock } = call;
  const said = move.says.flatMap((name) => args[name] || []);
  const text = said.map((part) => (typeof part === 'string' ? part : JSON.stringify(part))).join('\n');
  if (text.length > MAX_TEXT_CHARS)
    throw badArguments(`Keep ${move.says.join(' and ')} to ${MAX_TEXT_CHARS} characters.`);
  for (let tries = 0; tries < MAX_TRIES; tries++) {
    const card = move === CLAIM && !optionalText(args, 'task_id') ? await nextReady(call) : await named(call);
    if (
      !(await kanban.change(card, changeFor(move, card, { owner, text, now: clock.now() }), { principal, kind, text }))
    )
      continue;
    const moved = await find(call, card.id);
    return move === CLAIM ? cardDetails(kanban, moved) : cardSummary(moved);
  }
  throw new PosternError('store_busy', 'Too many agents are changing the board at once. Try again.');
}

async function nextReady({ kanban, board, args }: Call): Promise<Card> {
  const [card] = await kanban.list({ board, status: 'ready', assignee: optionalText(args, 'assignee'), limit: 1 });
  if (card) return card;
  throw new PosternError('no_card', `No card is ready on the board ${board}.`);
}

async function named(call: Call): Promise<Card> {
  const id = optionalText(call.args, 'task_id');
  if (id) return find(call, id);
  const [card, other] = await call.kanban.list({ owner: call.owner, status: 'running' });
  if (card && !other) return card;
  throw badArguments(`Give task_id: you hold ${card ? 'several cards' : 'no card'}.`);
}

/** Ids are unique over all boards. */
async function find({ kanban }: Call, id: string): Promise<Card> {
  const [card] = await kanban.list({ id });
  if (card) return card;
  throw new PosternError('no_card', `There is no card ${oneLine(id, 60)}. See kanban_list.`);
}
