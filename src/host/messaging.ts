import { once } from '../lib/once.js';
import type { Engine } from '../messaging/engine.js';
import { createSendTool } from '../messaging/tool.js';
import { PLATFORM_NAMES } from '../types/platform.js';
import type { Sender } from '../types/sending.js';
import type { ToolSource } from '../types/tools.js';
import type { Foundation } from './types.js';

export interface Messaging {
  engine(): Promise<Engine>;
  readonly sender: Sender;
  readonly tool: ToolSource;
  close(): Promise<void>;
}

/** Nothing but the tool's definition is loaded until something is sent. */
export function wireMessaging(base: Foundation): Messaging {
  let opened: Engine | undefined;
  const engine = once(async () => {
    const [{ Engine }, { openPlatforms }] = await Promise.all([
      import('../messaging/engine.js'),
      import('../messaging/platforms/index.js'),
    ]);
    opened = new Engine(
      base,
      openPlatforms(base.config.env, {
        fetch: base.net.fetch,
        connect: base.net.connect,
        clock: base.clock,
        log: base.log,
      }),
    );
    return opened;
  });
  const sender: Sender = {
    resolve: async (target) => (await engine()).resolve(target),
    send: async (request, signal) => (await engine()).send(request, signal),
    homes: async () => (await engine()).homes(),
  };
  const tool = createSendTool(
    {
      sender,
      directory: base.store.directory,
      userHome: base.home.userHome,
      cwd: () => base.config.settings.terminal.cwd,
      mayReadFiles() {
        const { terminal, tools } = base.config.settings;
        return terminal.backend === 'local' && !tools.disabled.some((name) => name === 'file' || name === 'read_file');
      },
    },
    () => PLATFORM_NAMES.some((name) => base.config.env[`${name.toUpperCase()}_BOT_TOKEN`]?.trim()),
  );
  return { engine, sender, tool, close: async () => opened?.close() };
}
