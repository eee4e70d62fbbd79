// Which services draw and speak, whether they are set up, and how they are reached.
import type { Config } from '../../config/load.js';
import type { OpenAiService } from '../../config/settings.js';
import type { Environment } from '../../lib/runtime.js';
import { findProgram } from '../../sandbox/programs.js';
import type { ServiceRequest } from '../outside/service.js';

export type SpeakerChoice =
  | { provider: 'openai'; needs?: undefined }
  | { provider: 'system'; program: string; needs?: undefined }
  | { needs: string };

const PROGRAMS: Readonly<Record<string, string>> = { darwin: 'say', win32: 'powershell' };

/** A call can ask for the system's voice, but cannot send the text away when the owner chose to keep it here. */
export function chooseSpeaker({ settings, env }: Config, asked?: string): SpeakerChoice {
  const { provider: configured, openai } = settings.media.speech;
  const wanted = configured === 'system' ? configured : (asked ?? configured);
  if (wanted && wanted !== 'openai' && wanted !== 'system') {
    return { needs: `Set tts.provider to openai or system, not ${wanted}.` };
  }
  const needs = serviceNeeds(openai, 'tts.openai', env);
  if (wanted !== 'system' && !needs) return { provider: 'openai' };
  if (wanted === 'openai' && needs) return { needs };
  const name = PROGRAMS[process.platform] ?? 'espeak-ng';
  const program = findProgram(name, env, '/')?.path;
  if (program) return { provider: 'system', program };
  return { needs: wanted ? `Install ${name}.` : `${needs} Or install ${name}.` };
}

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
