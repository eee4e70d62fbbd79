import type { HostJobs } from '../jobs/types.js';
import { toolsetOf } from '../mcp/tools/names.js';
import type { Foundation, Host } from './types.js';

/** `openIn` opens a second host like this one, for a job that works in another folder. */
export function wireJobs(base: Foundation, host: () => Host, openIn: (workspace: string) => Promise<Host>): HostJobs {
  const { store, clock, redactor, notify } = base;
  const jobs: HostJobs = {
    store,
    clock,
    redactor,
    notify,
    get sender(): Host['sender'] {
      return host().sender;
    },
    timeZone: () => base.config.settings.timeZone,
    toolsets: (names) => host().owner(names).scope.toolsets,
    inheritedFrom(maker) {
      const servers = base.config.settings.servers.filter(({ enabled }) => enabled).map(({ name }) => toolsetOf(name));
      const tools = host().toolbox.list({ ...maker, role: 'job' });
      return maker.scope.toolsets?.filter(
        (name) => servers.includes(name) || tools.some(({ toolset }) => toolset === name),
      );
    },
    runTurn: async (turn) => (await import('./job-turn.js')).runJobTurn(host(), openIn, turn),
    deleteConversation: (id) => host().deleteConversation(id),
    run: async (signal) => (await import('../jobs/scheduler.js')).runScheduler(jobs, signal),
  };
  return jobs;
}
