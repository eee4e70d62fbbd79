// todo: the model's task list.
import type { Todo } from '../store/notes.js';
import { badArguments, defineTool, missing } from './define.js';
import { redactedResult } from './results.js';

const MAX_TODOS = 100;

export const todo = defineTool({
  name: 'todo',
  toolset: 'todo',
  hints: {},
  order: 'toolset',
  maxDepth: 0,
  description: 'Your task list. Omit todos to read it.',
  parameters: {
    type: 'object',
    properties: {
      todos: {
        type: 'array',
        maxCount: MAX_TODOS,
        items: {
          type: 'object',
          properties: {
            id: { type: 'string', maxChars: 100 },
            content: { type: 'string', maxChars: 1000 },
            status: { type: 'string', enum: ['pending', 'in_progress', 'completed', 'cancelled'] },
          },
        },
      },
      merge: { type: 'boolean', description: 'Update by id' },
    },
  },
  plan({ todos: given, merge }, { principal, conversationId, store, redactor }) {
    // A client has a new conversation each time that it connects, and its list should outlast that.
    const lasting = principal.role === 'client';
    const key = {
      principal: principal.id,
      conversationId: lasting ? undefined : conversationId,
      kind: 'todos',
    } as const;
    return {
      actions: given
        ? [
            {
              kind: 'flow',
              verb: 'store',
              target: 'todo',
              text: given.flatMap(({ content }) => content ?? []).join('\n'),
            },
          ]
        : [],
      async run() {
        const todos = given
          ? await store.notes.update(key, (old = []) => merged(merge ? old : [], given))
          : ((await store.notes.get(key)) ?? []);
        const open = todos.filter(({ status }) => status === 'pending' || status === 'in_progress').length;
        return redactedResult({ todos, open }, redactor);
      },
    };
  },
});

function merged(old: readonly Todo[], given: readonly Partial<Todo>[]): Todo[] {
  const todos = new Map(old.map((one) => [one.id, one]));
  const freeId = (): string => {
    let number = todos.size + 1;
    while (todos.has(`${number}`) || given.some(({ id }) => id === `${number}`)) number++;
    return `${number}`;
  };
  for (const item of given) {
    const id = item.id ?? freeId();
    const before = todos.get(id);
    const content = item.content ?? before?.content ?? missing('content');
    todos.set(id, { id, content, status: item.status ?? before?.status ?? 'pending' });
  }
  if (todos.size > MAX_TODOS)
    throw badArguments(`The list holds ${MAX_TODOS} items at most. Write it anew without merge.`);
  return [...todos.values()];
}
