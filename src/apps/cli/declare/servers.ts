// The commands that add, inspect, call and log in to MCP servers, and those for providers' keys.
import { InvalidArgumentError, Option } from 'commander';
import type { Register } from '../command.js';
import type { AddFlags } from '../commands/auth/keys.js';
import type { LoginFlags } from '../commands/auth/login.js';
import type { ImportFlags } from '../commands/import/import.js';
import { positiveInteger, repeated } from '../flags.js';

const NO_CONNECT = ['--no-connect', 'save it without trying it'] as const;
const FORCE = ['--force', 'replace another server of this name without asking'] as const;

export const registerAdd: Register = (mcp, run) => {
  mcp
    .command('add <name> [command...]')
    .description('Add a server, try it, and choose its tools')
    .option('--command <program>', 'the program of a local server; or put it, with its arguments, after --')
    .option('--args <words...>', 'its arguments, up to the next long flag of this command')
    .option('-e, --env <NAME=VALUE...>', 'a variable for it; NAME alone asks for the value; secrets go to .env')
    .option('--cwd <folder>', 'the folder that it starts in')
    .option('--sandbox', 'confine it to the project, with no network')
    .option('--reach <what>', 'a path that it may read and change, or a service as for mcp allow', repeated)
    .option('--reach-read <path>', 'a file or folder that it may read', repeated)
    .option('--reach-host <host>', 'a host that it may reach; implies --sandbox', repeated)
    .addOption(new Option('--unconfined', 'run it with no sandbox').conflicts('sandbox'))
    .option('--url <address>', 'the address of a remote server')
    .option('-H, --header <"Name: value">', 'a header for it; secrets go to .env', repeated)
    .addOption(new Option('--auth <kind>', 'log in, or ask for a key and send it').choices(['oauth', 'header']))
    .addOption(new Option('--transport <kind>', 'only sse needs saying').choices(['stdio', 'http', 'sse']))
    .addOption(new Option('--preset <name>', 'a known command; flags beat it').choices(['codex']))
    .addOption(new Option('--trust <level>', 'which tools need a yes').choices(['full', 'standard', 'untrusted']))
    .option('--connect-timeout <seconds>', 'the limit for starting and connecting', positiveInteger)
    .option(...NO_CONNECT)
    .option(...FORCE)
    .option('-y, --yes', 'take every default: all tools, and a failing server saved disabled')
    .action((name, words, flags) =>
      run(async (invocation) => (await import('../commands/servers/add.js')).add(invocation, name, words, flags)),
    );

  mcp
    .command('configure <name>')
    .alias('config')
    .description("Choose a server's tools from a checklist")
    .action((name) =>
      run(async (invocation) => (await import('../commands/servers/change.js')).configure(invocation, name)),
    );

  mcp
    .command('allow <name> [what...]')
    .description(
      'Let a local server use paths, or aws, kubernetes, docker, gcloud, azure, ssh, git, npm, codex or claude',
    )
    .option('--read <path>', 'a file or folder that it may only read', repeated)
    .option('--host <host>', 'a host, for a server with the strict sandbox', repeated)
    .option('--unconfined', 'run it with no sandbox')
    .action((name, what, flags) =>
      run(async (invocation) => (await import('../commands/servers/reach.js')).allow(invocation, name, what, flags)),
    );

  mcp
    .command('enable <name>')
    .description('Switch a server on')
    .action((name) =>
      run(async (invocation) => (await import('../commands/servers/change.js')).setEnabled(invocation, name, true)),
    );

  mcp
    .command('disable <name>')
    .description('Switch a server off, keeping its entry and login')
    .action((name) =>
      run(async (invocation) => (await import('../commands/servers/change.js')).setEnabled(invocation, name, false)),
    );

  mcp
    .command('remove <name>')
    .aliases(['rm', 'uninstall'])
    .description('Remove a server with its login, pins, grants, cache and checkout')
    .option('-y, --yes', 'do not ask')
    .action((name, flags) =>
      run(async (invocation) => (await import('../commands/servers/change.js')).remove(invocation, name, flags)),
    );
};

export const registerCatalog: Register = (mcp, run) => {
  mcp
    .command('picker')
    .description('Install, enable, disable or uninstall servers from a list; also plain postern mcp')
    .action(() => run(async (invocation) => (await import('../commands/servers/install.js')).picker(invocation)));

  mcp
    .command('catalog')
    .description('List the servers that can be installed')
    .option('--json', 'print one JSON array')
    .action((flags) =>
      run(async (invocation) => (await import('../commands/servers/install.js')).catalog(invocation, flags)),
    );

  mcp
    .command('search <words...>')
    .description('Look in the catalog and in the MCP registry, whose entries are unreviewed')
    .option('--json', 'print one JSON array')
    .action((words, flags) =>
      run(async (invocation) => (await import('../commands/servers/install.js')).search(invocation, words, flags)),
    );

  mcp
    .command('install <entry>')
    .description('Install or refresh an entry of the catalog or the registry')
    .option('--name <name>', 'call the server this')
    .option('--env <NAME=VALUE>', 'answer one of its questions; the value goes to .env', repeated)
    .option(...NO_CONNECT)
    .option(...FORCE)
    .option('-y, --yes', 'agree to what is shown, and take every default')
    .action((entry, flags) =>
      run(async (invocation) =>
        (await import('../commands/servers/install.js')).installCommand(invocation, entry, flags),
      ),
    );
};

export const registerServers: Register = (mcp, run) => {
  mcp
    .command('list')
    .alias('ls')
    .description('Show each server with its last known state and tools, starting none')
    .option('--json', 'print one JSON array')
    .action((flags) => run(async (invocation) => (await import('../commands/mcp/list.js')).list(invocation, flags)));

  mcp
    .command('test <name>')
    .description('Connect to a server, and show its tools and which of them will ask')
    .option('--json', 'print one JSON object')
    .action((name, flags) =>
      run(async (invocation) => (await import('../commands/mcp/test.js')).test(invocation, name, flags)),
    );

  mcp
    .command('tools <name>')
    .description("Show the signatures of a server's tools")
    .option('--json', 'print the definitions as one JSON array')
    .action((name, flags) =>
      run(async (invocation) => (await import('../commands/mcp/tools.js')).tools(invocation, name, flags)),
    );

  mcp
    .command('call <server> <tool> [key=value...]')
    .description('Call one tool, with no model')
    .option('--input <json>', 'the arguments as a JSON object, or - to read it from stdin')
    .option('--json', 'print the MCP result')
    .action((server, tool, pairs, flags) =>
      run(async (invocation) =>
        (await import('../commands/mcp/call.js')).call(invocation, { server, tool, pairs, ...flags }),
      ),
    );

  mcp
    .command('review <name>')
    .description("Show how a server's tools differ from their pins or were flagged, and accept them")
    .option('-y, --yes', 'accept without asking')
    .option('--json', 'print one JSON object')
    .action((name, flags) =>
      run(async (invocation) => (await import('../commands/mcp/test.js')).review(invocation, name, flags)),
    );

  mcp
    .command('logs <name>')
    .description("Show the end of a server's log: its stderr and its log messages")
    .option('-n, --lines <count>', 'how many lines', positiveInteger, 200)
    .option('-f, --follow', 'keep printing new lines')
    .option('--json', 'print one JSON string a line')
    .action((name, flags) =>
      run(async (invocation) => (await import('../commands/mcp/list.js')).logs(invocation, name, flags)),
    );
};

export const registerImport: Register = (parent, run) => {
  parent
    .command('import')
    .description('Bring in the servers of other clients, from their usual places or from a file')
    .argument('[file]', "a client's config file; its format is told from its content")
    .option(
      '--from <client>',
      'claude-code, claude-desktop, cursor, vscode, windsurf, gemini, codex, opencode, or hermes (also its model, approvals, keys, skills, memory, conversations, pairings and jobs)',
    )
    .option('--logins', 'with --from hermes, also copy its OAuth logins')
    .option('--project', "instead, allow this project's own .mcp.json, in this project only")
    .option('--dry-run', 'show what would be brought, and change nothing')
    .option('-y, --yes', 'do not ask; an entry that you already have is never replaced')
    .option('--json', 'print the outcome as JSON')
    .action((file: string | undefined, flags: ImportFlags) =>
      run(async (invocation) => (await import('../commands/import/import.js')).importServers(invocation, file, flags)),
    );
};

type JsonFlag = { json?: boolean };

export const registerAuth: Register = (program, run) => {
  const auth = program.command('auth').description('Manage the keys of model providers');
  auth
    .command('list [provider]')
    .alias('ls')
    .description('List keys in the order of use, without their values')
    .option('--json', 'print JSON')
    .action((provider: string | undefined, flags: JsonFlag) =>
      run(async (invocation) => (await import('../commands/auth/stored.js')).listKeys(invocation, provider, flags)),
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
      run(async (invocation) => (await import('../commands/auth/keys.js')).addCommand(invocation, provider, flags)),
    );
  auth
    .command('remove <provider> [key]')
    .alias('rm')
    .description('Remove a key by its number, id or label')
    .action((provider: string, key: string | undefined) =>
      run(async (invocation) => (await import('../commands/auth/stored.js')).removeCommand(invocation, provider, key)),
    );
  auth
    .command('reset <provider>')
    .description('End the rest of keys that hit a limit')
    .action((provider: string) =>
      run(async (invocation) => (await import('../commands/auth/stored.js')).resetCommand(invocation, provider)),
    );
  auth
    .command('status [provider]')
    .description('Show which providers have a key ready, and which servers are logged in')
    .option('--json', 'print JSON')
    .action((provider: string | undefined, flags: JsonFlag) =>
      run(async (invocation) => (await import('../commands/auth/stored.js')).showStatus(invocation, provider, flags)),
    );
  auth
    .command('logout [provider]')
    .description("Remove all of a provider's keys; by default the active provider's")
    .action((provider: string | undefined) =>
      run(async (invocation) => (await import('../commands/auth/stored.js')).logoutCommand(invocation, provider)),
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
      run(async (invocation) => (await import('../commands/auth/login.js')).loginCommand(invocation, name, flags)),
    );
  mcp
    .command('logout <name>')
    .description("Revoke and delete a server's login")
    .action((name: string) =>
      run(async (invocation) => (await import('../commands/auth/login.js')).logoutCommand(invocation, name)),
    );
  mcp
    .command('reauth [name]')
    .description('Log in from scratch, with a new registration and the configured scopes')
    .option('--all', 'every enabled server that uses a login, one after the other')
    .addOption(flow())
    .option(...noBrowser)
    .action((name: string | undefined, flags: LoginFlags & { all?: boolean }) =>
      run(async (invocation) => (await import('../commands/auth/login.js')).reauthCommand(invocation, name, flags)),
    );
};

function wholeNumber(text: string): number {
  if (!/^\d{1,6}$/.test(text)) throw new InvalidArgumentError('Give a whole number, 0 or more.');
  return Number(text);
}
