import { editEnvFile } from '../../../../config/env-file.js';
import type { Host } from '../../../../host.js';
import { timeLimit } from '../../../../lib/deadline.js';
import { errorMessage, PosternError } from '../../../../lib/errors.js';
import { listed, variable } from '../../../../messaging/access.js';
import { openPlatforms } from '../../../../messaging/platforms/index.js';
import { PLATFORM_NAMES, type PlatformName } from '../../../../types/platform.js';
import { askOne, askValue } from '../../ask/menus.js';
import type { Invocation } from '../../command.js';
import { readStdin } from '../../stdin.js';

export type SetupFlags = { owner?: string[]; home?: string };

type Guide = { steps: string; tokens: readonly string[]; userId: RegExp };

const CHECK_LIMIT_MS = 20_000;

const GUIDES: Readonly<Record<PlatformName, Guide>> = {
  telegram: {
    steps: 'In Telegram, send /newbot to @BotFather. It answers with the token.',
    tokens: ['TELEGRAM_BOT_TOKEN'],
    userId: /^\d+$/,
  },
  discord: {
    steps:
      'At https://discord.com/developers/applications make an application. Under Bot, switch on Message Content Intent\n' +
      'and reset the token. Then add the bot to a server of yours.',
    tokens: ['DISCORD_BOT_TOKEN'],
    userId: /^\d+$/,
  },
  slack: {
    steps:
      "At https://api.slack.com/apps make an app from the manifest in postern's docs/platforms.md, and install it.\n" +
      'That gives the bot token (xoxb-). Under Basic Information, make an app token (xapp-) with connections:write.',
    tokens: ['SLACK_BOT_TOKEN', 'SLACK_APP_TOKEN'],
    userId: /^[UW][A-Z0-9]+$/,
  },
};

/** Asks at a terminal. Elsewhere it takes the tokens from the environment, or else from stdin. */
export async function setUp(invocation: Invocation, named: PlatformName | undefined, flags: SetupFlags): Promise<void> {
  invocation.requireOwner('set up a gateway');
  const host = await invocation.openHost();
  const platform = named ?? (await choosePlatform(invocation));
  const tokens = await (invocation.interactive ? askTokens : readTokens)(invocation, host, GUIDES[platform]);
  const account = await check(host, platform, tokens, invocation.signal);

  const allowed = variable(platform, 'ALLOWED_USERS');
  const known = listed(host.config.env, allowed);
  const added =
    flags.owner ?? (invocation.interactive && known.length === 0 ? await askOwner(invocation, platform) : []);
  const wrong = added.find((id) => !GUIDES[platform].userId.test(id));
  if (wrong)
    throw new PosternError(
      'usage',
      `"${wrong}" is no ${platform} user id. A name will not do, since it can change hands.`,
    );
  const owners = [...new Set([...known, ...added])];
  await editEnvFile(host.home, {
    ...tokens,
    ...(owners.length > 0 && { [allowed]: owners.join(',') }),
    ...(flags.home && { [variable(platform, 'HOME_CHANNEL')]: flags.home.replace(`${platform}:`, '') }),
  });
  invocation.print(`${platform} is set up as ${account}, in ${host.home.envFile}.`);
  invocation.tell(
    owners.length > 0
      ? 'Run postern gateway run, and write to the bot.'
      : `It has no owner yet. Run postern gateway run and write to the bot, which tells you your id.\nThen run: postern gateway setup ${platform} --owner ID, and restart the gateway.`,
  );
}

async function check(
  host: Host,
  name: PlatformName,
  tokens: Record<string, string>,
  signal: AbortSignal,
): Promise<string> {
  for (const token of Object.values(tokens)) host.redactor.add(token);
  try {
    const platforms = openPlatforms(
      { ...host.config.env, ...tokens },
      { fetch: host.net.fetch, connect: host.net.connect, clock: host.clock, log: host.log },
    );
    return await (await platforms.open(name)).account(AbortSignal.any([signal, timeLimit(CHECK_LIMIT_MS)]));
  } catch (cause) {
    throw new PosternError('token_unchecked', `Nothing was saved. ${errorMessage(cause)}`, { cause });
  }
}

async function readTokens({ signal }: Invocation, { config }: Host, guide: Guide): Promise<Record<string, string>> {
  const known = guide.tokens.map((name) => config.env[name]?.trim());
  const piped = known.every(Boolean) || process.stdin.isTTY ? [] : ((await readStdin(1, signal)).match(/\S+/g) ?? []);
  const entries = guide.tokens.map((name, at): [string, string] => {
    const token = known[at] || piped.shift();
    if (!token)
      throw new PosternError(
        'usage',
        `${name} is missing. Set it, pipe it in, or run this at a terminal.\n${guide.steps}`,
      );
    return [name, token];
  });
  return Object.fromEntries(entries);
}

async function askTokens(
  { signal, tell }: Invocation,
  { config }: Host,
  guide: Guide,
): Promise<Record<string, string>> {
  const tokens: Record<string, string> = {};
  tell(guide.steps);
  for (const name of guide.tokens) {
    const known = config.env[name]?.trim();
    const message = known ? `${name} (Enter keeps the present one)` : name;
    tokens[name] = (await askValue(message, { secret: true, required: !known }, signal)).trim() || known || '';
  }
  return tokens;
}

async function askOwner({ signal }: Invocation, platform: PlatformName): Promise<string[]> {
  const message = `Your ${platform} user id (Enter if you do not know it)`;
  const problem = (id: string): string | undefined =>
    GUIDES[platform].userId.test(id) ? undefined : 'That is no user id. A name will not do.';
  return (await askValue(message, { secret: false, required: false, problem }, signal)).match(/\S+/g) ?? [];
}

async function choosePlatform({ interactive, signal }: Invocation): Promise<PlatformName> {
  if (!interactive) throw new PosternError('usage', `Name a platform: ${PLATFORM_NAMES.join(', ')}.`);
  const items = PLATFORM_NAMES.map((value) => ({ value, label: value }));
  return (await askOne('Platform', items, signal)) as PlatformName;
}
