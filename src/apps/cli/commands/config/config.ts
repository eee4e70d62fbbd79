// `postern config`: shows, sets and unsets a key.
import { Document, isCollection, isNode } from 'yaml';
import { type ConfigDraft, editConfig, sharedRefusal } from '../../../../config/edit.js';
import { keyAt } from '../../../../config/layers/located.js';
import { type Config, loadConfig } from '../../../../config/load.js';
import { replaceSecrets } from '../../../../config/secrets.js';
import { fromJson, type Path, parseYaml, toJson, valueAt } from '../../../../config/yaml.js';
import { PosternError } from '../../../../lib/errors.js';
import { findHome, type Home } from '../../../../lib/home.js';
import { isJsonObject, type Json, type JsonObject } from '../../../../lib/json.js';
import { counted, nearest, visible } from '../../../../lib/text.js';
import { readEntry } from '../../../../servers/entry.js';
import type { Invocation } from '../../command.js';
import { type ConfigReport, narrowReport, reportOnConfig } from './report.js';

function homeOf({ env, configFile }: Invocation): Home {
  return findHome(env, configFile);
}

/** Opens no store, so that these commands work while the database is away. */
function load(invocation: Invocation): Promise<Config> {
  return loadConfig(homeOf(invocation), invocation.env, { required: invocation.configFile !== undefined });
}

export async function show(
  invocation: Invocation,
  key: string | undefined,
  flags: { defaults?: boolean; json?: boolean },
): Promise<void> {
  const part = key === undefined ? [] : keyPath(key);
  const report = narrowReport(reportOnConfig(await load(invocation), flags), part);
  if (report.values.length === 0) requireKnownKey(part);
  if (flags.json) return invocation.printJson(report);
  for (const text of report.warnings) invocation.tell(`warning: ${text}`);
  if (report.values.length + report.sharedFilters.length > 0) invocation.print(visible(annotated(report)));
  else invocation.tell(`Nothing is set${key ? ` under ${key}` : ''}. To see the defaults, add --defaults.`);
}

function annotated({ config, values, sharedFilters }: ConfigReport): string {
  const document = new Document(config, { aliasDuplicateObjects: false });
  for (const { path, from } of values) {
    const node = document.getIn(path, true);
    if (isCollection(node)) node.flow = true;
    if (isNode(node)) node.comment = ` ${from}`;
  }
  const filters = sharedFilters.map(
    ({ path, value, from }) => `#   ${path.join('.')}: ${JSON.stringify(value)} # ${from}`,
  );
  const yaml = document.toString({ lineWidth: 0, blockQuote: false }).trimEnd();
  return [yaml, ...(filters.length > 0 ? ['', '# A tool must also pass these shared filters:', ...filters] : [])].join(
    '\n',
  );
}

/** Exits with 1 for a setting that has neither a value nor a default. */
export async function get(invocation: Invocation, key: string, flags: { json?: boolean }): Promise<number> {
  const part = keyPath(key);
  const found = valueAt(fromJson(reportOnConfig(await load(invocation), { defaults: true }).config), part);
  if (found === undefined) {
    requireKnownKey(part);
    invocation.tell(`${key} is not set.`);
    return 1;
  }
  if (typeof found === 'string' && !flags.json) invocation.print(found);
  else invocation.printJson(toJson(found));
  return 0;
}

export async function set(invocation: Invocation, key: string, value: string): Promise<void> {
  invocation.requireOwner('change its settings');
  const home = homeOf(invocation);
  await setSetting(home, keyPath(key), value);
  invocation.print(`Set ${key} in ${home.configFile}.`);
}

export async function unset(invocation: Invocation, key: string): Promise<void> {
  invocation.requireOwner('change its settings');
  const home = homeOf(invocation);
  const had = await unsetSetting(home, keyPath(key));
  invocation.print(had ? `Removed ${key} from ${home.configFile}.` : `${key} was not set.`);
}

export async function check(invocation: Invocation, flags: { strict?: boolean }): Promise<number> {
  const config = await load(invocation);
  const { files, warnings } = reportOnConfig(config);
  const errors = config.settings.servers.flatMap(({ enabled, problem }) => (enabled && problem) || []);
  for (const text of errors) invocation.tell(`error: ${text}`);
  for (const text of warnings) invocation.tell(`warning: ${text}`);
  const read = files.join(', ') || 'no config file';
  invocation.print(`${counted(errors.length, 'error')}, ${counted(warnings.length, 'warning')} in ${read}.`);
  return errors.length > 0 || (flags.strict && warnings.length > 0) ? 1 : 0;
}

export async function path(invocation: Invocation): Promise<void> {
  invocation.print(homeOf(invocation).configFile);
}

/** `a.b.c`, with quotes around a name that holds a dot. */
function keyPath(key: string): string[] {
  if (!/^(?:"[^"]+"|[^."]+)(?:\.(?:"[^"]+"|[^."]+))*$/.test(key))
    throw new PosternError(
      'usage',
      'A key is names joined by dots, such as approvals.mode or mcp_servers."my.server".trust.',
    );
  return [...key.matchAll(/"([^"]+)"|[^.]+/g)].map(([name, quoted]) => quoted ?? name);
}

/** Below a key without keys of its own, such as `env`, any name goes. */
function requireKnownKey(path: Path): void {
  const at = path.findIndex((_, index) => !keyAt(path.slice(0, index + 1)));
  const parent = at < 0 ? undefined : keyAt(path.slice(0, at))?.kind;
  if (!parent || (!parent.keys && [parent.schema.type].flat().includes('object'))) return;
  const meant = nearest(String(path[at]), Object.keys(parent.keys ?? {}));
  const next = meant
    ? `Did you mean ${[...path.slice(0, at), meant].join('.')}?`
    : 'See: postern config show --defaults';
  throw new PosternError('usage', `${path.slice(0, at + 1).join('.')} is not a setting. ${next}`);
}

async function setSetting(home: Home, path: Path, text: string): Promise<void> {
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
async function unsetSetting(home: Home, path: Path): Promise<boolean> {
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
