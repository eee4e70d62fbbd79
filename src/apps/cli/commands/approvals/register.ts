import { Option } from 'commander';
import type { ApprovalScope } from '../../../../types/prompter.js';
import type { Register } from '../../command.js';
import { positiveInteger } from '../../flags.js';
import type { AuditFlags } from './audit.js';

export const registerApprovals: Register = (program, run) => {
  const approvals = program.command('approvals').description('Answer waiting requests, and see or end standing grants');
  const load = (): Promise<typeof import('./approvals.js')> => import('./approvals.js');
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
        .choices(['once', 'session', 'always', 'rule'])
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
    .action((flags: AuditFlags) => run(async (it) => (await import('./audit.js')).audit(it, flags)));
};
