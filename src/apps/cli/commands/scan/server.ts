import { PosternError } from '../../../../lib/errors.js';
import { counted, visible } from '../../../../lib/text.js';
import type { Invocation } from '../../command.js';

export async function scanServer(invocation: Invocation, name: string, flags: { json?: boolean }): Promise<void> {
  const { servers } = await invocation.openHost();
  await servers.connect(name, invocation.signal);
  const offer = servers.inspect(name);
  if (!offer) throw new PosternError('server_unavailable', `${name} offered nothing. Run: postern mcp test ${name}`);

  const reports = [{ tool: null, reviewState: offer.instructions.reviewState }, ...offer.tools]
    .map(({ tool, reviewState: { withheld, findings } }) => ({ tool, withheld, findings }))
    .filter(({ findings }) => findings.length > 0);
  if (flags.json) {
    for (const report of reports) invocation.printJson(report);
    return;
  }
  for (const { tool, withheld, findings } of reports) {
    invocation.print(
      `${tool === null ? "The server's instructions" : visible(tool)}: ${withheld ? 'WITHHELD' : 'warning'}`,
    );
    for (const { kind, excerpt } of findings) invocation.print(`  ${kind}: ${excerpt}`);
  }
  const found = reports.length === 0 ? 'nothing found' : `${reports.length} with findings`;
  invocation.print(`${name}: ${counted(offer.tools.length, 'tool')} and the instructions scanned, ${found}`);
  if (reports.some(({ withheld }) => withheld)) {
    invocation.print(`To read what is withheld and accept it, run: postern mcp review ${name}`);
  }
}
