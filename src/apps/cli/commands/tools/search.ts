import { oneLine } from '../../../../lib/text.js';
import type { Invocation } from '../../command.js';
import { table } from '../../format.js';

export async function search(
  invocation: Invocation,
  query: string,
  flags: { limit?: number; json?: boolean },
): Promise<void> {
  const host = await invocation.openHost();
  const unseen = host.config.settings.servers.filter(({ name, enabled }) => enabled && !host.servers.inspect(name));
  for (const { name } of unseen)
    invocation.tell(`The tools of ${name} are not known yet. Run: postern mcp test ${name}`);
  const tools = await host.toolbox.search(host.owner(), query, flags.limit);
  if (flags.json) invocation.printJson({ tools });
  else if (tools.length === 0) invocation.tell('No tool matches. Try other words, or see: postern tools list');
  else invocation.print(table(tools.map(({ name, description }) => [name, oneLine(description, 100)])));
}
