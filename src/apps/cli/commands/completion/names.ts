import { loadCatalog } from '../../../../catalog/entries.js';
import type { Invocation } from '../../command.js';
import type { NameKind } from './outline.js';

/** A name that a shell would have to quote is left out. */
export async function printNames(invocation: Invocation, kind: NameKind): Promise<void> {
  const host = await invocation.openHost({ notify: () => {} });
  const named = kind === 'entries' ? (await loadCatalog(host)).entries : host.config.settings.servers;
  const builtIn = kind === 'toolsets' ? host.builtinTools().flatMap(({ toolset, name }) => [toolset, name]) : [];
  for (const name of new Set([...named.map(({ name }) => name), ...builtIn])) {
    if (/^[\w.-]+$/.test(name)) invocation.print(name);
  }
}
