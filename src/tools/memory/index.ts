// memory: lasting notes, and how they reach the system prompt.
import type { Settings } from '../../config/settings.js';
import type { Notes } from '../../store/notes.js';
import type { Plan, Principal } from '../../types/tools.js';
import { defineTool } from '../define.js';
import { keeperOf } from './notes.js';

const TEXT = { type: 'string', maxChars: 100_000 } as const;
const ACTION = { type: 'string', enum: ['add', 'replace', 'remove', 'read'] } as const;

export const memory = defineTool({
  name: 'memory',
  toolset: 'memory',
  hints: {},
  order: 'toolset',
  maxDepth: 0,
  description: 'Keep lasting facts for later conversations. old_text picks an entry.',
  parameters: {
    type: 'object',
    properties: {
      action: ACTION,
      target: { type: 'string', enum: ['memory', 'user'] },
      content: TEXT,
      old_text: TEXT,
      operations: {
        type: 'array',
        items: { type: 'object', properties: { action: ACTION, content: TEXT, old_text: TEXT } },
        maxCount: 50,
        unlisted: true,
      },
    },
  },
  offer: ({ settings }) => (settings.memory.memory > 0 || settings.memory.user > 0) && {},
  plan: async (args, context): Promise<Plan> =>
    (await import('./plan.js')).planMemory(args, keeperOf(context.principal), context),
});

const HEADINGS = [
  ['memory', 'Your notes from earlier conversations:'],
  ['user', 'What you have noted about the user:'],
] as const;

/** Memory as text for the system prompt. It is kept as the conversation first saw it, so that prompt caches hit. */
export async function recall(
  notes: Notes,
  limits: Settings['memory'],
  who: Principal,
  conversationId: string,
): Promise<string> {
  const principal = keeperOf(who);
  const key = { principal, conversationId, kind: 'recalled' } as const;
  const known = await notes.get(key);
  if (known !== undefined) return known;
  const sections: string[] = [];
  for (const [kind, heading] of HEADINGS) {
    const entries = limits[kind] > 0 ? await notes.get({ principal, kind }) : undefined;
    if (entries?.length) sections.push([heading, ...entries].join('\n- '));
  }
  return notes.update(key, (first) => first ?? sections.join('\n\n'));
}
