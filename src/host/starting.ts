import { toolsetOf } from '../mcp/tools/names.js';
import type { McpServers } from '../mcp/types.js';
import type { Foundation, Host } from './types.js';

const UNSEEN_SERVER_WAIT_MS = 10_000;

export function wireStarting(base: Foundation, servers: McpServers): Pick<Host, 'startServers' | 'awaitServers'> {
  return {
    startServers({ scope: { toolsets } }) {
      const named = base.config.settings.servers.filter(
        ({ name, enabled }) => enabled && toolsets?.includes(toolsetOf(name)),
      );
      servers.start(toolsets && named.map(({ name }) => name));
    },
    async awaitServers(signal) {
      for (const name of await servers.awaitUnseen(UNSEEN_SERVER_WAIT_MS, signal)) {
        const text = `${name} has not answered in ${UNSEEN_SERVER_WAIT_MS / 1000} s, so this run goes on without its tools. Check it with: postern mcp test ${name}`;
        base.notify({ level: 'warning', text });
      }
    },
  };
}
