import { realpath } from 'node:fs/promises';
import { findHome } from '../../../../lib/home.js';
import { type Launch, planConnection } from '../../../serve/connect/index.js';
import type { Invocation } from '../../command.js';
import { readScope, type ScopeFlags, scopeArguments } from './scope.js';
import { checkFlags } from './serve.js';

interface ConnectFlags extends ScopeFlags {
  hub?: boolean;
  print?: boolean;
  force?: boolean;
}

export async function connect(invocation: Invocation, client: string, flags: ConnectFlags): Promise<void> {
  checkFlags(flags);
  const scope = readScope(flags, await invocation.openHost());
  const { env, configFile } = invocation;
  const home = findHome(env, configFile);
  // A client that was started from a desktop has neither the shell's PATH nor its variables.
  const launch: Launch = {
    name: flags.hub ? 'postern-hub' : 'postern',
    command: process.execPath,
    args: [
      await realpath(process.argv[1] ?? ''),
      ...(configFile ? ['--config', home.configFile] : []),
      'mcp',
      'serve',
      ...(flags.hub ? ['--hub'] : []),
      ...scopeArguments(scope),
    ],
    env: env.POSTERN_HOME ? { POSTERN_HOME: home.root } : undefined,
    isHub: flags.hub,
  };
  const { title, file, text, write } = planConnection(client, launch, { env, userHome: home.userHome });
  if (flags.print) {
    invocation.tell(`For ${title}, in ${file}:`);
    return invocation.print(text.trimEnd());
  }
  invocation.requireOwner("change a client's servers");
  const wrote = await write(flags.force ?? false);
  invocation.print(
    wrote ? `Added ${launch.name} to ${file}. Restart ${title} to use it.` : `${launch.name} is already in ${file}.`,
  );
  if (!flags.hub || scope.noApprovals || scope.readOnly) return;
  invocation.tell(
    `Risky calls are put to ${title} as a form, which it may decline when it runs unattended. ` +
      'To answer them yourself, in a chat or with postern approvals, add --no-approvals --force.',
  );
}
