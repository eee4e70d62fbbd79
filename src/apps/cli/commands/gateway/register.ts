import { Argument } from 'commander';
import { PLATFORM_NAMES, type PlatformName } from '../../../../types/platform.js';
import type { Register } from '../../command.js';
import { commaSeparated, repeated } from '../../flags.js';
import type { SendFlags } from './send.js';
import type { SetupFlags } from './setup.js';

type Json = { json?: boolean };

const platform = (spelling: string): Argument => new Argument(spelling).choices(PLATFORM_NAMES);

export const registerGateway: Register = (program, run) => {
  const gateway = program
    .command('gateway')
    .description('Answer on Telegram, Discord and Slack, and run scheduled jobs');
  const load = (): Promise<typeof import('./gateway.js')> => import('./gateway.js');
  gateway
    .command('setup')
    .description("Check and save a bot's token, and say who owns it")
    .addArgument(platform('[platform]'))
    .option('--owner <ids>', 'user ids to allow, with commas', commaSeparated)
    .option('--home <chat>', 'the chat for forwarded requests and for sends that name none')
    .action((name: PlatformName | undefined, flags: SetupFlags) =>
      run(async (it) => (await import('./setup.js')).setUp(it, name, flags)),
    );
  gateway
    .command('run')
    .description('Serve every platform that has a token, in the foreground')
    .option('--no-agent', 'only store messages, for a client of mcp serve to answer')
    .action((flags: { agent: boolean }) => run(async (it) => (await load()).serve(it, flags)));
  gateway
    .command('status')
    .description('Show each platform, and what waits in the inbox and the outbox')
    .option('--json', 'print a JSON object')
    .action((flags: Json) => run(async (it) => (await load()).status(it, flags)));
  gateway
    .command('stop')
    .description('Stop the gateways of this machine')
    .action(() => run(async (it) => (await load()).stop(it)));
  gateway
    .command('install')
    .description('Write a systemd or launchd unit that runs the gateway in this folder')
    .option('--print', 'print the unit, and write nothing')
    .action((flags: { print?: boolean }) => run(async (it) => (await load()).install(it, flags)));
};

export const registerPairing: Register = (program, run) => {
  const pairing = program.command('pairing').description('Let guests use the bot, by the code that it gave them');
  const load = (): Promise<typeof import('./pairing.js')> => import('./pairing.js');
  pairing
    .command('list')
    .alias('ls')
    .description('List the guests, and those who hold a code')
    .option('--json', 'print a JSON object')
    .action((flags: Json) => run(async (it) => (await load()).list(it, flags)));
  pairing
    .command('approve')
    .description('Make the holder of a code a guest')
    .addArgument(platform('<platform>'))
    .argument('<code>')
    .action((name: PlatformName, code: string) => run(async (it) => (await load()).approve(it, name, code)));
  pairing
    .command('revoke')
    .description("End a guest's access and grants, in running gateways too")
    .addArgument(platform('<platform>'))
    .argument('<user>', 'their user id')
    .action((name: PlatformName, user: string) => run(async (it) => (await load()).revoke(it, name, user)));
  pairing
    .command('clear-pending')
    .description('Make every code that is out worthless')
    .action(() => run(async (it) => (await load()).clearPending(it)));
};

export const registerSend: Register = (program, run) => {
  program
    .command('send')
    .description('Send a message or files to a chat. It needs no running gateway')
    .argument('[text...]', 'Markdown; without it or a file, or with -, stdin is read')
    .option('-t, --to <target>', 'platform, platform:chat_id[:thread_id] or platform:#name')
    .option('-f, --file <path>', 'attach a file; repeatable', repeated)
    .option('-s, --subject <line>', 'a first line, in bold')
    .option('-l, --list', 'list the known targets, of one platform if it is named')
    .option('-q, --quiet', 'print nothing on success')
    .option('--json', 'print JSON')
    .action((words: string[], flags: SendFlags) =>
      run(async (it) => (await import('./send.js')).send(it, words, flags)),
    );
};
