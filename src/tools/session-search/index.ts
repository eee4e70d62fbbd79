// session_search: searches, reads and lists past conversations.
import type { Plan } from '../../types/tools.js';
import { defineTool } from '../define.js';

export const sessionSearch = defineTool({
  name: 'session_search',
  toolset: 'session_search',
  hints: { readOnlyHint: true },
  order: 'free',
  quotes: 'past conversations',
  description: 'Search the text of past conversations, or read one.',
  parameters: {
    type: 'object',
    properties: {
      query: { type: 'string', maxChars: 500 },
      limit: { type: 'integer', range: [1, 20] },
      session_id: { type: 'string', maxChars: 200 },
      around_message_id: { type: 'integer', range: [0] },
      window: { type: 'integer', range: [1, 10] },
      role_filter: { type: 'string' },
      sort: { type: 'string', enum: ['newest', 'oldest'] },
    },
  },
  plan: async (args, context): Promise<Plan> => (await import('./search.js')).planSearch(args, context),
});
