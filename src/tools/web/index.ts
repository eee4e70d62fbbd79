import type { Config } from '../../config/load.js';
import { perObject } from '../../lib/once.js';
import type { Tool, ToolSource } from '../../types/tools.js';
import type { OutsideKit } from '../outside/kit.js';
import { lazySource } from '../source.js';
import { chooseEngine } from './choice.js';

const COMMON = { toolset: 'web', hints: { readOnlyHint: true }, order: 'free', quotes: 'the web' } as const;

const SEARCH: Tool = {
  ...COMMON,
  name: 'web_search',
  description: 'Search the web.',
  inputSchema: {
    type: 'object',
    required: ['query'],
    properties: { query: { type: 'string' }, limit: { type: 'integer' } },
  },
};

const EXTRACT: Tool = {
  ...COMMON,
  name: 'web_extract',
  description: 'Read up to 5 web pages or PDFs as Markdown.',
  inputSchema: {
    type: 'object',
    required: ['urls'],
    properties: {
      urls: { type: 'array', items: { type: 'string' } },
      char_limit: { type: 'integer', description: 'Per page, default 15000' },
    },
  },
};

export function webSource(kit: OutsideKit): ToolSource {
  const tools = perObject((config: Config): Tool[] => [{ ...SEARCH, needs: chooseEngine(config).needs }, EXTRACT]);
  return lazySource(
    () => tools(kit.config()),
    async () => ({
      plan: async (name, args, { signal }) => ({
        actions: [],
        run: async () =>
          name === SEARCH.name
            ? (await import('./search.js')).search(args, signal, kit)
            : (await import('./extract.js')).extract(args, signal, kit),
      }),
    }),
  );
}
