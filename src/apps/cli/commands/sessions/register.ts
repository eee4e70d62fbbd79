import type { Register } from '../../command.js';
import { positiveInteger } from '../../flags.js';

export const registerSessions: Register = (program, run) => {
  const sessions = program.command('sessions').description('List, read, export and delete conversations');
  const load = (): Promise<typeof import('./sessions.js')> => import('./sessions.js');
  sessions
    .command('list')
    .alias('ls')
    .description('List conversations, newest first')
    .option('--limit <count>', 'how many', positiveInteger, 50)
    .option('--json', 'print a JSON array')
    .action((flags: { limit: number; json?: boolean }) => run(async (it) => (await load()).list(it, flags)));
  sessions
    .command('show <id>')
    .description('Print a conversation, given its id, the start of one, its title or "latest"')
    .option('--json', 'print what export does')
    .action((id: string, flags: { json?: boolean }) =>
      run(async (it) => (flags.json ? (await load()).exportTo(it, id) : (await load()).show(it, id))),
    );
  sessions
    .command('export <id> [file]')
    .description('Write a whole conversation as JSON, to stdout or a file')
    .action((id: string, file?: string) => run(async (it) => (await load()).exportTo(it, id, file)));
  sessions
    .command('delete <id>')
    .alias('rm')
    .description('Delete a conversation; its calls stay in the audit record')
    .option('-y, --yes', 'do not ask at a terminal')
    .action((id: string, flags: { yes?: boolean }) => run(async (it) => (await load()).remove(it, id, flags)));
};
