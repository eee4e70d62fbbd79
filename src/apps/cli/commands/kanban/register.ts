import type { Register } from '../../command.js';
import { positiveInteger } from '../../flags.js';

export const registerKanban: Register = (program, run) => {
  program
    .command('kanban [card]')
    .description("Show the agents' kanban boards, or one card with its history")
    .option('--board <name>', 'show only this board')
    .option('--limit <count>', 'how many cards', positiveInteger, 200)
    .option('--json', 'print JSON')
    .action((card, flags) => run(async (it) => (await import('./kanban.js')).showKanban(it, card, flags)));
};
