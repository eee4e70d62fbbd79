import { withinTime } from '../core/deadline.js';
import { asObject, asObjects, type JsonObject } from '../core/json.js';
import type { Environment, Fetch } from '../core/runtime.js';
import { printable } from '../core/text.js';
import { DEFAULT_WEIGHTS } from './local/source.js';
import { OLLAMA, ollamaUrl, PROVIDERS } from './providers.js';

export type ModelAtHand = { provider: string; name: string; baseUrl?: string; why: string };

type Surroundings = { env: Environment; fetch: Fetch; signal: AbortSignal };

const OLLAMA_WAIT_MS = 1_500;
const MAX_MODELS_ASKED = 20;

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

/** The largest model that Ollama has and that can call tools, or undefined where it is not running. */
export async function bestOllamaModel(baseUrl: string, { fetch, signal }: Surroundings): Promise<string | undefined> {
  const ask = async (path: string, init?: RequestInit): Promise<JsonObject> => {
    try {
      const answer = await withinTime({ ms: OLLAMA_WAIT_MS, signal }, async (limit) =>
        (await fetch(baseUrl.replace(/\/v1$/, path), { ...init, signal: limit })).json(),
      );
      return asObject(answer);
    } catch {
      signal.throwIfAborted();
      return {};
    }
  };
  const { models } = await ask('/api/tags');
  const largestFirst = asObjects(models).sort((a, b) => Number(b.size) - Number(a.size));
  for (const { name } of largestFirst.slice(0, MAX_MODELS_ASKED)) {
    if (typeof name !== 'string' || name.includes('embed')) continue;
    const { capabilities } = await ask('/api/show', { method: 'POST', body: JSON.stringify({ model: name }) });
    // Older versions do not say.
    if (!Array.isArray(capabilities) || capabilities.includes('tools')) return printable(name);
  }
  return undefined;
}
