import { Document, isCollection, isNode } from 'yaml';
import { type Config, loadConfig } from '../../../../config/load.js';
import { fromJson, toJson, valueAt } from '../../../../config/yaml.js';
import { findHome, type Home } from '../../../../lib/home.js';
import { counted, visible } from '../../../../lib/text.js';
import type { Invocation } from '../../command.js';
import { keyPath, requireKnownKey, setSetting, unsetSetting } from './change.js';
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
