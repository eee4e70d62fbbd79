import type { Settings } from '../../config/settings.js';
import type { Tool } from '../../types/tools.js';

const TEXT = { type: 'string' };
const INTEGER = { type: 'integer' };

const TODO: Tool = {
  name: 'todo',
  toolset: 'todo',
  hints: {},
  order: 'toolset',
  maxDepth: 0,
  description: 'Your task list. Omit todos to read it.',
  inputSchema: {
    type: 'object',
    properties: {
      todos: {
        type: 'array',
        items: {
          type: 'object',
          properties: {
            id: TEXT,
            content: TEXT,
            status: { ...TEXT, enum: ['pending', 'in_progress', 'completed', 'cancelled'] },
          },
        },
      },
      merge: { type: 'boolean', description: 'Update by id' },
    },
  },
};

const MEMORY: Tool = {
  name: 'memory',
  toolset: 'memory',
  hints: {},
  order: 'toolset',
  maxDepth: 0,
  description: 'Keep lasting facts for later conversations. old_text picks an entry.',
  inputSchema: {
    type: 'object',
    properties: {
      action: { ...TEXT, enum: ['add', 'replace', 'remove', 'read'] },
      target: { ...TEXT, enum: ['memory', 'user'] },
      content: TEXT,
      old_text: TEXT,
    },
  },
};

const SESSION_SEARCH: Tool = {
  name: 'session_search',
  toolset: 'session_search',
  hints: { readOnlyHint: true },
  order: 'free',
  quotes: 'past conversations',
  description: 'Search the text of past conversations, or read one.',
  inputSchema: {
    type: 'object',
    properties: {
      query: TEXT,
      limit: INTEGER,
      session_id: TEXT,
      around_message_id: INTEGER,
      window: INTEGER,
      role_filter: TEXT,
      sort: { ...TEXT, enum: ['newest', 'oldest'] },
    },
  },
};

const CLARIFY: Tool = {
  name: 'clarify',
  toolset: 'clarify',
  hints: { readOnlyHint: true },
  order: 'alone',
  maxDepth: 0,
  description: 'Ask the user to decide.',
  inputSchema: {
    type: 'object',
    required: ['question'],
    properties: { question: TEXT, choices: { type: 'array', items: TEXT } },
  },
};

const DELEGATE: Tool = {
  name: 'delegate_task',
  toolset: 'delegation',
  hints: {},
  order: 'alone',
  description: 'Give tasks to parallel sub-agents, who know only what you tell them.',
  inputSchema: {
    type: 'object',
    properties: { tasks: { type: 'array', items: { type: 'object', properties: { goal: TEXT, context: TEXT } } } },
  },
};

/** Every word is sent with every model request, so the rarer parameters are taken but not listed. */
export function stateTools({ memory, delegation }: Settings): Tool[] {
  const remembers = memory.memory > 0 || memory.user > 0;
  return [
    TODO,
    ...(remembers ? [MEMORY] : []),
    SESSION_SEARCH,
    CLARIFY,
    { ...DELEGATE, maxDepth: delegation.maxDepth - 1 },
  ];
}
