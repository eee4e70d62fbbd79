import type { Register } from '../../command.js';
import { positiveInteger } from '../../flags.js';

export const registerTools: Register = (program, run) => {
  const tools = program.command('tools').description('Switch toolsets and single tools on and off');
  tools
    .command('picker')
    .description('Switch them in checklists; also plain postern tools')
    .option('--summary', 'only count the tools of each toolset')
    .action((flags) => run(async (invocation) => (await import('./tools.js')).picker(invocation, flags)));

  tools
    .command('list')
    .alias('ls')
    .description('Show each toolset and its last known tools, starting no server')
    .option('--json', 'print one JSON array')
    .action((flags) => run(async (invocation) => (await import('./tools.js')).list(invocation, flags)));

  tools
    .command('search <query...>')
    .description('Find MCP tools as the model does, among those last known, starting no server')
    .option('--limit <count>', 'how many', positiveInteger)
    .option('--json', 'print what tool_search returns')
    .action((words: string[], flags) =>
      run(async (invocation) => (await import('./search.js')).search(invocation, words.join(' '), flags)),
    );

  tools
    .command('enable <toolsets...>')
    .description('Switch on toolsets, servers, built-in tools or SERVER:TOOL')
    .action((names) => run(async (invocation) => (await import('./tools.js')).turn(invocation, names, true)));

  tools
    .command('disable <toolsets...>')
    .description('Switch off toolsets, servers, built-in tools or SERVER:TOOL')
    .action((names) => run(async (invocation) => (await import('./tools.js')).turn(invocation, names, false)));
};
