// `postern mcp list` and `postern mcp logs`, which start no server.
import { sleep } from '../../../../lib/clock.js';
import { counted, oneLine, visible } from '../../../../lib/text.js';
import { serverLogFile } from '../../../../mcp/paths.js';
import type { ServerReport } from '../../../../mcp/types.js';
import { readLines } from '../../../../servers/log.js';
import { describeReach, reachesOf } from '../../../../servers/sandbox.js';
import { requireServer } from '../../../../servers/saved.js';
import type { Invocation } from '../../command.js';
import { table } from '../../format.js';

const MAX_NAMED = 6;

export async function list(invocation: Invocation, flags: { json?: boolean }): Promise<void> {
  const host = await invocation.openHost();
  const known = host.servers.reports();
  const reaches = await reachesOf(
    host,
    known.map(({ name }) => requireServer(host, name)),
  );
  const reports = known.map((report, index) => ({ ...report, reach: reaches[index] ?? null }));
  if (flags.json) return invocation.printJson(reports);
  if (reports.length === 0)
    return invocation.tell('No servers yet. Pick some with postern mcp, or add one with postern mcp add.');

  const [head = '', ...rows] = table([['NAME', 'TRANSPORT', 'STATUS', 'TOOLS'], ...reports.map(summary)]).split('\n');
  invocation.print(head);
  for (const [index, report] of reports.entries()) {
    invocation.print(rows[index] ?? '');
    for (const note of report.enabled ? notes(report) : []) invocation.print(`  ${note}`);
    if (report.enabled && report.reach) invocation.print(`  ${describeReach(report.reach)}`);
  }
}

function summary({ name, transport, sandbox, enabled, status, tools }: ServerReport): string[] {
  const offered = tools.filter((tool) => tool.offered).length;
  const count = offered === tools.length ? `${offered}` : `${offered} of ${tools.length}`;
  const unknown = tools.length === 0 && status !== 'ready';
  return [
    oneLine(name, 80),
    sandbox ? `${transport}, confined` : transport,
    enabled ? status : 'disabled',
    unknown ? 'not known yet' : count,
  ];
}

function notes({ reason, tools }: ServerReport): string[] {
  const byReason = new Map<string, string[]>();
  for (const { tool, reason } of tools) {
    if (reason === null) continue;
    const names = byReason.get(reason) ?? [];
    names.push(visible(oneLine(tool, 80)));
    byReason.set(reason, names);
  }
  const grouped = [...byReason].map(
    ([why, names]) => `${names.length > MAX_NAMED ? counted(names.length, 'tool') : names.join(', ')}: ${why}`,
  );
  return reason
    ? [
        oneLine(reason, 400),
        ...(reason.length > 400 ? (reason.match(/^Its sandbox may be the cause.*/m) ?? []) : []),
        ...grouped,
      ]
    : grouped;
}

const POLL_MS = 250;

export async function logs(
  invocation: Invocation,
  server: string,
  flags: { lines: number; follow?: boolean; json?: boolean },
): Promise<void> {
  const host = await invocation.openHost();
  const file = serverLogFile(host.home, server);
  const show = (lines: readonly string[]): void => {
    for (const line of lines) (flags.json ? invocation.printJson : invocation.print)(host.redactor.redact(line));
  };

  let latest = await readLines(file, 0);
  const lines = [...(await readLines(`${file}.1`, 0)).lines, ...latest.lines];
  if (lines.length === 0) {
    // The log of a removed server can still be read, so the name is checked only now.
    host.servers.inspect(server);
    invocation.tell(`${server} has logged nothing yet. Its log will be ${file}`);
  }
  show(lines.slice(-flags.lines));
  while (flags.follow) {
    await sleep(POLL_MS, invocation.signal);
    latest = await readLines(file, latest.end);
    show(latest.lines);
  }
}
