import { type ConfigDraft, editConfig, sharedRefusal } from '../../../../config/edit.js';
import { keyAt } from '../../../../config/layers/placed.js';
import { replaceSecrets } from '../../../../config/secrets.js';
import { type Path, parseYaml, toJson } from '../../../../config/yaml.js';
import { PosternError } from '../../../../lib/errors.js';
import type { Home } from '../../../../lib/home.js';
import { isJsonObject, type Json, type JsonObject } from '../../../../lib/json.js';
import { nearest } from '../../../../lib/text.js';
import { readEntry } from '../../../../servers/entry.js';

/** `a.b.c`, with quotes around a name that holds a dot. */
export function keyPath(key: string): string[] {
  if (!/^(?:"[^"]+"|[^."]+)(?:\.(?:"[^"]+"|[^."]+))*$/.test(key))
    throw new PosternError(
      'usage',
      'A key is names joined by dots, such as approvals.mode or mcp_servers."my.server".trust.',
    );
  return [...key.matchAll(/"([^"]+)"|[^.]+/g)].map(([name, quoted]) => quoted ?? name);
}

/** Below a key without keys of its own, such as `env`, any name goes. */
export function requireKnownKey(path: Path): void {
  const at = path.findIndex((_, index) => !keyAt(path.slice(0, index + 1)));
  const parent = at < 0 ? undefined : keyAt(path.slice(0, at))?.kind;
  if (!parent || (!parent.keys && [parent.schema.type].flat().includes('object'))) return;
  const meant = nearest(String(path[at]), Object.keys(parent.keys ?? {}));
  const next = meant
    ? `Did you mean ${[...path.slice(0, at), meant].join('.')}?`
    : 'See: postern config show --defaults';
  throw new PosternError('usage', `${path.slice(0, at + 1).join('.')} is not a setting. ${next}`);
}

export async function setSetting(home: Home, path: Path, text: string): Promise<void> {
  requireKnownKey(path);
  const value = typedValue(text);
  let holdsSecret = false;
  replaceSecrets(path.reduceRight<Json>((inner, step) => ({ [step]: inner }), value) as JsonObject, () => {
    holdsSecret = true;
    return '';
  });
  if (holdsSecret) {
    const next = `Put NAME=... in ${home.envFile}, and set this to '\${NAME}'.`;
    throw new PosternError('usage', `That holds a secret, which does not belong in the config. ${next}`);
  }
  await editConfig(home.configFile, (draft) => {
    refuseHalfServer(draft, path);
    const before = serverProblem(draft, path);
    draft.set(path, value);
    const problem = serverProblem(draft, path);
    if (problem && problem !== before) throw new PosternError('usage', `Nothing was changed: ${problem}.`);
  });
}

/** Says whether the machine's file had it. */
export async function unsetSetting(home: Home, path: Path): Promise<boolean> {
  let had = false;
  await editConfig(home.configFile, (draft) => {
    had = draft.get(path) !== undefined;
    const shared = draft.shared(path);
    if (!had && shared) throw sharedRefusal(`${path.join('.')} is set`, shared.where);
    if (!had) requireKnownKey(path);
    draft.delete(path);
  });
  return had;
}

function refuseHalfServer(draft: ConfigDraft, path: Path): void {
  const entry = path.slice(0, 2);
  if (path[0] !== 'mcp_servers' || (path.length > 2 && (draft.get(entry) ?? draft.shared(entry)))) return;
  throw new PosternError(
    'usage',
    'This changes one key of a server that exists. To add a server, run: postern mcp add',
  );
}

/** A fault in a server's entry does not keep the config from loading, so the edit itself would let it through. */
function serverProblem(draft: ConfigDraft, [section, name = '']: Path): string | undefined {
  const entry = section === 'mcp_servers' ? draft.get([section, name]) : undefined;
  return isJsonObject(entry) ? readEntry(String(name), { command: 'shared', ...entry }).server.problem : undefined;
}

/** Only lists, sections, booleans and plain numbers are read as YAML, so that `a: b` and `#1` stay text. */
function typedValue(text: string): Json {
  if (!/^(?:[[{].*|true|false|-?(?:0|[1-9]\d{0,14})(?:\.\d*[1-9])?)$/s.test(text)) return text;
  return toJson(parseYaml(`value: ${text}`, 'the value').root.get('value') ?? null);
}
