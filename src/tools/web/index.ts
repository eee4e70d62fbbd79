// web_search and web_extract, and which search engine is set up.
import type { Config } from '../../config/load.js';
import type { Plan } from '../../types/tools.js';
import { defineTool } from '../define.js';

const COMMON = { toolset: 'web', hints: { readOnlyHint: true }, order: 'free', quotes: 'the web' } as const;

export const webSearch = defineTool({
  name: 'web_search',
  ...COMMON,
  description: 'Search the web.',
  parameters: {
    type: 'object',
    required: ['query'],
    properties: { query: { type: 'string', trim: true }, limit: { type: 'integer', range: [1, 20] } },
  },
  offer: (config) => ({ needs: chooseEngine(config).needs }),
  plan: async (args, context): Promise<Plan> =>
    (await import('./search.js')).planSearch(args, chooseEngine(context.config()), context),
});

export const webExtract = defineTool({
  name: 'web_extract',
  ...COMMON,
  description: 'Read up to 5 web pages or PDFs as Markdown.',
  parameters: {
    type: 'object',
    required: ['urls'],
    properties: {
      urls: { type: 'array', items: { type: 'string' } },
      char_limit: { type: 'integer', description: 'Per page, default 15000', range: [1, 500_000] },
    },
  },
  plan: async (args, context): Promise<Plan> => (await import('./extract.js')).planExtract(args, context),
});

export type EngineName = 'searxng' | 'brave' | 'tavily';

/** `access` is the key, or for SearXNG the address. */
export type EngineChoice = { name: EngineName; access: string; needs?: undefined } | { needs: string };

const VARIABLES = { searxng: 'SEARXNG_URL', brave: 'BRAVE_SEARCH_API_KEY', tavily: 'TAVILY_API_KEY' } as const;

export function chooseEngine({ settings: { web }, env }: Config): EngineChoice {
  const engines = [
    { name: 'searxng', access: web.searxngUrl ?? env.SEARXNG_URL },
    { name: 'brave', access: env.BRAVE_SEARCH_API_KEY || env.BRAVE_API_KEY },
    { name: 'tavily', access: env.TAVILY_API_KEY },
  ] as const;
  const wanted = engines.filter(({ name }) => name === (web.backend ?? name));
  if (wanted.length === 0) return { needs: `Set web.search_backend to searxng, brave or tavily, not ${web.backend}.` };
  for (const { name, access } of wanted) if (access?.trim()) return { name, access: access.trim() };
  const names = wanted.map(({ name }) => VARIABLES[name]).join(', ');
  return { needs: `Set ${names.replace(/, (\w+)$/, ' or $1')} in .env.` };
}
