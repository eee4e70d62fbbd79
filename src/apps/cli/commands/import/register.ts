import type { Register } from '../../command.js';
import type { ImportFlags } from './import.js';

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
      run(async (invocation) => (await import('./import.js')).importServers(invocation, file, flags)),
    );
};
