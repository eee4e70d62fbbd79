import type { Register } from '../../command.js';
import { positiveInteger } from '../../flags.js';

export const registerServers: Register = (mcp, run) => {
  mcp
    .command('list')
    .alias('ls')
    .description('Show each server with its last known state and tools, starting none')
    .option('--json', 'print one JSON array')
    .action((flags) => run(async (invocation) => (await import('./list.js')).list(invocation, flags)));

  mcp
    .command('test <name>')
    .description('Connect to a server, and show its tools and which of them will ask')
    .option('--json', 'print one JSON object')
    .action((name, flags) => run(async (invocation) => (await import('./test.js')).test(invocation, name, flags)));

  mcp
    .command('tools <name>')
    .description("Show the signatures of a server's tools")
    .option('--json', 'print the definitions as one JSON array')
    .action((name, flags) => run(async (invocation) => (await import('./tools.js')).tools(invocation, name, flags)));

  mcp
    .command('call <server> <tool> [key=value...]')
    .description('Call one tool, with no model')
    .option('--input <json>', 'the arguments as a JSON object, or - to read it from stdin')
    .option('--json', 'print the MCP result')
    .action((server, tool, pairs, flags) =>
      run(async (invocation) => (await import('./call.js')).call(invocation, { server, tool, pairs, ...flags })),
    );

  mcp
    .command('review <name>')
    .description("Show how a server's tools differ from their pins or were flagged, and accept them")
    .option('-y, --yes', 'accept without asking')
    .option('--json', 'print one JSON object')
    .action((name, flags) => run(async (invocation) => (await import('./review.js')).review(invocation, name, flags)));

  mcp
    .command('logs <name>')
    .description("Show the end of a server's log: its stderr and its log messages")
    .option('-n, --lines <count>', 'how many lines', positiveInteger, 200)
    .option('-f, --follow', 'keep printing new lines')
    .option('--json', 'print one JSON string a line')
    .action((name, flags) => run(async (invocation) => (await import('./logs.js')).logs(invocation, name, flags)));
};
