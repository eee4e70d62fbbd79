import { realpath } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Host } from '../../../../host.js';
import { timeLimit } from '../../../../lib/deadline.js';
import { PosternError } from '../../../../lib/errors.js';
import { expandTilde } from '../../../../lib/home.js';
import { counted, oneLine, visible } from '../../../../lib/text.js';
import { refreshDirectory } from '../../../../messaging/targets.js';
import { judgePath } from '../../../../policy/paths.js';
import { isPlatformName, PLATFORM_NAMES } from '../../../../types/platform.js';
import { takeMedia } from '../../../../types/sending.js';
import type { Invocation } from '../../command.js';
import { table } from '../../format.js';
import { readStdinProse } from '../../stdin.js';

export type SendFlags = {
  to?: string;
  file?: string[];
  subject?: string;
  list?: boolean;
  quiet?: boolean;
  json?: boolean;
};

const LIST_LIMIT_MS = 10_000;

const TROUBLE = {
  queued: 'is not sent yet. It stays in the outbox for the gateway or your next send there, so do not repeat it',
  in_doubt: 'may or may not have arrived. Look there before you send it again',
  failed: 'was not delivered',
} as const;

export async function send(invocation: Invocation, words: string[], flags: SendFlags): Promise<number> {
  if (flags.list) return list(invocation, words[0] ?? flags.to, flags);
  if (!flags.to) throw new PosternError('usage', 'Name a target with --to. See them with: postern send --list');
  invocation.requireOwner('send a message');
  const host = await invocation.openHost();
  const to = await host.sender.resolve(flags.to);
  const typed = words.join(' ');
  const isPiped = typed === '-' || (typed === '' && !flags.file && !process.stdin.isTTY);
  // What comes down a pipe may be anyone's text, so only typed text can name a file.
  const { text, paths } = isPiped ? { ...(await readStdinProse(1, invocation)), paths: [] } : takeMedia(typed);
  const files = await Promise.all([...(flags.file ?? []), ...paths].map((given) => attachable(host, given)));
  const subject = flags.subject?.trim() ? `**${oneLine(flags.subject, 200)}**\n\n` : '';

  const delivery = await host.sender.send({ to, text: subject + text, files }, invocation.signal);
  const { status, target, error, messageIds } = delivery;
  const part = messageIds.length > 0 ? ` ${counted(messageIds.length, 'part')} of it did arrive.` : '';
  if (flags.json) invocation.printJson(delivery);
  else if (status !== 'sent') invocation.tell(`postern: The message to ${target} ${TROUBLE[status]}. ${error}${part}`);
  else if (!flags.quiet) invocation.print(`Sent to ${target}.`);
  return status === 'sent' ? 0 : 1;
}

async function attachable(host: Host, typed: string): Promise<string> {
  const given = resolve(host.workspace, expandTilde(typed, host.home.userHome));
  const path = await realpath(given).catch(() => given);
  const denial = judgePath({ kind: 'read', given, path }, host.knownPaths, { protectRuleFiles: false }).find(
    ({ level }) => level === 'deny',
  );
  if (denial) throw new PosternError('bad_attachment', `Cannot attach ${typed}: ${denial.reason}.`);
  return given;
}

async function list(invocation: Invocation, only: string | undefined, flags: SendFlags): Promise<number> {
  if (only !== undefined && !isPlatformName(only)) {
    throw new PosternError('usage', `--list takes one of: ${PLATFORM_NAMES.join(', ')}.`);
  }
  const host = await invocation.openHost();
  const engine = await host.engine();
  const stored = await host.store.directory.list();
  const unlisted = engine.platforms.configured.filter(
    (name) => (only ?? name) === name && !stored.some(({ platform }) => platform === name),
  );
  const signal = AbortSignal.any([invocation.signal, timeLimit(LIST_LIMIT_MS)]);
  await Promise.all(unlisted.map((name) => refreshDirectory(engine.targets, name, signal)));

  const entries = await host.store.directory.list(only);
  if (flags.json)
    invocation.printJson(
      entries.map(({ target, platform, name, type, server }) => ({ target, platform, name, type, server })),
    );
  else if (entries.length === 0)
    invocation.tell('No chat is known yet. Run the gateway and write to the bot, or send to an id.');
  else {
    const rows = entries.map(({ target, type, name, server }) => {
      const label = `${name && (type === 'dm' ? '@' : '#')}${name}${server && ` (${server})`}`;
      return [target, type, oneLine(visible(label), 100)];
    });
    invocation.print(table([['TARGET', 'TYPE', 'NAME'], ...rows]));
  }
  return 0;
}
