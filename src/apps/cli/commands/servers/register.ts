import { Option } from 'commander';
import type { Register } from '../../command.js';
import { positiveInteger, repeated } from '../../flags.js';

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
      run(async (invocation) => (await import('./add.js')).add(invocation, name, words, flags)),
    );

  mcp
    .command('configure <name>')
    .alias('config')
    .description("Choose a server's tools from a checklist")
    .action((name) => run(async (invocation) => (await import('./change.js')).configure(invocation, name)));

  mcp
    .command('enable <name>')
    .description('Switch a server on')
    .action((name) => run(async (invocation) => (await import('./change.js')).setEnabled(invocation, name, true)));

  mcp
    .command('disable <name>')
    .description('Switch a server off, keeping its entry and login')
    .action((name) => run(async (invocation) => (await import('./change.js')).setEnabled(invocation, name, false)));

  mcp
    .command('remove <name>')
    .aliases(['rm', 'uninstall'])
    .description('Remove a server with its login, pins, grants, cache and checkout')
    .option('-y, --yes', 'do not ask')
    .action((name, flags) => run(async (invocation) => (await import('./change.js')).remove(invocation, name, flags)));
};

export const registerCatalog: Register = (mcp, run) => {
  mcp
    .command('picker')
    .description('Install, enable, disable or uninstall servers from a list; also plain postern mcp')
    .action(() => run(async (invocation) => (await import('./picker.js')).picker(invocation)));

  mcp
    .command('catalog')
    .description('List the servers that can be installed')
    .option('--json', 'print one JSON array')
    .action((flags) => run(async (invocation) => (await import('./catalog.js')).catalog(invocation, flags)));

  mcp
    .command('search <words...>')
    .description('Look in the catalog and in the MCP registry, whose entries are unreviewed')
    .option('--json', 'print one JSON array')
    .action((words, flags) =>
      run(async (invocation) => (await import('./catalog.js')).search(invocation, words, flags)),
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
      run(async (invocation) => (await import('./install.js')).installCommand(invocation, entry, flags)),
    );
};
