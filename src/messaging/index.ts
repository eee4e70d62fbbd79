// Sending to chat platforms. Nothing behind this file is loaded until something is sent.
import { once } from '../lib/once.js';
import type { Connect, Fetch } from '../lib/runtime.js';
import type { Sender } from '../types/sending.js';
import type { Engine, EngineOptions } from './engine.js';

export interface Messaging {
  readonly sender: Sender;
  /** What is behind `sender`, for the gateway. */
  engine(): Promise<Engine>;
  close(): Promise<void>;
}

export function createMessaging(
  options: EngineOptions,
  { fetch, connect }: { fetch: Fetch; connect: Connect },
): Messaging {
  let opened: Engine | undefined;
  const engine = once(async () => {
    const [{ Engine }, { openPlatforms }] = await Promise.all([import('./engine.js'), import('./platforms/index.js')]);
    const { config, clock, log } = options;
    opened = new Engine(options, openPlatforms(config.env, { fetch, connect, clock, log }));
    return opened;
  });
  const sender: Sender = {
    resolve: async (target) => (await engine()).resolve(target),
    send: async (request, signal) => (await engine()).send(request, signal),
    homes: async () => (await engine()).homes(),
  };
  return { sender, engine, close: async () => opened?.close() };
}
