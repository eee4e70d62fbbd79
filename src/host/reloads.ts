import { secretsOf } from '../config/secrets.js';
import type { ServerSettings } from '../config/settings.js';
import { PosternError } from '../lib/errors.js';
import { createQueue } from '../lib/queue.js';
import type { McpServers, Reloaded } from '../mcp/types.js';
import { modelStamp, needingRestart } from './follow.js';
import type { Laid } from './foundation.js';
import type { Models } from './models.js';
import type { Host } from './types.js';

/** The ways in which the settings of an open host change. */
export function wireReloads(
  { foundation: base, readConfig, apply }: Laid,
  servers: McpServers,
  models: Models,
): Pick<Host, 'addServers' | 'tryServer' | 'reload'> {
  const inTurn = createQueue();
  const extraServers: ServerSettings[] = [];
  // A change is usually in force before anyone has typed /reload-mcp, which should still name it.
  let unreported: Reloaded | undefined;
  return {
    async addServers(added) {
      extraServers.push(...added);
      apply(base.config, added);
      await servers.reload(base.config.settings.servers);
    },
    async tryServer(server, variables) {
      const { settings, env, secrets } = base.config;
      const others = settings.servers.filter(({ name }) => name !== server.name);
      const pending = {
        settings: { ...settings, servers: [...others, { ...server, enabled: false }] },
        env: { ...env, ...variables },
        secrets: [...secrets, ...secretsOf(variables)],
      };
      apply({ ...base.config, ...pending }, []);
      await servers.reload(base.config.settings.servers);
    },
    reload: ({ automatic } = {}) =>
      inTurn(async () => {
        const [before, next] = [base.config, await readConfig()];
        if (before.exists && !next.exists)
          throw new PosternError('config_missing', `${base.home.configFile} is gone. Restore it, or restart postern.`);
        apply(next, extraServers);
        if (!automatic || modelStamp(before) !== modelStamp(next)) models.forget();
        const waiting = needingRestart(before, next).map((name) => `The new ${name} takes effect after a restart.`);
        for (const text of [...next.warnings, ...waiting])
          if (!before.warnings.includes(text)) base.notify({ level: 'warning', text });
        const latest = await servers.reload(base.config.settings.servers);
        const outcome = unreported ? combined(unreported, latest) : latest;
        unreported = automatic ? outcome : undefined;
        return outcome;
      }),
  };
}

/** Two reloads in a row, as one. */
function combined(first: Reloaded, second: Reloaded): Reloaded {
  const before = [...first.removed, ...first.changed, ...first.unchanged];
  const now = [...second.added, ...second.changed, ...second.unchanged];
  const unchanged = second.unchanged.filter((name) => first.unchanged.includes(name));
  return {
    added: now.filter((name) => !before.includes(name)),
    removed: before.filter((name) => !now.includes(name)),
    changed: now.filter((name) => before.includes(name) && !unchanged.includes(name)),
    unchanged,
  };
}
