// `postern auth add`: stores a provider's key.
import { loadConfig } from '../../../../config/load.js';
import type { Settings } from '../../../../config/settings.js';
import { addKey, type EnvKey, editAuthFile, readAuthFile, restoreVariables } from '../../../../credentials/keys.js';
import { PosternError } from '../../../../lib/errors.js';
import { findHome, type Home } from '../../../../lib/home.js';
import { nearest, oneLine, printable } from '../../../../lib/text.js';
import { knownProvider, PROVIDERS } from '../../../../model/providers.js';
import type { Invocation } from '../../command.js';
import { readStdin } from '../../stdin.js';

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

export interface Provider {
  readonly name: string;
  /** Those of its variables that are set. */
  readonly envKeys: readonly EnvKey[];
}

/** Every provider that can hold keys: the known ones, the configured ones, and any that `auth.json` names. */
export async function openProviders(invocation: Invocation): Promise<{ home: Home; providers: Provider[] }> {
  const home = findHome(invocation.env, invocation.configFile);
  const { settings, env } = await loadConfig(home, invocation.env, { required: invocation.configFile !== undefined });
  const saved = (await readAuthFile(home)).pools.keys();
  const names = new Set([...PROVIDERS.map(({ id }) => id), 'custom', ...Object.keys(settings.providers), ...saved]);
  const providers = [...names].map((name) => {
    const keys = variablesOf(name, settings).map((variable) => ({
      name: variable,
      value: env[variable]?.trim() ?? '',
    }));
    return { name, envKeys: keys.filter(({ value }) => value !== '') };
  });
  return { home, providers };
}

export function findProvider(providers: readonly Provider[], wanted: string): Provider {
  const named = (other: string | undefined): Provider | undefined =>
    providers.find(({ name }) => name.toLowerCase() === other?.toLowerCase());
  const provider = named(wanted) ?? named(wanted.replace(/^custom:/, '')) ?? named(knownProvider(wanted)?.id);
  if (provider) return provider;
  const names = providers.map(({ name }) => name);
  const guess = nearest(wanted, names);
  const next = guess ? `Did you mean ${guess}?` : 'Name any other under `providers` in config.yaml first.';
  // The name is not repeated, since a key given in its place would be.
  throw new PosternError('usage', `There is no such provider. The providers are ${names.join(', ')}. ${next}`);
}

function variablesOf(provider: string, { model, providers }: Settings): readonly string[] {
  const written = model.provider === 'auto' && model.baseUrl ? 'custom' : model.provider;
  const isModels = provider === (knownProvider(written)?.id ?? written);
  const variable = (isModels ? model.keyEnv : undefined) ?? providers[provider]?.keyEnv;
  return variable ? [variable] : (knownProvider(provider)?.keyVariables ?? []);
}
