// Lists and removes the stored keys and logins.
import {
  type AuthFile,
  editAuthFile,
  endRests,
  keysOf,
  type PooledKey,
  readAuthFile,
  removeKey,
} from '../../../../credentials/keys.js';
import { PosternError } from '../../../../lib/errors.js';
import { counted } from '../../../../lib/text.js';
import { commandFor } from '../../../../mcp/oauth/account.js';
import { type LoginReport, loginReports } from '../../../../servers/login.js';
import type { Invocation } from '../../command.js';
import { localTime, table } from '../../format.js';
import { findProvider, openProviders, type Provider } from './keys.js';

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

export async function removeCommand(invocation: Invocation, name: string, target: string | undefined): Promise<void> {
  invocation.requireOwner('remove a key');
  const { home, providers } = await openProviders(invocation);
  const { name: provider, envKeys } = findProvider(providers, name);
  const removed = await editAuthFile(home, (file) => {
    const keys = keysOf(file, provider, envKeys);
    const key = pick(keys, provider, target);
    removeKey(file, provider, key);
    if (keys.length === 1 && file.activeProvider === provider) file.activeProvider = undefined;
    return key;
  });
  invocation.print(`Removed the ${provider} key "${removed.label}".`);
  explainSuppressed(invocation, provider, [removed]);
}

export async function logoutCommand(invocation: Invocation, name: string | undefined): Promise<void> {
  invocation.requireOwner('log out of a provider');
  const { home, providers } = await openProviders(invocation);
  const wanted = name ?? (await readAuthFile(home)).activeProvider;
  if (!wanted) throw new PosternError('usage', 'No provider is active. Name one: postern auth logout PROVIDER');
  const { name: provider, envKeys } = findProvider(providers, wanted);
  const removed = await editAuthFile(home, (file) => {
    const keys = keysOf(file, provider, envKeys);
    for (const key of keys) removeKey(file, provider, key);
    if (file.activeProvider === provider) file.activeProvider = undefined;
    return keys;
  });
  invocation.print(`Logged out of ${provider}: ${counted(removed.length, 'key')} removed.`);
  explainSuppressed(invocation, provider, removed);
}

export async function resetCommand(invocation: Invocation, name: string): Promise<void> {
  invocation.requireOwner('change a key');
  const { home, providers } = await openProviders(invocation);
  const provider = findProvider(providers, name).name;
  await editAuthFile(home, (file) => endRests(file, provider));
  invocation.print(`No ${provider} key is resting now.`);
}

function pick(keys: readonly PooledKey[], provider: string, target: string | undefined): PooledKey {
  if (keys.length === 0) throw new PosternError('no_key', `${provider} has no key to remove.`);
  const named = keys.filter(({ id, label, source }) => target === undefined || [id, label, source].includes(target));
  const [key, ...others] = named.length > 0 ? named : keys.filter((_, index) => String(index + 1) === target);
  if (key && others.length === 0) return key;
  // The target is not repeated, since it may be the key itself.
  const why = key ? 'More than one key fits' : `No ${provider} key has that number, id or label`;
  throw new PosternError('usage', `${why}. Give a number from: postern auth list ${provider}`);
}

function explainSuppressed(invocation: Invocation, provider: string, removed: readonly PooledKey[]): void {
  for (const { label } of removed.filter(({ source }) => source.startsWith('env:'))) {
    invocation.tell(`${label} is still set, but ignored until you run: postern auth add ${provider} --from-env`);
  }
}
