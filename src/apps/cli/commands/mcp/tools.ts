import { mapStrings } from '../../../../lib/json.js';
import { oneLine, visible } from '../../../../lib/text.js';
import type { ToolDetail } from '../../../../mcp/types.js';
import type { Invocation } from '../../command.js';
import { parameterNotes, signature } from './signature.js';
import { withLogin } from './with-login.js';

export async function tools(invocation: Invocation, server: string, flags: { json?: boolean }): Promise<void> {
  const host = await invocation.openHost();
  const { tools } = await withLogin(invocation, host, server, () => host.servers.examine(server, invocation.signal));
  if (flags.json) {
    const rows = tools.map(({ name, tool, offered, reason, definition, reviewState }) => ({
      ...(reviewState.withheld ? {} : definition),
      name,
      tool,
      offered,
      reason,
    }));
    invocation.printJson(mapStrings(rows, (text) => host.redactor.redact(text)));
  } else if (tools.length === 0) invocation.tell(`${server} has no tools.`);
  else invocation.print(host.redactor.redact(tools.map(describe).join('\n\n')));
}

/** A model can run this command too, so withheld text stays out of it. */
function describe({ tool, reason, offered, definition, reviewState }: ToolDetail): string {
  const note = reason ? [`[${offered ? '' : 'not offered: '}${reason}]`] : [];
  if (reviewState.withheld) return [visible(oneLine(tool, 128)), ...note].join('\n  ');
  const description = definition.description?.trim().split(/\r?\n/) ?? [];
  return visible([signature(definition), ...note, ...description, ...parameterNotes(definition)].join('\n  '));
}
