import type { Environment } from '../../lib/runtime.js';
import type { Report } from '../keys/key.js';
import { words } from '../keys/kinds.js';
import { type Parsed, settingsFrom } from '../parse.js';
import type { ServerSettings, SharedFilter } from '../settings.js';
import type { Value } from '../yaml.js';
import { valueAt } from '../yaml.js';
import type { Layer } from './chain.js';
import { describeOverruled, mergeLayers } from './merge.js';
import { plain, whereIs } from './placed.js';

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
