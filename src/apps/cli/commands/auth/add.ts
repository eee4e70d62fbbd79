import { editAuthFile } from '../../../../credentials/auth-file.js';
import { addKey, restoreVariables } from '../../../../credentials/pool.js';
import { PosternError } from '../../../../lib/errors.js';
import { oneLine, printable } from '../../../../lib/text.js';
import type { Invocation } from '../../command.js';
import { readStdin } from '../../stdin.js';
import { findProvider, openProviders } from './providers.js';

const MAX_KEY_BYTES = 16_384;

export type AddFlags = { apiKey?: string; label?: string; priority?: number; fromEnv?: boolean };

export async function addCommand(invocation: Invocation, name: string, flags: AddFlags): Promise<void> {
  invocation.requireOwner('add a key');
  const { home, providers } = await openProviders(invocation);
  const provider = findProvider(providers, name).name;
  if (flags.fromEnv) {
    const variables = await editAuthFile(home, (file) => restoreVariables(file, provider));
    const outcome = variables.length > 0 ? `uses ${variables.join(' and ')} again` : 'had no variable removed';
    return invocation.print(`${provider} ${outcome}.`);
  }
  const value = checkKey(flags.apiKey ?? (await askKey(invocation, provider)));
  const label = oneLine(printable(flags.label ?? ''), 60) || undefined;
  const key = await editAuthFile(home, (file) => {
    file.activeProvider ??= provider;
    return addKey(file, provider, value, { label, priority: flags.priority });
  });
  invocation.print(`Added the ${provider} key "${key.label}".`);
}

async function askKey({ signal }: Invocation, provider: string): Promise<string> {
  if (!process.stdin.isTTY) return readStdin(1, signal);
  const { askValue } = await import('../../ask/menus.js');
  return askValue(`Key for ${provider}`, { secret: true, required: true }, signal);
}

function checkKey(text: string): string {
  const key = text.trim().replace(/^(["'])(.*)\1$/, '$2');
  if (key === '') throw new PosternError('usage', 'No key was given. Pipe it in, or pass --api-key.');
  if (key.length <= MAX_KEY_BYTES && /^[\x21-\x7e]+$/.test(key)) return key;
  throw new PosternError('usage', 'That is not a key: a key is one word of at most 16 KiB of ASCII. Copy it again.');
}
