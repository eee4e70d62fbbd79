import type { ServerResponse } from 'node:http';
import type { Host } from '../../host.js';
import { sleep } from '../../lib/clock.js';

const GATHER_MS = 100;
const STORE_RETRY_MS = 1_000;

/** Tells open pages when to look again. The stream carries nothing but that. */
export class Live {
  /** Why the config on disk is not the one in force. */
  problem: string | null = null;
  readonly #host: Host;
  readonly #pages = new Set<ServerResponse>();
  #due = false;

  constructor(host: Host) {
    this.#host = host;
  }

  subscribe(page: ServerResponse): void {
    page.writeHead(200, { 'content-type': 'text/event-stream' }).write('retry: 1000\n\n');
    this.#pages.add(page);
    page.on('close', () => this.#pages.delete(page));
  }

  changed(): void {
    if (this.#due) return;
    this.#due = true;
    this.#host.clock.after(GATHER_MS, () => {
      this.#due = false;
      for (const page of this.#pages) if (!page.writableNeedDrain) page.write('data: changed\n\n');
    });
  }

  /** Every wake of the event log counts as a change, its slow poll too: logs grow and requests expire unannounced. */
  async follow(signal: AbortSignal): Promise<void> {
    const host = this.#host;
    const unwatch = host.servers.watch(() => this.changed());
    host.follow((problem) => {
      this.problem = problem;
      this.changed();
    });
    const look = async (): Promise<undefined> => void this.changed();
    while (!signal.aborted) {
      await host.store.events.until(look, signal).catch(() => sleep(STORE_RETRY_MS, signal).catch(() => {}));
    }
    unwatch();
  }
}
