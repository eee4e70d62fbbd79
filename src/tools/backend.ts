import { join } from 'node:path';
import type { TerminalSettings } from '../config/settings.js';
import { abortable } from '../lib/clock.js';
import { newId, sha256 } from '../lib/ids.js';
import { proxyOpener } from '../net/index.js';
import type { Backend, Files } from '../types/executor.js';
import type { CallContext } from '../types/tools.js';
import { createJournal } from './files/edit/journal.js';
import { type EditSite, recover } from './files/edit/transaction.js';
import { openSeen } from './files/seen.js';
import type { BuiltinsOptions, Kit } from './kit.js';
import { createSessions } from './terminal/job.js';

/** Keeps the kit of the configured back end. */
export interface Kits {
  /** Opens the back end for the first call, after a failure or its loss, and when its settings have changed. */
  open(context: CallContext): Promise<Kit>;
  /** Undefined where none is open. */
  current(): Promise<Kit | undefined>;
  close(): Promise<void>;
}

type Opening = { key: string; kit: Promise<Kit>; cancel: AbortController; executor?: Backend };

export function keepKits(options: BuiltinsOptions): Kits {
  let latest: Opening | undefined;
  // An edit on this machine that was cut off is settled at once, whether or not a tool is ever called.
  let retiring: Promise<unknown> = recover(editSite(options, options.executor.files));

  const retire = (): void => {
    retiring = Promise.allSettled([retiring, latest && shut(latest)]);
    latest = undefined;
  };
  return {
    async open(context) {
      const key = backendKey(options.settings().terminal);
      if (latest?.key !== key || latest.executor?.isLost?.()) {
        retire();
        const cancel = new AbortController();
        const opening: Opening = {
          key,
          cancel,
          kit: openKit(options, context, AbortSignal.any([cancel.signal, context.signal])),
        };
        opening.kit.then(
          ({ executor }) => {
            opening.executor = executor;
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
  const { sessions, journal, executor } = await kit;
  await sessions.close();
  await journal.idle();
  await executor.close();
}

async function openKit(options: BuiltinsOptions, context: CallContext, signal: AbortSignal): Promise<Kit> {
  const { openBackend } = await import('../sandbox/backends/index.js');
  const { prompter, workspace } = context;
  const executor = await openBackend(options.settings().terminal, {
    local: options.executor,
    env: options.env(),
    knownPaths: options.knownPaths,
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
  const { backend } = options.settings().terminal;
  const whereabouts = backendKey(options.settings().terminal) + (backend === 'ssh' ? '' : workspace);
  const site = editSite(options, executor.files, backend, whereabouts);
  await recover(site);
  const seen = openSeen(join(options.knownPaths.posternHome, 'cache', 'seen'));
  return { ...options, executor, journal: createJournal(site), seen, sessions: createSessions() };
}

/** `whereabouts` tells apart the places that one back end can reach, where the same path is another file. */
function editSite(
  { knownPaths, notify }: BuiltinsOptions,
  files: Files,
  backend = 'local',
  whereabouts = '',
): EditSite {
  const folder = join(knownPaths.posternHome, 'edits');
  const isLocal = backend === 'local';
  const name = isLocal ? backend : `${backend}-${sha256(whereabouts).slice(0, 16)}`;
  return {
    files,
    isLocal,
    note: join(folder, name),
    // Sandboxes and containers can have this machine's files in them.
    lock: join(folder, backend === 'ssh' || backend === 'modal' ? name : 'local'),
    warn: (text) => notify?.({ level: 'warning', text }),
  };
}
