// The commands for approvals, the record, scans, and which tools are on.
import { Option } from 'commander';
import type { ApprovalScope } from '../../../types/prompter.js';
import type { Register } from '../command.js';
import type { AuditFlags } from '../commands/approvals.js';
import type { CommandFlags, FileFlags } from '../commands/scan.js';
import { positiveInteger } from '../flags.js';

export const registerApprovals: Register = (program, run) => {
  const approvals = program.command('approvals').description('Answer waiting requests, and see or end standing grants');
  const load = (): Promise<typeof import('../commands/approvals.js')> => import('../commands/approvals.js');
  approvals
    .command('list')
    .alias('ls')
    .description('List the requests that wait in any postern process')
    .option('--json', 'print a JSON array')
    .action((flags: { json?: boolean }) => run(async (it) => (await load()).list(it, flags)));
  approvals
    .command('allow <id>')
    .description('Let a waiting call run')
    .addOption(
      new Option('--scope <scope>', 'how far the yes reaches')
        .choices(['once', 'session', 'always', 'rule', 'server'])
        .default('once'),
    )
    .action((id: string, { scope }: { scope: ApprovalScope }) =>
      run(async (it) => (await load()).answer(it, id, { allow: true, scope })),
    );
  approvals
    .command('deny <id> [advice...]')
    .description('Refuse a waiting call, with advice for the model if you like')
    .action((id: string, advice: string[]) =>
      run(async (it) => (await load()).answer(it, id, { allow: false, advice: advice.join(' ') || undefined })),
    );
  approvals
    .command('grants')
    .description('List every standing yes')
    .option('--json', 'print a JSON array')
    .action((flags: { json?: boolean }) => run(async (it) => (await load()).grants(it, flags)));
  approvals
    .command('revoke <id>')
    .description('End a standing yes, in running processes too')
    .action((id: string) => run(async (it) => (await load()).revoke(it, id)));

  program
    .command('audit')
    .description('Show the record of tool calls, oldest first')
    .option('--limit <count>', 'how many of the newest', positiveInteger, 100)
    .option('--session <id>', 'only those of one conversation')
    .option('--server <name>', 'only those of one MCP server')
    .option('--json', 'print a JSON array')
    .action((flags: AuditFlags) => run(async (it) => (await import('../commands/approvals.js')).audit(it, flags)));
};

export const registerScan: Register = (parent, run) => {
  const scan = parent.command('scan').description('Show what the guards make of a command, a rule file or a server');

  scan
    .command('command')
    .description('Explain the verdict on a shell command, and run nothing')
    .argument('[text]', 'the command line, quoted')
    .option('--batch', 'read one JSON string a line from stdin, and print one {verdict, rules} a line')
    .option('--json', 'print the verdict as JSON')
    .action((text: string | undefined, flags: CommandFlags) =>
      run(async (invocation) => (await import('../commands/scan.js')).scanCommand(invocation, text, flags)),
    );

  scan
    .command('file')
    .description('Scan rule files such as AGENTS.md for prompt injection')
    .argument('<path...>', 'the files to scan')
    .option('--json', 'print one {path, blocked, findings} a line')
    .option('--trust', 'load this exact content from now on, whatever was found in it')
    .action((paths: string[], flags: FileFlags) =>
      run(async (invocation) => (await import('../commands/scan.js')).scanFiles(invocation, paths, flags)),
    );

  scan
    .command('server')
    .description("Connect to a server and scan its tools' descriptions and its instructions")
    .argument('<name>', 'the server, as named in the config')
    .option('--json', 'print one {tool, withheld, findings} a line, for each tool with a finding')
    .action((name: string, flags: { json?: boolean }) =>
      run(async (invocation) => (await import('../commands/scan.js')).scanServer(invocation, name, flags)),
    );
};

export const registerTools: Register = (program, run) => {
  const tools = program.command('tools').description('Switch toolsets and single tools on and off');
  tools
    .command('picker')
    .description('Switch them in checklists; also plain postern tools')
    .option('--summary', 'only count the tools of each toolset')
    .action((flags) => run(async (invocation) => (await import('../commands/tools.js')).picker(invocation, flags)));

  tools
    .command('list')
    .alias('ls')
    .description('Show each toolset and its last known tools, starting no server')
    .option('--json', 'print one JSON array')
    .action((flags) => run(async (invocation) => (await import('../commands/tools.js')).list(invocation, flags)));

  tools
    .command('search <query...>')
    .description('Find MCP tools as the model does, among those last known, starting no server')
    .option('--limit <count>', 'how many', positiveInteger)
    .option('--json', 'print what tool_search returns')
    .action((words: string[], flags) =>
      run(async (invocation) => (await import('../commands/tools.js')).search(invocation, words.join(' '), flags)),
    );

  tools
    .command('enable <toolsets...>')
    .description('Switch on toolsets, servers, built-in tools or SERVER:TOOL')
    .action((names) => run(async (invocation) => (await import('../commands/tools.js')).turn(invocation, names, true)));

  tools
    .command('disable <toolsets...>')
    .description('Switch off toolsets, servers, built-in tools or SERVER:TOOL')
    .action((names) =>
      run(async (invocation) => (await import('../commands/tools.js')).turn(invocation, names, false)),
    );
};
