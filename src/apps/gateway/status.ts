import type { Host } from '../../host.js';
import { sleep } from '../../lib/clock.js';
import { PosternError } from '../../lib/errors.js';
import { asText } from '../../lib/json.js';
import { areOneProcess, isOnThisMachine, processOf } from '../../lib/lock-owner.js';
import { ownersOf, variable } from '../../messaging/access.js';
import { PLATFORM_NAMES, type PlatformName } from '../../types/platform.js';

export interface PlatformReport {
  readonly name: PlatformName;
  /** `off` without a token, `stopped` while no gateway serves it, and else its connection's state. */
  readonly state: string;
  readonly account: string | null;
  readonly reason: string | null;
  readonly owners: number;
}

export interface GatewayReport {
  readonly running: boolean;
  readonly processes: readonly {
    readonly pid: number;
    readonly machine: string;
    readonly startedAt: string;
    readonly serves: readonly PlatformName[];
  }[];
  readonly platforms: readonly PlatformReport[];
  /** Messages that are stored and not yet answered. */
  readonly inbox: number;
  /** Of the last seven days. */
  readonly outbox: {
    readonly queued: number;
    readonly sent: number;
    readonly inDoubt: number;
    readonly failed: number;
  };
}

const STOP_LIMIT_MS = 20_000;

export function gatewayLease(id: string): string {
  return `gateway:${id}`;
}

export function platformLease(name: PlatformName): string {
  return `platform:${name}`;
}

export async function reportOnGateway({ store, config }: Host): Promise<GatewayReport> {
  const leases = await store.leases.held();
  const processes = leases
    .filter(({ name }) => name.startsWith(gatewayLease('')))
    .map(({ owner, detail }) => ({
      pid: processOf(owner),
      machine: asText(detail.machine) ?? '',
      serves: PLATFORM_NAMES.filter((platform) =>
        leases.some((lease) => lease.name === platformLease(platform) && areOneProcess(lease.owner, owner)),
      ),
      startedAt: new Date(Number(detail.startedAt)).toISOString(),
    }));
  const platforms = PLATFORM_NAMES.map((name): PlatformReport => {
    const { state, account, reason } = leases.find((lease) => lease.name === platformLease(name))?.detail ?? {};
    return {
      name,
      state: asText(state) ?? (config.env[variable(name, 'BOT_TOKEN')]?.trim() ? 'stopped' : 'off'),
      account: asText(account) ?? null,
      reason: asText(reason) ?? null,
      owners: ownersOf(config, name).length,
    };
  });
  const { in_doubt: inDoubt, ...counts } = await store.outbox.counts();
  const inbox = await store.inbox.waiting();
  return { running: processes.length > 0, processes, platforms, inbox, outbox: { ...counts, inDoubt } };
}

/** Asks this machine's gateways to stop, through the store, and waits until they have. Gives their process ids. */
export async function stopGateways({ store, clock }: Host, signal: AbortSignal): Promise<number[]> {
  const local = (await store.leases.held()).filter(
    ({ name, owner }) => name.startsWith(gatewayLease('')) && isOnThisMachine(owner),
  );
  for (const { name } of local) await store.leases.dismiss(name);
  for (const deadline = clock.now() + STOP_LIMIT_MS; ; await sleep(100, signal, clock)) {
    const left = (await store.leases.held()).find(({ name }) => local.some((lease) => lease.name === name));
    if (!left) return local.map(({ owner }) => processOf(owner));
    if (clock.now() > deadline)
      throw new PosternError(
        'gateway_stuck',
        `The gateway has not stopped. End process ${processOf(left.owner)} yourself.`,
      );
  }
}
