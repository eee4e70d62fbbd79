// Turns one config file into settings and warnings.
import { PosternError } from '../lib/errors.js';
import type { Json } from '../lib/json.js';
import type { Environment } from '../lib/runtime.js';
import { ROOM_LISTS, terminalFromVariables, terminalVariable, unenforcedKeys } from './hermes.js';
import { type Report, readKey, UNENFORCED } from './keys/key.js';
import { root } from './keys/root.js';
import type { Settings } from './settings.js';
import { fromJson, type Path, parseYaml, type Value, type YamlFile } from './yaml.js';

const MOST_REMARKS = 20;

export interface Parsed {
  readonly settings: Settings;
  readonly warnings: string[];
}

/**
 * Throws code `config_syntax` or `config_invalid`, so that nothing runs on defaults that the owner did not choose.
 * Only a fault inside one server's entry is let through, as that server's `problem`.
 */
export function parseSettings(text: string, fileName: string, env: Environment = {}): Parsed {
  return settingsFrom(parseYaml(text, fileName), env);
}

export function settingsFrom(file: Pick<YamlFile, 'root' | 'where'>, env: Environment = {}): Parsed {
  const written = file.root.get('terminal') || new Map<string, Value>();
  if (!(written instanceof Map)) return read(file.root, file.where);
  const terminal = new Map(written);
  const filled = terminalFromVariables(env, (key) => terminal.get(key));
  for (const [key, value] of Object.entries(filled)) terminal.set(key, fromJson(value));
  const where = (path: Path): string =>
    path[0] === 'terminal' && Object.hasOwn(filled, path[1] ?? '') ? terminalVariable(`${path[1]}`) : file.where(path);
  return read(new Map(file.root).set('terminal', terminal), where);
}

/** The same for settings that are not in a YAML file, such as an entry that is about to be saved. */
export function settingsFromJson(json: Json, sourceName: string): Parsed {
  return read(fromJson(json), () => sourceName);
}

function read(value: Value, where: (path: Path) => string): Parsed {
  const errors: string[] = [];
  const warnings: string[] = [];
  const describe = (path: Path, text: string): string =>
    `${where(path)}: ${path.join('.')} ${text}${text.endsWith('?') ? '' : '.'}`;
  const report: Report = {
    describe,
    fail: (path, text) => errors.length < MOST_REMARKS && errors.push(describe(path, text)),
    warn: (path, text) => warnings.length < MOST_REMARKS && warnings.push(describe(path, text)),
  };
  const settings = readKey(root, value, [], report);
  for (const key of unenforcedKeys(value)) {
    report.warn(key.split('.'), ROOM_LISTS[key] ? `is ignored. Set ${ROOM_LISTS[key]} in .env instead` : UNENFORCED);
  }
  if (errors.length > 0) throw new PosternError('config_invalid', errors.join('\n'));
  return { settings, warnings };
}
