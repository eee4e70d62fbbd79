import type { Host } from '../../../../host.js';
import { PosternError } from '../../../../lib/errors.js';
import { counted } from '../../../../lib/text.js';
import { ownTools } from '../../../../servers/filters.js';
import { removeServer } from '../../../../servers/remove.js';
import { requireServer } from '../../../../servers/saved.js';
import { chooseTools, setServerEnabled } from '../../../../servers/switches.js';
import { confirm } from '../../ask/confirm.js';
import type { Invocation } from '../../command.js';
import { withLogin } from '../mcp/with-login.js';
import { askForTools } from './trial.js';

export async function configure(invocation: Invocation, name: string, open?: Host): Promise<void> {
  invocation.requireOwner("choose a server's tools");
  const { interactive, signal, print } = invocation;
  const host = open ?? (await invocation.openHost());
  requireServer(host, name);
  if (!interactive) {
    throw new PosternError(
      'usage',
      `The checklist needs a terminal. In a script, use: postern tools disable ${name}:TOOL`,
    );
  }
  const inspection = await withLogin(invocation, host, name, () => host.servers.examine(name, signal));
  const { length } = ownTools(inspection);
  if (length === 0) return print(`${name} has no tools to choose from.`);
  const chosen = await askForTools(host, inspection, signal);
  await chooseTools(host, inspection, chosen);
  print(`${name} has ${chosen.length} of ${counted(length, 'tool')} on.`);
}

export async function setEnabled(invocation: Invocation, name: string, enabled: boolean, open?: Host): Promise<void> {
  invocation.requireOwner('switch a server on or off');
  await setServerEnabled(open ?? (await invocation.openHost()), name, enabled);
  invocation.print(`${enabled ? 'Enabled' : 'Disabled'} ${name}.`);
}

export async function remove(
  invocation: Invocation,
  name: string,
  flags: { yes?: boolean },
  open?: Host,
): Promise<void> {
  invocation.requireOwner('remove a server');
  const host = open ?? (await invocation.openHost());
  requireServer(host, name);
  const question = `Remove ${name}, with its login, pins, grants and the data in its own home?`;
  if (invocation.interactive && !flags.yes && !(await confirm(invocation, question))) {
    throw new PosternError('cancelled', `${name} stays.`);
  }
  const { unusedVariables } = await removeServer(host, name);
  invocation.print(`Removed ${name}.`);
  if (unusedVariables.length === 0) return;
  invocation.tell(`${host.home.envFile} still holds ${unusedVariables.join(', ')}, which no other server uses.`);
}
