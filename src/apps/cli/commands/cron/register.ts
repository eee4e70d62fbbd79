import { type Command, InvalidArgumentError } from 'commander';
import type { Register } from '../../command.js';
import { commaSeparated, positiveInteger } from '../../flags.js';
import type { JobFlags } from './change.js';

type Json = { json?: boolean };

const changes = (): Promise<typeof import('./change.js')> => import('./change.js');
const reports = (): Promise<typeof import('./report.js')> => import('./report.js');

export const registerCron: Register = (program, run) => {
  const cron = program.command('cron').description('Schedule prompts, which the gateway then runs');
  registerReports(cron, run);
  withJobFlags(cron.command('add').alias('create').description('Schedule a job'))
    .argument('<schedule>', '"every 2h", "weekdays at 9am", "0 9 * * 1-5", "in 30m" or an ISO time')
    .argument('<prompt>', 'what to do each time; - reads stdin')
    .action((schedule: string, prompt: string, flags: JobFlags) =>
      run(async (it) => (await changes()).add(it, { ...flags, schedule, prompt })),
    );
  withJobFlags(cron.command('edit <job>').description('Change a job, given its id or name; "" clears a setting'))
    .option('--schedule <schedule>', 'a new schedule')
    .option('--prompt <prompt>', 'a new prompt; - reads stdin')
    .action((job: string, flags: JobFlags) => run(async (it) => (await changes()).edit(it, job, flags)));
  cron
    .command('pause <job>')
    .description('Stop a job from firing')
    .action((job: string) => run(async (it) => (await changes()).pause(it, job)));
  cron
    .command('resume <job>')
    .description('Let a paused job fire again, from its next time on')
    .action((job: string) => run(async (it) => (await changes()).resume(it, job)));
  cron
    .command('remove <job>')
    .aliases(['rm', 'delete'])
    .description('Delete a job and the record of its runs')
    .action((job: string) => run(async (it) => (await changes()).remove(it, job)));
  cron
    .command('run <job>')
    .description('Run a job now, here, and deliver its answer; its schedule stays as it is')
    .option('--json', 'print the run as JSON')
    .action((job: string, flags: Json) => run(async (it) => (await changes()).run(it, job, flags)));
  cron
    .command('tick')
    .description('Run the jobs that are due and exit, in place of a gateway')
    .action(() => run(async (it) => (await changes()).tick(it)));
};

const registerReports: Register = (cron, run) => {
  cron
    .command('list')
    .alias('ls')
    .description('List jobs')
    .option('--all', 'also those that have made all their runs')
    .option('--json', 'print a JSON array')
    .action((flags: Json & { all?: boolean }) => run(async (it) => (await reports()).list(it, flags)));
  cron
    .command('show <job>')
    .description('Print all that a job will do')
    .option('--json', 'print a JSON object')
    .action((job: string, flags: Json) => run(async (it) => (await reports()).show(it, job, flags)));
  cron
    .command('runs [job]')
    .alias('history')
    .description('List runs, newest first, with why any failed')
    .option('--limit <count>', 'how many', positiveInteger, 20)
    .option('--json', 'print a JSON array')
    .action((job: string | undefined, flags: Json & { limit: number }) =>
      run(async (it) => (await reports()).runs(it, job, flags)),
    );
  cron
    .command('status')
    .description('Say whether a gateway is there to fire jobs, and exit 1 if not')
    .option('--json', 'print a JSON object')
    .action((flags: Json) => run(async (it) => (await reports()).status(it, flags)));
};

function withJobFlags(command: Command): Command {
  return command
    .option('--name <name>', 'what to call it')
    .option(
      '--deliver <targets>',
      'such as telegram or discord:#general; all for the home channels; or local',
      commaSeparated,
    )
    .option('--repeat <count>', 'stop after so many runs; 0 for never', countOrZero)
    .option('--timezone <zone>', "such as Europe/Berlin; else the config's timezone, else this machine's")
    .option('-t, --toolsets <names>', 'only these toolsets and servers, which must then be up; or all', commaSeparated)
    .option('--skill <name>', 'a skill to follow; repeatable', (name, earlier: string[] = []) => [...earlier, name])
    .option('--workdir <folder>', "where it works; else in the gateway's folder")
    .option('-m, --model <name>', 'instead of the configured model')
    .option('--provider <name>', 'instead of the configured provider')
    .option('--json', 'print the job as JSON');
}

function countOrZero(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number, 0 or more.');
}
