import { z } from 'zod';
import type { Host } from '../../../host.js';
import { oneLine } from '../../../lib/text.js';
import { serverLogFile } from '../../../mcp/paths.js';
import { needsReview } from '../../../mcp/tools/pins.js';
import type { ServerReport } from '../../../mcp/types.js';
import { describeOwnEndpoint } from '../../../servers/entry.js';
import { readLines } from '../../../servers/log.js';
import { removeServer } from '../../../servers/remove.js';
import { type Review, reviewOf } from '../../../servers/review.js';
import { describeReach, offersFor, reachesOf, widenServer } from '../../../servers/sandbox.js';
import { requireServer } from '../../../servers/saved.js';
import { setServerEnabled } from '../../../servers/switches.js';
import { switchTools } from '../../../servers/toolsets.js';
import type { Period, ServerSummary, ToolView } from '../protocol.js';
import { digestOf, type Endpoints, named, nothing, requireUnchanged } from './endpoint.js';

const MINUTE_MS = 60_000;
const SPANS = {
  hour: { count: 30, periodMs: 2 * MINUTE_MS },
  day: { count: 24, periodMs: 60 * MINUTE_MS },
  month: { count: 30, periodMs: 24 * 60 * MINUTE_MS },
};
const LOG_LINES = 200;
const LOG_BYTES = 64 * 1024;

export const SERVERS: Endpoints<
  'servers' | 'server' | 'test' | 'allow' | 'enable' | 'remove' | 'switchTool' | 'review' | 'accept'
> = {
  servers: { input: nothing, run: ({ host }) => summaries(host) },
  server: {
    input: named.extend({ span: z.enum(['hour', 'day', 'month']) }),
    async run({ host }, { name, span }) {
      const server = requireServer(host, name);
      const { endpoint } = server;
      const [reach] = await reachesOf(host, [server]);
      const sandboxed = (reach?.sandbox ?? 'none') !== 'none';
      const log = await logOf(host, name);
      const report = host.servers.reports().find((other) => other.name === name);
      if (!report) throw new Error(`${name} is configured but has no report`);
      return {
        ...summarise(host, report),
        endpoint: describeOwnEndpoint(endpoint, host.exactRedactor),
        protocolVersion: host.servers.inspect(name)?.protocolVersion ?? null,
        sandboxed,
        reach: reach ? describeReach(reach) : null,
        offers: sandboxed ? offersFor(host, server, [report.reason, ...log.slice(-20)].join('\n')) : [],
        toolList: toolsOf(host, name),
        periods: await periodsOf(host, name, SPANS[span]),
        sampling: await host.store.sampling.total(name),
        log,
      };
    },
  },
  test: {
    input: named,
    async run({ host, openTrialHost, signal }, { name }) {
      // Connecting again to a server that is ready would send it nothing.
      const isReady = host.servers
        .reports()
        .some((report) => report.name === name && report.enabled && report.status === 'ready');
      const trial = isReady ? await openTrialHost() : undefined;
      try {
        const startedAt = host.clock.now();
        const { tools } = await (trial ?? host).servers.connect(name, signal);
        return { tools: tools.length, tookMs: host.clock.now() - startedAt };
      } finally {
        await trial?.close();
      }
    },
  },
  allow: {
    input: named.extend({ words: z.array(z.string()).min(1).max(2) }),
    run: ({ host }, { name, words }) =>
      widenServer(host, name, words[0] === '--read' ? { read: words.slice(1) } : { use: words }).then(() => null),
  },
  enable: {
    input: named.extend({ on: z.boolean() }),
    run: ({ host }, { name, on }) => setServerEnabled(host, name, on).then(() => null),
  },
  remove: { input: named, run: ({ host }, { name }) => removeServer(host, name) },
  switchTool: {
    input: named.extend({ tool: z.string(), on: z.boolean() }),
    run: ({ host, signal }, { name, tool, on }) =>
      switchTools(host, [{ name: `${name}:${tool}`, on }], signal).then(() => null),
  },
  review: {
    input: named,
    verbatim: true,
    run({ host }, { name }) {
      const { items } = lastKnownReview(host, name);
      return { items, digest: digestOf(items) };
    },
  },
  accept: {
    input: named.extend({ digest: z.string() }),
    async run({ host }, { name, digest }) {
      const review = lastKnownReview(host, name);
      requireUnchanged(`What ${name} offers`, review.items, digest);
      await review.accept();
      return null;
    },
  },
};

/** Looking at a page must not start a server, least of all one that the owner has disabled. */
function lastKnownReview({ servers }: Host, name: string): Review {
  const inspection = servers.inspect(name);
  return inspection ? reviewOf(inspection) : { items: [], accept: async () => {} };
}

export function summaries(host: Host): ServerSummary[] {
  return host.servers.reports().map((report) => summarise(host, report));
}

function summarise(host: Host, { name, transport, enabled, status, reason, tools }: ServerReport): ServerSummary {
  const inspection = host.servers.inspect(name);
  const texts = inspection ? [inspection.instructions, ...inspection.tools] : [];
  return {
    name,
    transport,
    enabled,
    status,
    reason,
    tools: tools.length,
    offered: tools.filter(({ offered }) => offered).length,
    toReview: texts.filter(({ reviewState }) => needsReview(reviewState)).length,
  };
}

function toolsOf({ servers, config, redactor }: Host, server: string): ToolView[] {
  const { tools = [], malformed = [] } = servers.inspect(server) ?? {};
  const usable = tools.map(({ name, tool, definition, filtered, offered, reason }) => ({
    tool,
    offered,
    reason,
    description: oneLine(redactor.redact(definition.description ?? ''), 1_000),
    schema: definition.inputSchema ?? {},
    on: !filtered && !config.settings.tools.disabled.includes(name),
  }));
  const unusable = { description: '', schema: {}, on: false, offered: false };
  return [...usable, ...malformed.map(({ tool, problem }) => ({ ...unusable, tool, reason: `malformed: ${problem}` }))];
}

async function periodsOf({ store, clock }: Host, server: string, span: typeof SPANS.day): Promise<Period[]> {
  const { count, periodMs } = span;
  const since = (Math.floor(clock.now() / periodMs) - count + 1) * periodMs;
  const busy = await store.audit.periods(server, since, periodMs);
  return Array.from({ length: count }, (_, index) => {
    const { calls = 0, errors = 0, timed = 0, meanMs = null } = busy.find(({ period }) => period === index) ?? {};
    return { start: since + index * periodMs, calls, errors, timed, meanMs };
  });
}

async function logOf({ home }: Host, server: string): Promise<string[]> {
  const { lines, end } = await readLines(serverLogFile(home, server), 0, LOG_BYTES);
  // A line that was cut could start in the middle of a secret, where no mask would find it.
  return lines.slice(end > LOG_BYTES ? 1 : 0).slice(-LOG_LINES);
}
