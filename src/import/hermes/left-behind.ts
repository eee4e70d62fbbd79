import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { UNENFORCED } from '../../config/keys/key.js';
import { TERMINAL_VARIABLES } from '../../config/terminal-variables.js';
import { ROOM_LISTS, unenforcedKeys, unenforcedVariables } from '../../config/unenforced.js';
import { fromJson } from '../../config/yaml.js';
import type { Home } from '../../lib/home.js';
import { asObject, isJsonObject, type Json, type JsonObject } from '../../lib/json.js';
import type { Environment } from '../../lib/runtime.js';
import { isBroughtVariable } from './keys.js';
import { settingsIn } from './settings.js';
import type { Step } from './step.js';

const FILES = ['SOUL.md', 'kanban.db', 'hooks', 'plugins', 'profiles', 'scripts'];

/** Names all that the other steps pass over, so that nothing goes missing unsaid. `used` is what refers to variables. */
export function leftBehind(hermes: Home, data: JsonObject, variables: Environment, used: unknown): Step[] {
  const protections = [...unenforcedKeys(fromJson(data)), ...unenforcedVariables(variables)];
  const isBrought = isBroughtVariable(used, true);
  const lists = {
    'config.yaml': keysLeft(data),
    '.env': Object.keys(variables).filter(
      (name) => variables[name] && !isBrought(name) && !TERMINAL_VARIABLES.includes(name),
    ),
    'its home': FILES.filter((name) => hasContent(join(hermes.root, name))),
  };
  return [
    ...protections.filter((name) => !ROOM_LISTS[name]).map((name) => `${name} ${UNENFORCED}`),
    ...Object.entries(lists).flatMap(([where, names]) =>
      names.length > 0 ? `left in ${where}: ${names.join(', ')}` : [],
    ),
  ].map((text) => ({ text }));
}

/** A whole section by its name, unless some of it is brought. */
function keysLeft(data: JsonObject): string[] {
  const brought = ['mcp_servers', ...Object.keys(ROOM_LISTS), ...settingsIn(data).map(([path]) => path.join('.'))];
  const isLeft = (path: string, value: Json | undefined): boolean => !isBlank(value) && !brought.includes(path);
  return Object.entries(data).flatMap(([name, value]) => {
    if (name.startsWith('_') || !isLeft(name, value)) return [];
    if (!brought.some((path) => path.startsWith(`${name}.`))) return name;
    const keys = Object.entries(asObject(value)).flatMap(([key, item]) => (isLeft(`${name}.${key}`, item) ? key : []));
    return keys.length > 0 ? `${name} (${keys.join(' ')})` : [];
  });
}

function isBlank(value: Json | undefined): boolean {
  return isJsonObject(value) || Array.isArray(value) ? Object.values(value).every(isBlank) : (value ?? '') === '';
}

function hasContent(path: string): boolean {
  try {
    return statSync(path).isFile() || readdirSync(path).length > 0;
  } catch {
    return false;
  }
}
