import { expand } from '../config/expand.js';
import { openKeyPool, savedProviders } from '../credentials/keys.js';
import { type OpenModel, openModel } from '../model/index.js';
import type { Foundation, Host } from './types.js';

export interface Models {
  readonly open: Host['model'];
  /** After a reload. Models already handed out go on working. */
  forget(): void;
  close(): Promise<void>;
}

/** Each model is opened once, since the embedded one holds gigabytes. */
export function keepModels(base: Foundation): Models {
  const { home, executor, clock, redactor } = base;
  const current = new Map<string, Promise<OpenModel>>();
  const all = new Set<Promise<OpenModel>>();
  const closing = new AbortController();
  return {
    open(choice = {}, { setup, signal } = {}) {
      const key = JSON.stringify([choice.provider, choice.name]);
      const known = current.get(key);
      if (known) return known;
      const opening = openModel({
        choice,
        home,
        executor,
        clock,
        redactor,
        setup,
        settings: base.config.settings,
        env: base.config.env,
        fetch: base.net.fetch,
        expand: (text) => expand(text, base.expandScope()),
        runCommand: async (argv) => (await base.expandScope().runCommand?.(argv)) ?? '',
        keys: (provider, envKeys) => openKeyPool({ home, provider, envKeys, clock, redactor }),
        savedProviders: () => savedProviders(home),
        signal: signal ? AbortSignal.any([signal, closing.signal]) : closing.signal,
      });
      current.set(key, opening);
      all.add(opening);
      opening.catch(() => current.delete(key) && all.delete(opening));
      return opening;
    },
    forget: () => current.clear(),
    async close() {
      closing.abort();
      await Promise.allSettled([...all].map(async (opening) => (await opening).close?.()));
    },
  };
}
