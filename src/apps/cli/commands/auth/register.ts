import { InvalidArgumentError, Option } from 'commander';
import type { Register } from '../../command.js';
import type { AddFlags } from './add.js';
import type { LoginFlags } from './login.js';

type JsonFlag = { json?: boolean };

export const registerAuth: Register = (program, run) => {
  const auth = program.command('auth').description('Manage the keys of model providers');
  auth
    .command('list [provider]')
    .alias('ls')
    .description('List keys in the order of use, without their values')
    .option('--json', 'print JSON')
    .action((provider: string | undefined, flags: JsonFlag) =>
      run(async (invocation) => (await import('./list.js')).listKeys(invocation, provider, flags)),
    );
  auth
    .command('add <provider>')
    .description('Add a key, typed unseen or piped in')
    .option('--api-key <key>', 'the key, which the shell may keep in its history')
    .option('--label <label>', 'a name for it')
    .option('--priority <number>', 'its place among the saved keys; 0 is first', wholeNumber)
    .addOption(new Option('--from-env', "use the provider's variables again after a remove").conflicts('apiKey'))
    .addOption(new Option('--type <type>').choices(['api-key', 'api_key']).hideHelp())
    .action((provider: string, flags: AddFlags) =>
      run(async (invocation) => (await import('./add.js')).addCommand(invocation, provider, flags)),
    );
  auth
    .command('remove <provider> [key]')
    .alias('rm')
    .description('Remove a key by its number, id or label')
    .action((provider: string, key: string | undefined) =>
      run(async (invocation) => (await import('./remove.js')).removeCommand(invocation, provider, key)),
    );
  auth
    .command('reset <provider>')
    .description('End the rest of keys that hit a limit')
    .action((provider: string) =>
      run(async (invocation) => (await import('./remove.js')).resetCommand(invocation, provider)),
    );
  auth
    .command('status [provider]')
    .description('Show which providers have a key ready, and which servers are logged in')
    .option('--json', 'print JSON')
    .action((provider: string | undefined, flags: JsonFlag) =>
      run(async (invocation) => (await import('./list.js')).showStatus(invocation, provider, flags)),
    );
  auth
    .command('logout [provider]')
    .description("Remove all of a provider's keys; by default the active provider's")
    .action((provider: string | undefined) =>
      run(async (invocation) => (await import('./remove.js')).logoutCommand(invocation, provider)),
    );
};

export const registerLogin: Register = (mcp, run) => {
  const flow = (): Option => new Option('--flow <flow>', 'in place of oauth.flow').choices(['browser', 'device']);
  const noBrowser = ['--no-browser', 'print the address without opening it'] as const;
  mcp
    .command('login <name>')
    .description('Log in to a server with OAuth')
    .addOption(flow())
    .option(...noBrowser)
    .action((name: string, flags: LoginFlags) =>
      run(async (invocation) => (await import('./login.js')).loginCommand(invocation, name, flags)),
    );
  mcp
    .command('logout <name>')
    .description("Revoke and delete a server's login")
    .action((name: string) => run(async (invocation) => (await import('./login.js')).logoutCommand(invocation, name)));
  mcp
    .command('reauth [name]')
    .description('Log in from scratch, with a new registration and the configured scopes')
    .option('--all', 'every enabled server that uses a login, one after the other')
    .addOption(flow())
    .option(...noBrowser)
    .action((name: string | undefined, flags: LoginFlags & { all?: boolean }) =>
      run(async (invocation) => (await import('./login.js')).reauthCommand(invocation, name, flags)),
    );
};

function wholeNumber(text: string): number {
  if (!/^\d{1,6}$/.test(text)) throw new InvalidArgumentError('Give a whole number, 0 or more.');
  return Number(text);
}
