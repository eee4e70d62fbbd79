// The kanban tools: boards of cards that several agents share.
import type { Plan } from '../../types/tools.js';
import type { ToolContext } from '../context.js';
import { type DefinedTool, defineTool } from '../define.js';
import type { MoveArgs, MoveName, planOnBoard } from './board.js';

const TEXT = { type: 'string' } as const;
const NAME = { type: 'string', maxChars: 200 } as const;
const HELD = { type: 'string', description: 'Default: the card that you have claimed' } as const;

const COMMON = { toolset: 'kanban', optIn: true, order: 'toolset', quotes: 'kanban' } as const;
const READS = { ...COMMON, hints: { readOnlyHint: true, destructiveHint: false } };
const WRITES = { ...COMMON, hints: { readOnlyHint: false, destructiveHint: false } };

export const KANBAN_TOOLS: readonly DefinedTool<ToolContext>[] = [
  defineTool({
    name: 'kanban_show',
    ...READS,
    description: 'Show a card with its history, and the results of the cards that it waits for.',
    parameters: { type: 'object', properties: { task_id: HELD, board: NAME } },
    plan: (args, context) => onBoard('load', args, context, (board, { task_id }) => board.show(task_id)),
  }),
  defineTool({
    name: 'kanban_list',
    ...READS,
    description: 'List cards. todo ones wait for a parent, ready ones can be claimed.',
    parameters: {
      type: 'object',
      properties: {
        assignee: TEXT,
        status: { ...TEXT, enum: ['todo', 'ready', 'running', 'blocked', 'review', 'done'] },
        limit: { type: 'integer', range: [1, 200] },
        board: NAME,
      },
    },
    plan: (args, context) => onBoard('load', args, context, (board, filter) => board.list(filter)),
  }),
  defineTool({
    name: 'kanban_create',
    ...WRITES,
    description: 'Add a card.',
    parameters: {
      type: 'object',
      required: ['title'],
      properties: {
        title: NAME,
        assignee: NAME,
        body: { ...TEXT, maxChars: 20_000 },
        parents: { type: 'array', items: TEXT, description: 'Cards that must be done first', maxCount: 50 },
        priority: { type: 'integer', description: 'Higher comes first' },
        idempotency_key: { ...NAME, description: 'The same key gives the same card' },
        board: NAME,
      },
    },
    plan: (args, context) => onBoard('store', args, context, (board, card) => board.create(card)),
  }),
  defineTool({
    name: 'kanban_claim',
    ...WRITES,
    description: 'Take a ready card for 15 minutes, so that no other agent does. Without task_id, the next one.',
    parameters: { type: 'object', properties: { task_id: TEXT, assignee: TEXT, board: NAME } },
    plan: moving('claim'),
  }),
  defineTool({
    name: 'kanban_heartbeat',
    ...WRITES,
    description: 'Keep your claim for another 15 minutes.',
    parameters: { type: 'object', properties: { task_id: HELD, note: TEXT, board: NAME } },
    plan: moving('heartbeat'),
  }),
  defineTool({
    name: 'kanban_complete',
    ...WRITES,
    description: 'Mark a card done, which frees those that wait for it.',
    parameters: {
      type: 'object',
      properties: { task_id: HELD, summary: TEXT, result: TEXT, metadata: { type: 'object' }, board: NAME },
    },
    plan: moving('complete'),
  }),
  defineTool({
    name: 'kanban_block',
    ...WRITES,
    description: 'Set a card aside until it is unblocked.',
    parameters: {
      type: 'object',
      required: ['reason'],
      properties: {
        task_id: HELD,
        reason: TEXT,
        kind: { ...TEXT, enum: ['dependency', 'needs_input', 'capability', 'transient'] },
        board: NAME,
      },
    },
    plan: moving('block'),
  }),
  defineTool({
    name: 'kanban_unblock',
    ...WRITES,
    description: 'Put a blocked card back.',
    parameters: { type: 'object', required: ['task_id'], properties: { task_id: TEXT, board: NAME } },
    plan: moving('unblock'),
  }),
  defineTool({
    name: 'kanban_comment',
    ...WRITES,
    description: 'Comment on a card.',
    parameters: {
      type: 'object',
      required: ['task_id', 'body'],
      properties: { task_id: TEXT, body: TEXT, board: NAME },
    },
    plan: moving('comment'),
  }),
  defineTool({
    name: 'kanban_link',
    ...WRITES,
    description: 'Make the child wait for the parent.',
    parameters: {
      type: 'object',
      required: ['parent_id', 'child_id'],
      properties: { parent_id: NAME, child_id: NAME, board: NAME },
    },
    plan: (args, context) =>
      onBoard('store', args, context, (board, { parent_id, child_id }) => board.link(parent_id, child_id)),
  }),
  defineTool({
    name: 'kanban_request_review',
    ...WRITES,
    description: 'Hand your work in for review.',
    parameters: { type: 'object', required: ['summary'], properties: { task_id: HELD, summary: TEXT, board: NAME } },
    plan: moving('request_review'),
  }),
  defineTool({
    name: 'kanban_request_changes',
    ...WRITES,
    description: 'Send a card back from review.',
    parameters: {
      type: 'object',
      required: ['task_id', 'reason'],
      properties: { task_id: TEXT, reason: TEXT, board: NAME },
    },
    plan: moving('request_changes'),
  }),
];

function moving(move: MoveName): (args: MoveArgs, context: ToolContext) => Promise<Plan> {
  return (args, context) => onBoard('store', args, context, (board, given) => board.move(move, given));
}

const onBoard: typeof planOnBoard = async (...call) => (await import('./board.js')).planOnBoard(...call);
