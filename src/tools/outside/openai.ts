import type { OpenAiService } from '../../config/settings.js';
import type { Environment } from '../../lib/runtime.js';
import type { ServiceRequest } from './service.js';

const OPENAI_URL = 'https://api.openai.com/v1';
const TIMEOUT_MS = 180_000;

/** OpenAI's key goes to no other address unless `key_env` names it. */
function keyVariable({ baseUrl = OPENAI_URL, keyEnv }: OpenAiService): string | undefined {
  return keyEnv ?? (baseUrl.replace(/\/$/, '') === OPENAI_URL ? 'OPENAI_API_KEY' : undefined);
}

/** What the owner still has to do, if anything. `section` is where its settings are. */
export function serviceNeeds(service: OpenAiService, section: string, env: Environment): string | undefined {
  const variable = keyVariable(service);
  if (!variable || env[variable]?.trim()) return undefined;
  return `Set ${variable} in .env${service.keyEnv ? '' : `, or ${section}.base_url`}.`;
}

export function serviceAccess(service: OpenAiService, section: string, env: Environment): Omit<ServiceRequest, 'path'> {
  const variable = keyVariable(service);
  return {
    service: service.baseUrl ? `The service at ${section}.base_url` : 'OpenAI',
    base: service.baseUrl ?? OPENAI_URL,
    headers: variable ? { authorization: `Bearer ${env[variable]?.trim()}` } : {},
    advice: variable ? `Check ${variable}.` : `Name the variable with its key in ${section}.key_env.`,
    timeoutMs: TIMEOUT_MS,
  };
}
