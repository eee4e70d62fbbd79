// The gateway: serves the chat platforms, and runs the jobs and the outbox.
import { hostname } from 'node:os';
import type { Host } from '../../host.js';
import { sleep } from '../../lib/clock.js';
import { errorMessage } from '../../lib/errors.js';
import { newId } from '../../lib/ids.js';
import { ownersOf, variable } from '../../messaging/access.js';
import { pruneAttachments } from '../../messaging/attachments.js';
import { isAway, retryWhileAway } from '../../store/away.js';
import { ApprovalBoard } from './approvals.js';
import { servePlatform } from './platform.js';
import { gatewayLease } from './status.js';
import type { Gateway } from './types.js';

const DAY_MS = 24 * 3_600_000;
const KEEP_IDS_MS = 7 * DAY_MS;
const KEEP_FILES_MS = 30 * DAY_MS;
const RESUME_EVERY_MS = 2_000;
const RESTART_AFTER_MS = 5_000;

/** Serves every platform that has a token, and runs the jobs, until the signal fires or `gateway stop` is run. */
export async function runGateway(host: Host, stopping: AbortSignal, { agent = true } = {}): Promise<void> {
  const { store, clock, home } = host;
  const engine = await host.engine();
  const [name, detail] = [gatewayLease(newId()), { startedAt: clock.now(), machine: hostname() }];
  const presence = await retryWhileAway(() => store.leases.take(name, detail), stopping, clock);
  const signal = AbortSignal.any([stopping, ...(presence ? [presence.dismissed] : [])]);
  const repeat = async (what: string, pauseMs: number, work: () => Promise<unknown>): Promise<void> => {
    while (!signal.aborted) {
      await work().catch((error: unknown) => {
        if (!signal.aborted && !isAway(error)) host.log('error', `${what}: ${errorMessage(error)}`);
      });
      await sleep(pauseMs, signal, clock).catch(() => {});
    }
  };
  const prune = async (): Promise<void> => {
    await store.inbox.prune(clock.now() - KEEP_IDS_MS);
    await store.outbox.prune(clock.now() - KEEP_IDS_MS);
    await store.leases.prune();
    await pruneAttachments(home, clock.now() - KEEP_FILES_MS);
  };

  host.follow();
  if (agent) host.servers.start();
  const serversReady = host.awaitServers(signal).catch(() => {});
  const board = new ApprovalBoard(host, engine);
  const gateway: Gateway = { host, engine, agent, serversReady, board };
  warnOfGaps(gateway);
  try {
    await Promise.all([
      ...engine.platforms.configured.map((platform) => servePlatform(gateway, platform, signal)),
      repeat('approvals', RESTART_AFTER_MS, () => gateway.board.run(signal)),
      repeat('jobs', RESTART_AFTER_MS, () => host.jobs.run(signal)),
      repeat('outbox', RESUME_EVERY_MS, () => engine.resume()),
      repeat('clean-up', DAY_MS, prune),
    ]);
  } finally {
    await presence?.release();
  }
}

function warnOfGaps({ host, engine, agent }: Gateway): void {
  const warn = (text: string): void => host.notify({ level: 'warning', text });
  const { configured } = engine.platforms;
  if (configured.length === 0) warn('No platform has a token, so only jobs run. Add one with: postern gateway setup');
  else if (agent) host.model().catch((error: unknown) => warn(errorMessage(error)));
  for (const name of configured.filter((platform) => ownersOf(host.config, platform).length === 0)) {
    warn(
      `${name} has no owner. Put your user id in ${variable(name, 'ALLOWED_USERS')}; a message to the bot shows it here.`,
    );
  }
}
