// The names that both the keeper and the opener of a back end use.

import { join } from 'node:path';
import type { TerminalSettings } from '../config/settings.js';
import type { KnownPaths } from '../types/findings.js';

export const INSTALL_MODAL = { name: 'install_modal_sdk', toolset: 'setup' } as const;

/** What a back end is opened with. A new one ends the background commands, so no other setting may count. */
export function backendKey(terminal: TerminalSettings): string {
  const { backend, sandbox, container, docker, singularityImage, modalImage, ssh } = terminal;
  const read: Record<string, unknown> = {
    auto: sandbox,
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
