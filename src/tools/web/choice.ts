import type { Config } from '../../config/load.js';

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
