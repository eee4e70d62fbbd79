import { sleep } from '../../../../lib/clock.js';
import { serverLogFile } from '../../../../mcp/paths.js';
import { readLines } from '../../../../servers/log.js';
import type { Invocation } from '../../command.js';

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
