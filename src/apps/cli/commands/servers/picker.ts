import { type CatalogEntry, loadCatalog, reportOnEntry } from '../../../../catalog/entries.js';
import type { Host } from '../../../../host.js';
import { errorCode, errorMessage } from '../../../../lib/errors.js';
import { oneLine } from '../../../../lib/text.js';
import { findServer } from '../../../../servers/saved.js';
import { askOne, findOne, type Item } from '../../ask/menus.js';
import type { Invocation } from '../../command.js';
import { table } from '../../format.js';
import { catalog, entryRow } from './catalog.js';
import { configure, remove, setEnabled } from './change.js';
import { installEntry } from './install.js';

/** Without a terminal, it lists the catalog. */
export async function picker(invocation: Invocation): Promise<void> {
  if (!invocation.interactive) return catalog(invocation, {});
  invocation.requireOwner('change its servers');
  const { signal, tell } = invocation;
  const host = await invocation.openHost();
  const { entries, warnings } = await loadCatalog(host);
  for (const text of warnings) tell(`warning: ${text}`);

  while (!signal.aborted) {
    let name: string | undefined;
    try {
      name = await findOne('MCP servers (Esc leaves)', itemsOf(host, entries), signal);
    } catch (error) {
      if (errorCode(error) === 'cancelled') return;
      throw error;
    }
    if (name === undefined) continue;
    const entry = entries.find((other) => other.name === name);
    await act(invocation, host, name, entry).catch((error: unknown) => {
      signal.throwIfAborted();
      tell(host.redactor.redact(errorMessage(error)));
    });
  }
}

/** The owner's servers first, those from outside the catalog among them. */
function itemsOf(host: Host, entries: readonly CatalogEntry[]): Item[] {
  const rowOf = (entry: CatalogEntry): string[] => entryRow(reportOnEntry(host, entry));
  const own = host.config.settings.servers.map(({ name, enabled, installedFrom }) => {
    const entry = entries.find((other) => other.name === name);
    const about = oneLine(installedFrom ? `From ${installedFrom}` : 'Your own entry', 100);
    return {
      name,
      row: entry ? rowOf(entry) : [oneLine(name, 64), enabled ? 'enabled' : 'installed (disabled)', about],
    };
  });
  const others = entries.filter(({ name }) => !findServer(host, name));
  const all = [...own, ...others.map((entry) => ({ name: entry.name, row: rowOf(entry) }))];
  const labels = table(all.map(({ row }) => row)).split('\n');
  return all.map(({ name }, at) => ({ value: name, label: labels[at] ?? name }));
}

async function act(invocation: Invocation, host: Host, name: string, entry: CatalogEntry | undefined): Promise<void> {
  const server = findServer(host, name);
  const install = entry && ((): Promise<void> => installEntry(invocation, host, entry, { connect: true }));
  if (!server) return install?.();
  const actions: Record<string, (() => Promise<void>) | undefined> = {
    // First, so that one Enter too many switches nothing on.
    Back: undefined,
    [server.enabled ? 'Disable' : 'Enable']: () => setEnabled(invocation, name, !server.enabled, host),
    'Choose tools': () => configure(invocation, name, host),
    ...(install && { Reinstall: install }),
    Uninstall: () => remove(invocation, name, {}, host),
  };
  const items = Object.keys(actions).map((label) => ({ value: label, label }));
  await actions[await askOne(`What to do with ${name}?`, items, invocation.signal)]?.();
}
