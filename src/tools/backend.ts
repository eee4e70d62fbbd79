// Where the model's commands run and its files are: keeps the back end that `terminal.backend` names.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { TerminalSettings } from '../config/settings.js';
import { abortable } from '../lib/clock.js';
import type { Backend } from '../types/executor.js';
import type { KnownPaths } from '../types/findings.js';
import type { Plan } from '../types/tools.js';
import type { ExecutorContext, OpenBackend, ToolContext, ToolServices } from './context.js';
import { type DefinedTool, defineTool } from './define.js';

/** Plans a call on the back end, and tells the gate that its actions happen there. */
export async function onBackend<Args>(
  args: Args,
  caller: ToolContext,
  plan: (args: Args, context: ExecutorContext) => Promise<Plan>,
): Promise<Plan> {
  const context = await caller.openBackend();
  return { ...(await plan(args, context)), executor: context.executor };
}

export interface BackendKeeper {
  /** Opens the back end for the first call, after a failure or its loss, and when its settings have changed. */
  open(context: ToolContext): Promise<ExecutorContext>;
  /** Undefined where none is open. */
  current(): Promise<OpenBackend | undefined>;
  close(): Promise<void>;
}

type Opening = { key: string; backend: Promise<OpenBackend>; cancel: AbortController; executor?: Backend };

export function keepBackend(services: ToolServices): BackendKeeper {
  let latest: Opening | undefined;
  // An edit on this machine that was cut off is settled at once, whether or not a tool is ever called.
  let retiring: Promise<unknown> = existsSync(editNote(services.knownPaths, 'local'))
    ? import('./open-backend.js').then(({ settleLocalEdit }) => settleLocalEdit(services))
    : Promise.resolve();

  const retire = (): void => {
    retiring = Promise.allSettled([retiring, latest && shut(latest)]);
    latest = undefined;
  };
  return {
    async open(context) {
      const key = backendKey(services.config().settings.terminal);
      if (latest?.key !== key || latest.executor?.isLost?.()) {
        retire();
        const cancel = new AbortController();
        const signal = AbortSignal.any([cancel.signal, context.signal]);
        const backend = import('./open-backend.js').then(({ open }) => open({ ...context, signal }));
        const opening: Opening = { key, cancel, backend };
        opening.backend.then(
          ({ executor }) => {
            opening.executor = executor;
          },
          () => {
            if (latest === opening) latest = undefined;
          },
        );
        latest = opening;
      }
      return { ...context, ...(await abortable(latest.backend, context.signal)) };
    },
    current: async () => latest?.backend.catch(() => undefined),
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

/** The note of an edit under way on the back end with this name. */
export function editNote({ posternHome }: KnownPaths, name: string): string {
  return join(posternHome, 'edits', name);
}

async function shut({ backend, cancel }: Opening): Promise<void> {
  cancel.abort();
  const { sessions, journal, executor } = await backend;
  await sessions.close();
  await journal.idle();
  await executor.close();
}

export const installModal = defineTool({
  name: 'install_modal_sdk',
  toolset: 'setup',
  internal: true,
  hints: {},
  order: 'alone',
  description: "Install Modal's SDK.",
  parameters: { type: 'object' },
  offer: ({ settings }) => settings.terminal.backend === 'modal' && {},
  plan: async (_args, context): Promise<Plan> => (await import('./open-backend.js')).planModalInstall(context),
});

/** For the first tool of each toolset: tells the model where it works, unless that is plainly here. */
export function describedWithBackend(
  description: string,
): Pick<DefinedTool<ToolContext>, 'offer'> & { description: string } {
  return {
    description,
    offer: ({ settings }) => ({ description: [description, backendNote(settings.terminal)].filter(Boolean).join(' ') }),
  };
}

function backendNote({ backend, sandbox, container }: TerminalSettings): string | undefined {
  if (backend === 'local') return undefined;
  if (backend === 'ssh')
    return "Commands and files are on another machine, not in the user's working folder: use relative paths.";
  if (backend !== 'native') {
    const mounted = container.mountWorkspace ? "is the user's working folder" : 'replaces the working folder';
    return `Commands and files are in a container, where /workspace ${mounted}.${container.network ? '' : ' It has no network.'}`;
  }
  const hosts = typeof sandbox.network === 'boolean' ? [] : sandbox.network;
  const network = sandbox.network === true ? '' : ` Network: ${hosts.join(', ') || 'none'}.`;
  return `Commands and files are in a sandbox. Writable: ${(sandbox.write ?? ['the project']).concat('/tmp').join(', ')}.${network}`;
}
