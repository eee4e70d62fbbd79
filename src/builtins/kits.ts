import type { TerminalSettings } from '../config/settings.js';
import { abortable } from '../core/clock.js';
import { newId } from '../core/ids.js';
import type { Backend } from '../core/sandbox.js';
import type { CallContext } from '../core/tools.js';
import { proxyOpener } from '../net/index.js';
import { createJournal } from './edit/journal.js';
import type { BuiltinsOptions, Kit } from './kit.js';
import { createSessions } from './terminal/sessions.js';

/** Keeps the kit of the configured back end. */
export interface Kits {
  /** Opens the back end for the first call, after a failure or its loss, and when its settings have changed. */
  open(context: CallContext): Promise<Kit>;
  /** Undefined where none is open. */
  current(): Promise<Kit | undefined>;
  close(): Promise<void>;
}

type Opening = { key: string; kit: Promise<Kit>; cancel: AbortController; place?: Backend };

export function keepKits(options: BuiltinsOptions): Kits {
  let latest: Opening | undefined;
  let retiring: Promise<unknown> = Promise.resolve();

  const retire = (): void => {
    retiring = Promise.allSettled([retiring, latest && shut(latest)]);
    latest = undefined;
  };
  return {
    async open(context) {
      const key = backendKey(options.settings().terminal);
      if (latest?.key !== key || latest.place?.isLost?.()) {
        retire();
        const cancel = new AbortController();
        const opening: Opening = {
          key,
          cancel,
          kit: openKit(options, context, AbortSignal.any([cancel.signal, context.signal])),
        };
        opening.kit.then(
          ({ place }) => {
            opening.place = place;
          },
          () => {
            if (latest === opening) latest = undefined;
          },
        );
        latest = opening;
      }
      return abortable(latest.kit, context.signal);
    },
    current: async () => latest?.kit.catch(() => undefined),
    async close() {
      retire();
      await retiring;
    },
  };
}

/** What a back end is opened with. A new one ends the background commands, so no other setting may count. */
export function backendKey(terminal: TerminalSettings): string {
  const { backend, sandbox, container, docker, singularityImage, modalImage, ssh } = terminal;
  const read: Record<string, unknown> = {
    native: sandbox,
    docker: [container, docker],
    singularity: [container, singularityImage],
    modal: [container, modalImage],
    ssh,
  };
  return JSON.stringify([backend, read[backend]]);
}

async function shut({ kit, cancel }: Opening): Promise<void> {
  cancel.abort();
  const { sessions, place } = await kit;
  await sessions.close();
  await place.close();
}

async function openKit(options: BuiltinsOptions, context: CallContext, signal: AbortSignal): Promise<Kit> {
  const { openBackend } = await import('../sandbox/backends/index.js');
  const { prompter, workspace } = context;
  const place = await openBackend(options.settings().terminal, {
    local: options.place,
    env: options.env(),
    places: options.places,
    workspace,
    signal,
    openProxy: proxyOpener(options.env()),
    confirm:
      prompter &&
      (async (what) => {
        const choices = [{ scope: 'once' as const, stores: '' }];
        return (await prompter.approve({ id: newId(), tool: 'terminal', what, findings: [], choices }, signal)).allow;
      }),
  });
  return { ...options, place, journal: createJournal(place.files), sessions: createSessions() };
}
