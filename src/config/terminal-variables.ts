import { type JsonObject, parseJson } from '../lib/json.js';
import type { Environment } from '../lib/runtime.js';
import { terminal } from './keys/terminal.js';

/** The keys of `terminal` that Hermes also takes from a variable. Whoever set one believes that it holds. */
export const TERMINAL_KEYS: readonly string[] = [
  'backend',
  'timeout',
  'docker_image',
  'singularity_image',
  'modal_image',
  'container_cpu',
  'container_memory',
  'container_disk',
  'container_persistent',
  'docker_network',
  'docker_mount_cwd_to_workspace',
  'docker_volumes',
  'docker_env',
  'docker_forward_env',
  'docker_extra_args',
  'ssh_host',
  'ssh_user',
  'ssh_port',
  'ssh_key',
];

export const TERMINAL_VARIABLES: readonly string[] = TERMINAL_KEYS.map(terminalVariable);

export function terminalVariable(key: string): string {
  return key === 'backend' ? 'TERMINAL_ENV' : `TERMINAL_${key.toUpperCase()}`;
}

/** What the variables say of the keys that are blank in the section as `written`. Lists and maps are JSON. */
export function terminalFromVariables(env: Environment, written: (key: string) => unknown): JsonObject {
  const isBlank = (key: string): boolean =>
    [key, ...(terminal.keys?.[key]?.aliases ?? [])].every((name) => (written(name) ?? '') === '');
  return Object.fromEntries(
    TERMINAL_KEYS.filter(isBlank).flatMap((key) => {
      const text = env[terminalVariable(key)]?.trim();
      return text ? [[key, parseJson(text) ?? text]] : [];
    }),
  );
}
