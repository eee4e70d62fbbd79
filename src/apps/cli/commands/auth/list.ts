import { type AuthFile, readAuthFile } from '../../../../credentials/auth-file.js';
import { keysOf } from '../../../../credentials/pool.js';
import { counted } from '../../../../lib/text.js';
import { commandFor } from '../../../../mcp/oauth/account.js';
import { type LoginReport, loginReports } from '../../../../servers/login.js';
import type { Invocation } from '../../command.js';
import { localTime, table } from '../../format.js';
import { findProvider, openProviders, type Provider } from './providers.js';

/** One row of `auth list --json`. */
interface KeyReport {
  readonly provider: string;
  /** What `auth remove` takes. A suppressed source has none. */
  readonly number: number | null;
  readonly id: string | null;
  readonly label: string;
  readonly source: string;
  readonly status: 'ready' | 'resting' | 'suppressed';
  readonly restsUntil: string | null;
  readonly reason: string | null;
}

type Flags = { json?: boolean };

export async function listKeys(invocation: Invocation, name: string | undefined, flags: Flags): Promise<void> {
  const { keys } = await readKeys(invocation, name);
  if (flags.json) return invocation.printJson(keys);
  if (keys.length === 0) return invocation.tell(`No keys. Add one: postern auth add ${name ?? 'PROVIDER'}`);
  const rows = keys.map((key) => [key.provider, String(key.number ?? '-'), key.label, key.source, describeKey(key)]);
  invocation.print(table([['PROVIDER', '#', 'LABEL', 'SOURCE', 'STATUS'], ...rows]));
}

export async function showStatus(invocation: Invocation, name: string | undefined, flags: Flags): Promise<void> {
  const { keys, activeProvider, names } = await readKeys(invocation, name);
  const providers = names
    .map((provider) => {
      const own = keys.filter((key) => key.provider === provider && key.status !== 'suppressed');
      return { provider, keys: own.length, ready: own.filter((key) => key.status === 'ready').length };
    })
    .filter((row) => name !== undefined || row.keys > 0);
  const servers = name === undefined ? await loginReports(await invocation.openHost()) : [];
  if (flags.json) return invocation.printJson({ activeProvider: activeProvider ?? null, providers, servers });
  if (providers.length + servers.length === 0) return invocation.print('No keys and no logins.');
  const rows = [
    ...providers.map(({ provider, keys: count, ready }) => {
      const state = count === 0 ? 'no key' : `${ready} of ${counted(count, 'key')} ready`;
      return ['provider', provider, provider === activeProvider ? `${state}, active` : state];
    }),
    ...servers.map((report) => ['server', report.server, describeLogin(report)]),
  ];
  invocation.print(table(rows));
}

async function readKeys(
  invocation: Invocation,
  name: string | undefined,
): Promise<{ keys: KeyReport[]; activeProvider?: string; names: string[] }> {
  const { home, providers } = await openProviders(invocation);
  const chosen = name === undefined ? providers : [findProvider(providers, name)];
  const file = await readAuthFile(home);
  const keys = chosen.flatMap((provider) => reportKeys(file, provider, Date.now()));
  return { keys, activeProvider: file.activeProvider, names: chosen.map((provider) => provider.name) };
}

function reportKeys(file: AuthFile, { name: provider, envKeys }: Provider, nowMs: number): KeyReport[] {
  const usable = keysOf(file, provider, envKeys).map(({ id, label, source, ...key }, index): KeyReport => {
    const row = { provider, number: index + 1, id, label, source };
    if (key.restsUntilMs <= nowMs) return { ...row, status: 'ready', restsUntil: null, reason: null };
    return {
      ...row,
      status: 'resting',
      restsUntil: new Date(key.restsUntilMs).toJSON(),
      reason: key.restReason ?? null,
    };
  });
  const suppressed = (file.suppressed.get(provider) ?? []).map((source): KeyReport => {
    const label = source.replace(/^env:/, '');
    return { provider, number: null, id: null, label, source, status: 'suppressed', restsUntil: null, reason: null };
  });
  return [...usable, ...suppressed];
}

function describeKey({ status, restsUntil, reason }: KeyReport): string {
  if (!restsUntil) return status;
  return `resting until ${localTime(Date.parse(restsUntil))}${reason ? ` (${reason.replace('_', ' ')})` : ''}`;
}

function describeLogin({ server, reason, renews, expiresAt, scope }: LoginReport): string {
  if (reason) return `needs a login: ${reason}. Run: ${commandFor('login', server)}`;
  return `logged in${!renews && expiresAt ? ` until ${localTime(Date.parse(expiresAt))}` : ''}${scope ? ` (${scope})` : ''}`;
}
