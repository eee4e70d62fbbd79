import { mergeLayers } from '../../../../config/layers/merge.js';
import { isBlank, keyAt, type Placed, place, placedAt, plain, whereIs } from '../../../../config/layers/placed.js';
import type { Config } from '../../../../config/load.js';
import { terminalFromVariables, terminalVariable } from '../../../../config/terminal-variables.js';
import { fromJson, type Literal, type Path, toJson, valueAt } from '../../../../config/yaml.js';
import type { Json, JsonObject } from '../../../../lib/json.js';
import { maskSettings } from './mask.js';

/** One value, or one item of a list. `from` is `FILE:LINE`, the name of a variable, or `default`. */
export interface ShownValue {
  readonly path: Path;
  readonly value: Json;
  readonly from: string;
}

/** What `config show --json` prints. */
export interface ConfigReport {
  /** The lowest first. */
  readonly files: readonly string[];
  readonly config: JsonObject;
  readonly values: readonly ShownValue[];
  /** Each shared file's `include` and `exclude` for a server, which a tool must pass beside the machine's own. */
  readonly sharedFilters: readonly ShownValue[];
  readonly warnings: readonly string[];
}

export function reportOnConfig(config: Config, { defaults = false } = {}): ConfigReport {
  const { shared, own, settings, env, warnings } = config;
  const { top } = mergeLayers(shared, own);
  const written = toJson(plain(top), asTyped) as JsonObject;
  const masked = fromJson(maskSettings(written, config));
  const values = leavesOf(top, []).map(({ path, from }) => ({
    path,
    value: toJson(valueAt(masked, path) ?? null),
    from,
  }));

  const terminal = terminalFromVariables(env, (key) => placedAt(top, ['terminal', key]));
  const fromVariables = Object.entries(maskSettings({ terminal }, config).terminal as JsonObject).map(
    ([key, value = null]) => ({ path: ['terminal', key], value, from: terminalVariable(key) }),
  );
  values.push(...fromVariables);
  if (defaults)
    values.push(
      ...defaultsBelow([], top).filter(({ path }) => !fromVariables.some((set) => `${set.path}` === `${path}`)),
    );

  const sharedFilters = shared.flatMap((layer) =>
    settings.servers.flatMap(({ name }) =>
      ['include', 'exclude'].flatMap((key) => {
        const path = ['mcp_servers', name, 'tools', key];
        const filter = placedAt(place(layer), path);
        return filter ? [{ path, value: toJson(plain(filter), asTyped), from: whereIs(filter) }] : [];
      }),
    ),
  );
  const files = [...shared, ...(config.exists ? [own] : [])].map(({ file }) => file);
  return { files, config: nest(values), values, sharedFilters, warnings };
}

/** Only what is at or below a key. */
export function narrowReport(report: ConfigReport, key: Path): ConfigReport {
  const isBelow = ({ path }: ShownValue): boolean => key.every((step, index) => String(path[index]) === step);
  const values = report.values.filter(isBelow);
  return { ...report, config: nest(values), values, sharedFilters: report.sharedFilters.filter(isBelow) };
}

/** `007` and `1.10` reach a server as they are written. */
function asTyped({ text, value }: Literal): Json {
  return typeof value === 'boolean' || String(value) === text ? value : text;
}

function leavesOf(placed: Placed, path: Path): { path: Path; from: string }[] {
  const { value } = placed;
  const parts = value instanceof Map || Array.isArray(value) ? [...value.entries()] : [];
  if (parts.length > 0) return parts.flatMap(([step, part]) => leavesOf(part, [...path, step]));
  const isAbsent = path.length === 0 || (isBlank(placed) && typeof path.at(-1) === 'string' && keyAt(path));
  return isAbsent ? [] : [{ path, from: whereIs(placed) }];
}

function defaultsBelow(path: Path, top: Placed): ShownValue[] {
  const [key, written] = [keyAt(path), placedAt(top, path)];
  const keys = key?.kind.keys;
  const preset = key?.default;
  if (!keys || Array.isArray(preset))
    return written || preset === undefined ? [] : [{ path, value: preset, from: 'default' }];
  const entries = written?.value instanceof Map ? written.value : undefined;
  if (!entries && (written || preset === undefined)) return [];
  const names = keys.NAME ? [...(entries?.keys() ?? [])] : Object.keys(keys);
  return names.flatMap((name) => defaultsBelow([...path, name], top));
}

function nest(values: readonly ShownValue[]): JsonObject {
  const top: JsonObject = Object.create(null);
  for (const { path, value } of values) {
    let parent = top;
    for (const [index, step] of path.slice(0, -1).entries()) {
      parent[step] ??= typeof path[index + 1] === 'number' ? [] : Object.create(null);
      parent = parent[step] as JsonObject;
    }
    parent[path.at(-1) ?? ''] = structuredClone(value);
  }
  return top;
}
