import type { Config } from '../../config/load.js';
import { findProgram } from '../../sandbox/programs.js';
import { serviceNeeds } from '../outside/openai.js';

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
