import type { Command } from 'commander';
import type { Register } from '../../command.js';
import { commaSeparated, positiveInteger, repeated } from '../../flags.js';

function withScope(command: Command): Command {
  return command
    .option('--read-only', 'offer only what changes nothing')
    .option('--conversations <glob>', 'show only the conversations that match (repeatable)', commaSeparated)
    .option('--servers <names>', 'narrow the hub to these servers, with commas between', commaSeparated)
    .option('--no-approvals', 'neither show nor answer approval requests')
    .option('--allow-always', 'let a yes outlast the conversation');
}

export const registerServe: Register = (mcp, run) => {
  withScope(mcp.command('serve'))
    .description("Be an MCP server: the bridge to postern's conversations, a hub for your servers, or its tools")
    .option('--hub', 'offer the configured servers as one')
    .option('--tools', 'lend the web, browser, media, skills and kanban tools; combines with --hub')
    .option('--include <names>', 'with --tools: also lend memory, session_search or todo', commaSeparated)
    .option('--keep-names', "with --hub: use the servers' own names for tools and prompts")
    .option('--tool-search', 'with --hub: offer tool_search in place of the whole list')
    .option('--channel', "bridge: speak Claude Code's channel protocol")
    .option('--attach-from <folder>', 'bridge: let messages_send attach files from here (repeatable)', repeated)
    .option('--http <[host:]port>', 'serve at /mcp in place of stdio, to holders of a token')
    .option('--allow-host <name>', 'with --http: a further name for Host and Origin (repeatable)', repeated)
    .option('--rate-limit <count>', 'with --http: requests a minute for each token (default: 60000)', positiveInteger)
    .option('-v, --verbose', 'log each request to stderr')
    .action((flags) => run(async (invocation) => (await import('./serve.js')).serve(invocation, flags)));

  withScope(mcp.command('connect <client>'))
    .description('Add postern to claude-code, claude-desktop, cursor, vscode, codex, gemini or opencode')
    .option('--hub', 'add the hub in place of the bridge')
    .option('--print', 'print the entry and change nothing')
    .option('--force', 'replace a different entry of the same name')
    .action((client, flags) => run(async (it) => (await import('./connect.js')).connect(it, client, flags)));
};

export const registerTokens: Register = (program, run) => {
  const token = program.command('token').description('Make and end the tokens of mcp serve --http');
  const load = (): Promise<typeof import('./tokens.js')> => import('./tokens.js');
  withScope(token.command('create <name>'))
    .description('Make a token and print it, this once')
    .option('--approve-over-http', 'let it answer approval requests through the bridge')
    .option('--elicit-approvals', 'put the approvals for its own hub calls to its user')
    .action((name, flags) => run(async (it) => (await load()).create(it, name, flags)));
  token
    .command('list')
    .alias('ls')
    .description('List the tokens by name, with their scopes')
    .option('--json', 'print a JSON array')
    .action((flags) => run(async (it) => (await load()).list(it, flags)));
  token
    .command('revoke <name>')
    .description('End a token at once, on open streams too')
    .action((name) => run(async (it) => (await load()).revoke(it, name)));
};
