import { editAuthFile, readAuthFile } from '../../../../credentials/auth-file.js';
import { endRests, keysOf, type PooledKey, removeKey } from '../../../../credentials/pool.js';
import { PosternError } from '../../../../lib/errors.js';
import { counted } from '../../../../lib/text.js';
import type { Invocation } from '../../command.js';
import { findProvider, openProviders } from './providers.js';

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
