// The chat platforms, each behind the `Platform` interface.
import { once } from '../../lib/once.js';
import type { Environment } from '../../lib/runtime.js';
import { PLATFORM_NAMES, type Platform, type PlatformName, type Platforms } from '../../types/platform.js';
import type { PlatformOptions } from './requests.js';

export type { PlatformOptions };

/** Cheap: a platform's library is loaded when it is first opened. */
export function openPlatforms(env: Environment, options: PlatformOptions): Platforms {
  const openers: Record<PlatformName, () => Promise<Platform>> = {
    telegram: once(async () => (await import('./telegram/index.js')).openTelegram(env, options)),
    discord: once(async () => (await import('./discord/index.js')).openDiscord(env, options)),
    slack: once(async () => (await import('./slack/index.js')).openSlack(env, options)),
  };
  return {
    configured: PLATFORM_NAMES.filter((name) => env[`${name.toUpperCase()}_BOT_TOKEN`]?.trim()),
    open: (name) => openers[name](),
  };
}
