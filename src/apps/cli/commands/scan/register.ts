import type { Register } from '../../command.js';
import type { CommandFlags } from './command.js';
import type { FileFlags } from './file.js';

export const registerScan: Register = (parent, run) => {
  const scan = parent.command('scan').description('Show what the guards make of a command, a rule file or a server');

  scan
    .command('command')
    .description('Explain the verdict on a shell command, and run nothing')
    .argument('[text]', 'the command line, quoted')
    .option('--batch', 'read one JSON string a line from stdin, and print one {verdict, rules} a line')
    .option('--json', 'print the verdict as JSON')
    .action((text: string | undefined, flags: CommandFlags) =>
      run(async (invocation) => (await import('./command.js')).scanCommand(invocation, text, flags)),
    );

  scan
    .command('file')
    .description('Scan rule files such as AGENTS.md for prompt injection')
    .argument('<path...>', 'the files to scan')
    .option('--json', 'print one {path, blocked, findings} a line')
    .option('--trust', 'load this exact content from now on, whatever was found in it')
    .action((paths: string[], flags: FileFlags) =>
      run(async (invocation) => (await import('./file.js')).scanFiles(invocation, paths, flags)),
    );

  scan
    .command('server')
    .description("Connect to a server and scan its tools' descriptions and its instructions")
    .argument('<name>', 'the server, as named in the config')
    .option('--json', 'print one {tool, withheld, findings} a line, for each tool with a finding')
    .action((name: string, flags: { json?: boolean }) =>
      run(async (invocation) => (await import('./server.js')).scanServer(invocation, name, flags)),
    );
};
