import type { JsonObject } from '../../lib/json.js';
import type { Tool, ToolSource } from '../../types/tools.js';
import { lazySource } from '../source.js';
import type { KanbanOptions } from './worker.js';

const TEXT = { type: 'string' };
const HELD = { task_id: { ...TEXT, description: 'Default: the card that you have claimed' } };
const READS = ['show', 'list'];

const PARAMETERS: [verb: string, description: string, properties: JsonObject, required?: string[]][] = [
  ['show', 'Show a card with its history, and the results of the cards that it waits for.', HELD],
  [
    'list',
    'List cards. todo ones wait for a parent, ready ones can be claimed.',
    {
      assignee: TEXT,
      status: { ...TEXT, enum: ['todo', 'ready', 'running', 'blocked', 'review', 'done'] },
      limit: { type: 'integer' },
    },
  ],
  [
    'create',
    'Add a card.',
    {
      title: TEXT,
      assignee: TEXT,
      body: TEXT,
      parents: { type: 'array', items: TEXT, description: 'Cards that must be done first' },
      priority: { type: 'integer', description: 'Higher comes first' },
      idempotency_key: { ...TEXT, description: 'The same key gives the same card' },
    },
    ['title'],
  ],
  [
    'claim',
    'Take a ready card for 15 minutes, so that no other agent does. Without task_id, the next one.',
    { task_id: TEXT, assignee: TEXT },
  ],
  ['heartbeat', 'Keep your claim for another 15 minutes.', { ...HELD, note: TEXT }],
  [
    'complete',
    'Mark a card done, which frees those that wait for it.',
    { ...HELD, summary: TEXT, result: TEXT, metadata: { type: 'object' } },
  ],
  [
    'block',
    'Set a card aside until it is unblocked.',
    { ...HELD, reason: TEXT, kind: { ...TEXT, enum: ['dependency', 'needs_input', 'capability', 'transient'] } },
    ['reason'],
  ],
  ['unblock', 'Put a blocked card back.', { task_id: TEXT }, ['task_id']],
  ['comment', 'Comment on a card.', { task_id: TEXT, body: TEXT }, ['task_id', 'body']],
  ['link', 'Make the child wait for the parent.', { parent_id: TEXT, child_id: TEXT }, ['parent_id', 'child_id']],
  ['request_review', 'Hand your work in for review.', { ...HELD, summary: TEXT }, ['summary']],
  ['request_changes', 'Send a card back from review.', { task_id: TEXT, reason: TEXT }, ['task_id', 'reason']],
];

export function createKanbanTools(options: KanbanOptions): ToolSource {
  const tools = PARAMETERS.map(
    ([verb, description, properties, required]): Tool => ({
      name: `kanban_${verb}`,
      toolset: 'kanban',
      optIn: true,
      order: 'toolset',
      quotes: 'kanban',
      hints: { readOnlyHint: READS.includes(verb), destructiveHint: false },
      description,
      inputSchema: { type: 'object', ...(required && { required }), properties: { ...properties, board: TEXT } },
    }),
  );
  return lazySource(
    () => tools,
    async () => (await import('./worker.js')).kanbanWorker(options),
  );
}
