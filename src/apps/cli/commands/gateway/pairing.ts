import { errorMessage, PosternError } from '../../../../lib/errors.js';
import { counted, oneLine, visible } from '../../../../lib/text.js';
import { principalId } from '../../../../messaging/access.js';
import type { PlatformName } from '../../../../types/platform.js';
import type { Invocation } from '../../command.js';
import { isoTime, localTime, table } from '../../format.js';

const shown = (name: string): string => oneLine(visible(name), 60);

export async function list(invocation: Invocation, flags: { json?: boolean }): Promise<void> {
  const { pairings } = (await invocation.openHost()).store;
  const [approved, pending] = await Promise.all([pairings.list(), pairings.pending()]);
  if (flags.json) {
    return invocation.printJson({
      approved: approved.map((pairing) => ({ ...pairing, approvedAt: isoTime(pairing.approvedAt) })),
      pending: pending.map((request) => ({ ...request, createdAt: isoTime(request.createdAt) })),
    });
  }
  const rows = [
    ...approved.map((one) => [one.platform, one.userId, 'guest', localTime(one.approvedAt), shown(one.userName)]),
    ...pending.map((one) => [one.platform, one.userId, 'pending', localTime(one.createdAt), shown(one.userName)]),
  ];
  if (rows.length === 0) return invocation.tell('Nobody is paired. A stranger gets a code by writing to the bot.');
  invocation.print(table([['PLATFORM', 'USER', 'STATE', 'SINCE', 'NAME'], ...rows]));
  if (pending.length > 0) invocation.tell('Ask them for their code, then run: postern pairing approve PLATFORM CODE');
}

export async function approve(invocation: Invocation, platform: PlatformName, code: string): Promise<void> {
  invocation.requireOwner('approve a pairing');
  const host = await invocation.openHost();
  const request = await host.store.pairings.approve(platform, code);
  if (request === 'locked') {
    throw new PosternError('pairing_locked', `After five wrong codes, pairing on ${platform} is locked for an hour.`);
  }
  if (request === 'wrong') {
    throw new PosternError(
      'wrong_code',
      `Nobody on ${platform} holds that code. One lasts an hour; a new message gets a new one.`,
    );
  }
  invocation.print(`${shown(request.userName)} (${principalId(platform, request.userId)}) is now a guest.`);
  if (!host.config.settings.gateway.guestToolsets) {
    invocation.tell('Guests have no tools. To give them MCP servers, list those in gateway.guest_toolsets.');
  }
  const engine = await host.engine();
  if (!engine.platforms.configured.includes(platform)) return;
  await engine
    .send(
      { to: { platform, chatId: request.chatId }, text: 'You are paired. Send your message again.', waitMs: 5_000 },
      invocation.signal,
    )
    .catch((error: unknown) => invocation.tell(`They could not be told: ${host.redactor.redact(errorMessage(error))}`));
}

export async function revoke(invocation: Invocation, platform: PlatformName, userId: string): Promise<void> {
  invocation.requireOwner('revoke a pairing');
  const { pairings, grants } = (await invocation.openHost()).store;
  const principal = principalId(platform, userId);
  if (!(await pairings.revoke(platform, userId))) {
    throw new PosternError('not_paired', `${principal} is not paired. See: postern pairing list`);
  }
  for (const grant of await grants.list()) if (grant.principal === principal) await grants.revoke(grant.id);
  invocation.print(`${principal} is no longer paired.`);
}

export async function clearPending(invocation: Invocation): Promise<void> {
  invocation.requireOwner('clear pairing codes');
  invocation.print(`Cleared ${counted(await (await invocation.openHost()).store.pairings.clearPending(), 'code')}.`);
}
