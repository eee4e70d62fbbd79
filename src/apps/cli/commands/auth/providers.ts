import { loadConfig } from '../../../../config/load.js';
import type { Settings } from '../../../../config/settings.js';
import { readAuthFile } from '../../../../credentials/auth-file.js';
import type { EnvKey } from '../../../../credentials/pool.js';
import { PosternError } from '../../../../lib/errors.js';
import { findHome, type Home } from '../../../../lib/home.js';
import { nearest } from '../../../../lib/text.js';
import { knownProvider, PROVIDERS } from '../../../../model/providers.js';
import type { Invocation } from '../../command.js';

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
