import { type Catalog, type EntryReport, loadCatalog, reportOnEntry } from '../../../../catalog/entries.js';
import { searchEntries } from '../../../../catalog/search.js';
import type { Host } from '../../../../host.js';
import { oneLine, visible } from '../../../../lib/text.js';
import type { Invocation } from '../../command.js';
import { table } from '../../format.js';

type Flags = { json?: boolean };

export async function catalog(invocation: Invocation, flags: Flags): Promise<void> {
  const host = await invocation.openHost();
  show(invocation, host, await loadCatalog(host), flags);
}

/** Exits with 1 only where nothing was found and the registry could not be asked. */
export async function search(invocation: Invocation, words: readonly string[], flags: Flags): Promise<number> {
  const host = await invocation.openHost();
  const found = await searchEntries(host, words.join(' '), invocation.signal);
  show(invocation, host, found, flags);
  if (!flags.json && found.entries.some(({ origin }) => origin === 'registry')) {
    invocation.tell('Anybody can publish to the registry. Its entries install with trust: untrusted.');
  }
  return found.entries.length > 0 || found.complete ? 0 : 1;
}

export function entryRow({ name, status, reviewed, description, warning }: EntryReport): string[] {
  const state = status === 'disabled' ? 'installed (disabled)' : status;
  const about = description || warning || '';
  return [visible(oneLine(name, 400)), reviewed ? state : `${state}, unreviewed`, visible(oneLine(about, 100))];
}

function show({ print, printJson, tell }: Invocation, host: Host, found: Catalog, flags: Flags): void {
  const reports = found.entries.map((entry) => reportOnEntry(host, entry));
  if (flags.json) printJson(reports);
  else if (reports.length === 0) tell('Nothing was found.');
  else {
    print(table([['NAME', 'STATUS', 'DESCRIPTION'], ...reports.map(entryRow)]));
    tell('To install one: postern mcp install NAME');
  }
  const problems = reports.flatMap(({ reviewed, warning }) => (reviewed && warning) || []);
  for (const text of [...found.warnings, ...problems]) tell(`warning: ${host.redactor.redact(text)}`);
}
