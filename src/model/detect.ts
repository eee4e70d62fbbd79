import type { Environment, Fetch } from '../lib/runtime.js';
import { DEFAULT_WEIGHTS } from './local/source.js';
import { bestOllamaModel } from './ollama.js';
import { OLLAMA, ollamaUrl, PROVIDERS } from './providers.js';

export type ModelAtHand = { provider: string; name: string; baseUrl?: string; why: string };

type Surroundings = { env: Environment; fetch: Fetch; signal: AbortSignal };

/** What could answer without any setting, strongest first. The embedded model is always last. */
export async function modelsAtHand(surroundings: Surroundings): Promise<ModelAtHand[]> {
  const withKeys = PROVIDERS.flatMap(({ id, defaultModel, keyVariables: [variable = ''] }) =>
    defaultModel && surroundings.env[variable]?.trim()
      ? [{ provider: id, name: defaultModel, why: `${variable} is set` }]
      : [],
  );
  const baseUrl = ollamaUrl(surroundings.env);
  const name = await bestOllamaModel(baseUrl, surroundings);
  return [
    ...withKeys,
    ...(name ? [{ provider: OLLAMA.id, name, baseUrl, why: 'Ollama is running' }] : []),
    { provider: 'local', name: DEFAULT_WEIGHTS, why: 'runs on this computer, after a download of 2.6 GB' },
  ];
}
