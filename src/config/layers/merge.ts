// Merges a machine's config with the shared files that it extends.
import { realpathSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { canonicalJson } from '../../lib/json.js';
import type { Environment } from '../../lib/runtime.js';
import type { Report } from '../keys/key.js';
import { words } from '../keys/key.js';
import { type Parsed, settingsFrom } from '../parse.js';
import type { ServerSettings, SharedFilter } from '../settings.js';
import { fromJson, isSame, type Path, toJson, type Value, valueAt } from '../yaml.js';
import type { Layer } from './chain.js';
import { isBlank, itemsOf, keyAt, type Located, locate, locatedAt, plain, whereIs } from './located.js';
import { isJoined, type Protection, patternOf, protectionAt } from './protections.js';

/** Paths that a shared file means from its own folder. */
const FROM_ITS_FOLDER = ['security.website_blocklist.shared_files', 'catalog.folders'];
/** Each file's filter is applied by itself, since in one merged filter an `include` would beat another's `exclude`. */
const FILTERS = ['mcp_servers.*.tools.include', 'mcp_servers.*.tools.exclude'];

/** A value that has no effect, because it would loosen a shared protection. */
export interface Overruled {
  readonly path: Path;
  readonly own: Located;
  readonly by: Located;
}

export interface Merged {
  readonly top: Located;
  readonly overruled: readonly Overruled[];
}

/** What a machine's file gives when it is laid over the shared ones. Throws as `parseSettings` does. */
export function layeredSettings(shared: readonly Layer[], own: Layer, env?: Environment): Parsed {
  if (shared.length === 0) return settingsFrom(own, env);
  const { top, overruled } = mergeLayers(shared, own);
  const root = plain(top) as Map<string, Value>;
  const { settings, warnings } = settingsFrom({ root, where: (path) => whereIs(top, path) }, env);
  return {
    settings: { ...settings, servers: settings.servers.map((server) => withSharedFilters(server, shared)) },
    warnings: [...overruled.map(describeOverruled), ...warnings],
  };
}

function withSharedFilters(server: ServerSettings, layers: readonly Layer[]): ServerSettings {
  const entry = ['mcp_servers', server.name];
  const problems = server.problem ? [server.problem] : [];
  const shared = layers
    .filter(({ root }) => valueAt(root, entry) !== undefined)
    .map(({ file, root, where }): SharedFilter => {
      const describe: Report['describe'] = (path, text) => `${where(path)}: ${path.join('.')} ${text}.`;
      const report: Report = {
        describe,
        warn: () => {},
        fail: (path, text) => problems.push(describe(path, text)),
      };
      const [include, exclude = []] = ['include', 'exclude'].map((key) => {
        const path = [...entry, 'tools', key];
        const value = valueAt(root, path) ?? '';
        return value === '' ? undefined : words.read(value, path, report);
      });
      return { file, include, exclude };
    });
  return shared.length === 0 ? server : { ...server, problem: problems[0], tools: { ...server.tools, shared } };
}

/** Lays each file over those before it. The last is the machine's own. */
export function mergeLayers(shared: readonly Layer[], own: Layer): Merged {
  const overruled: Overruled[] = [];
  const top = [...shared.map((layer) => asShared(locate(layer), [])), locate(own)].reduce((below, above) => {
    return mergeValue(below, above, [], { below, overruled }) ?? above;
  });
  return { top, overruled };
}

function describeOverruled({ path, own, by }: Overruled): string {
  return `${whereIs(own)}: ${path.join('.')} is ignored, because it would loosen ${by.path.join('.')} of ${whereIs(by)}.`;
}

function asShared(located: Located, path: Path): Located {
  if (FROM_ITS_FOLDER.includes(patternOf(path))) {
    const anchor = (item: Located): Located =>
      typeof item.value === 'string' && !/^[~$]/.test(item.value)
        ? { ...item, value: resolve(dirname(realpathSync(item.layer.file)), item.value) }
        : item;
    return { ...located, value: itemsOf(located).map(anchor) };
  }
  if (!(located.value instanceof Map)) return located;
  const parts = [...located.value].filter(([name]) => !FILTERS.includes(patternOf([...path, name])));
  return { ...located, value: new Map(parts.map(([name, part]) => [name, asShared(part, [...path, name])])) };
}

type MergeState = { readonly below: Located; readonly overruled: Overruled[] };

/** A value that cannot be read is kept whichever file has it, so that the reader reports it and nothing hides it. */
function mergeValue(shared: Located | undefined, own: Located, path: Path, state: MergeState): Located | undefined {
  if (isBlank(own)) return shared ?? own;
  if (isJoined(path)) {
    const inherited = itemsOf(shared);
    const known = new Set(inherited.map(spelling));
    return { ...own, value: [...inherited, ...itemsOf(own).filter((item) => !known.has(spelling(item)))] };
  }
  const protection = protectionAt(path);
  if (protection) return protect(protection, shared, own, path, state);
  if (!(own.value instanceof Map)) {
    const isEmptySection = shared?.value instanceof Map && Array.isArray(own.value) && own.value.length === 0;
    return isEmptySection ? shared : own;
  }
  if (shared && !(shared.value instanceof Map) && readAs(path, plain(shared)) === undefined) return shared;

  const parts = new Map(shared?.value instanceof Map ? shared.value : []);
  if (shared) for (const name of displaced(shared, own, path)) parts.delete(name);
  for (const [name, part] of own.value) {
    const inherited = parts.get(name);
    const merged = mergeValue(isBlank(inherited) ? undefined : inherited, part, [...path, name], state);
    if (merged) parts.set(name, merged);
  }
  return { ...own, value: parts };
}

function spelling(item: Located): string {
  return canonicalJson(toJson(plain(item)));
}

/** The shared keys that say the same thing another way, and would win over the machine's or go astray with it. */
function displaced(shared: Located, own: Located, path: Path): string[] {
  const sets = (name: string): boolean => locatedAt(own, [name]) !== undefined;
  const pattern = patternOf(path);
  if (pattern === 'model' && shared.value instanceof Map) {
    const [theirs, ours] = [shared, own].map((model) => locatedAt(model, ['provider']));
    // One provider's key and address must not be used for another.
    return ours && !isSame(plain(ours), theirs ? plain(theirs) : 'auto') ? [...shared.value.keys()] : [];
  }
  if (pattern !== 'mcp_servers.*') return [];
  return [
    ...(sets('enabled') || sets('disabled') ? ['enabled', 'disabled'] : []),
    ...(sets('command') && !sets('url') ? ['url'] : []),
    ...(sets('url') && !sets('command') ? ['command'] : []),
  ];
}

function protect(
  protection: Protection,
  shared: Located | undefined,
  own: Located,
  path: Path,
  { below, overruled }: MergeState,
): Located | undefined {
  const by = shared ?? undoneBy(protection, path, below);
  const wanted = readAs(path, plain(own));
  if (!by || wanted === undefined) return own;
  const current = readAs(path, shared ? plain(shared) : fromJson(keyAt(path)?.default));
  if (current === undefined) return shared;
  if (protection.permits(current, wanted)) return own;
  overruled.push({ path, own, by });
  return shared;
}

function undoneBy({ undoes = [] }: Protection, at: Path, below: Located): Located | undefined {
  const servers = locatedAt(below, ['mcp_servers'])?.value;
  const names = at[0] === 'mcp_servers' ? at.slice(1, 2) : [...(servers instanceof Map ? servers.keys() : [])];
  for (const { path: pattern, unless } of undoes) {
    for (const name of pattern.includes('*') ? names : ['']) {
      const path = pattern.split('.').map((step) => (step === '*' ? name : step));
      const found = locatedAt(below, path);
      if (found && canonicalJson(readAs(path, plain(found))) !== canonicalJson(unless)) return found;
    }
  }
  return undefined;
}

/** Undefined for a value that the setting does not take. */
function readAs(path: Path, value: Value): unknown {
  const faults: Path[] = [];
  const report: Report = { fail: (at) => faults.push(at), warn: () => {}, describe: () => 'unreadable' };
  const result = keyAt(path)?.kind.read(value, path, report);
  return faults.length > 0 ? undefined : result;
}
