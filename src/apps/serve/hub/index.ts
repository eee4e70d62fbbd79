import { realpathSync } from 'node:fs';
import { hostname } from 'node:os';
import type { Host } from '../../../host.js';
import { abortable } from '../../../lib/clock.js';
import { PosternError } from '../../../lib/errors.js';
import type { Home } from '../../../lib/home.js';
import { sha256 } from '../../../lib/ids.js';
import type { Environment } from '../../../lib/runtime.js';
import { HUBS_ABOVE, HUBS_BEHIND } from '../../../types/clients.js';
import type { Service } from '../service.js';
import { Catalog } from './catalog.js';
import { type Hub, HubOffering } from './offering.js';

/** A chain of copied configs would have a new id at every step. */
const MAX_DEPTH = 8;

export interface HubOptions {
  readonly id: string;
  /** The servers to start. Absent means all. */
  readonly servers?: readonly string[];
  readonly keepNames?: boolean;
  readonly toolSearch?: boolean;
  readonly signal: AbortSignal;
}

/**
 * A hub is its config file on its machine. Gives its id, and the environment by which a hub among its local servers can
 * tell that it is this one again. Throws if that is what this one is.
 */
export function identifyHub({ configFile }: Home, env: Environment): { id: string; env: Environment } {
  const id = sha256(`${hostname()}\n${realPath(configFile)}`).slice(0, 16);
  const above = env[HUBS_ABOVE]?.split(',') ?? [];
  if (!above.includes(id) && above.length < MAX_DEPTH)
    return { id, env: { ...env, [HUBS_ABOVE]: [...above, id].join() } };
  throw new PosternError(
    'hub_lists_itself',
    `A hub cannot list itself, and a server in ${configFile} leads back to it. Remove that entry with: postern mcp remove NAME`,
  );
}

/** Starts the servers, and offers them all as one. */
export function createHub(
  host: Host,
  { id, servers, signal, keepNames = false, toolSearch = false }: HubOptions,
): Service {
  const catalog = new Catalog(host, { id, keepNames });
  const open = new Set<HubOffering>();
  let isAnnouncing = false;
  const changed = (): void => {
    catalog.forget();
    if (isAnnouncing) return;
    isAnnouncing = true;
    setImmediate(() => {
      isAnnouncing = false;
      for (const offering of open) offering.announceChanges();
    });
  };
  host.servers.watch(changed);
  host.servers.start(servers);
  const started = host.awaitServers(signal).catch(() => {});
  const current: Hub['current'] = async (cancelled) => {
    await abortable(started, cancelled);
    // The owner may have logged in meanwhile, and a server without known tools gets no call that would find that out.
    const locked = host.servers.reports().filter(({ status, tools }) => status === 'needsLogin' && tools.length === 0);
    if (locked.length > 0)
      host.servers.start(locked.map(({ name }) => name).filter((name) => servers?.includes(name) ?? true));
    // This also takes in a review that the owner made in another process.
    await host.servers.settled(cancelled);
    catalog.forget();
  };
  return {
    toolListMeta: () => ({ [HUBS_BEHIND]: [...catalog.now.hubs] }),
    open(client, outlet) {
      const offering = new HubOffering({ host, catalog, toolSearch, current }, client, outlet);
      open.add(offering);
      client.gone.addEventListener('abort', () => {
        open.delete(offering);
        host.servers.endConversation(client.conversationId).catch(() => {});
      });
      return offering.offering;
    },
  };
}

function realPath(file: string): string {
  try {
    return realpathSync(file);
  } catch {
    return file;
  }
}
