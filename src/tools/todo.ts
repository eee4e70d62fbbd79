import type { JsonObject } from '../lib/json.js';
import type { Todo } from '../store/notes.js';
import { badArguments, boundedText, objectsIn, optionalText } from './arguments.js';
import { redactedResult } from './results.js';
import type { StatePlanner } from './state/types.js';

const MAX_TODOS = 100;
const MAX_CONTENT_CHARS = 1000;
const MAX_ID_CHARS = 100;

export const planTodo: StatePlanner = (args, { principal, conversationId }, { store, redactor }) => {
  // A client has a new conversation each time that it connects, and its list should outlast that.
  const lasting = principal.role === 'client';
  const key = { principal: principal.id, conversationId: lasting ? undefined : conversationId, kind: 'todos' } as const;
  const given = objectsIn(args, 'todos', MAX_TODOS);
  return {
    actions: [],
    async run() {
      const todos = args.todos
        ? await store.notes.update(key, (old = []) => merged(args.merge === true ? old : [], given))
        : ((await store.notes.get(key)) ?? []);
      const open = todos.filter(({ status }) => status === 'pending' || status === 'in_progress').length;
      return redactedResult({ todos, open }, redactor);
    },
  };
};

function merged(old: readonly Todo[], given: readonly JsonObject[]): Todo[] {
  const todos = new Map(old.map((todo) => [todo.id, todo]));
  const freeId = (): string => {
    let number = todos.size + 1;
    while (todos.has(`${number}`) || given.some(({ id }) => id === `${number}`)) number++;
    return `${number}`;
  };
  for (const item of given) {
    const id = boundedText(item, 'id', MAX_ID_CHARS, '') || freeId();
    const before = todos.get(id);
    const content = boundedText(item, 'content', MAX_CONTENT_CHARS, before?.content);
    todos.set(id, { id, content, status: optionalText(item, 'status') ?? before?.status ?? 'pending' });
  }
  if (todos.size > MAX_TODOS)
    throw badArguments(`The list holds ${MAX_TODOS} items at most. Write it anew without merge.`);
  return [...todos.values()];
}
