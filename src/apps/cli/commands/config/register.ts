import type { Register } from '../../command.js';

export const registerConfig: Register = (program, run) => {
  const config = program.command('config').description('Show, check and change the configuration');
  const load = () => import('./config.js');
  config
    .command('show [key]', { isDefault: true })
    .description('Print the configuration, or one part of it, without secrets and with where each value came from')
    .option('--defaults', 'also print the values that no file sets')
    .option('--json', 'print one JSON object')
    .action((key, flags) => run(async (invocation) => (await load()).show(invocation, key, flags)));
  config
    .command('get <key>')
    .description('Print one value, such as approvals.mode, or its default')
    .option('--json', 'print text as JSON too')
    .action((key, flags) => run(async (invocation) => (await load()).get(invocation, key, flags)));
  config
    .command('set <key> <value>')
    .description("Set one value in this machine's file. A list is written as [a, b]")
    .action((key, value) => run(async (invocation) => (await load()).set(invocation, key, value)));
  config
    .command('unset <key>')
    .description("Remove one value from this machine's file")
    .action((key) => run(async (invocation) => (await load()).unset(invocation, key)));
  config
    .command('check')
    .description('Read the files, start nothing, and exit with 1 on an error')
    .option('--strict', 'exit with 1 on a warning too')
    .action((flags) => run(async (invocation) => (await load()).check(invocation, flags)));
  config
    .command('path')
    .description("Print the path of this machine's file")
    .action(() => run(async (invocation) => (await load()).path(invocation)));
};
