// Which back end the model's commands, scripts and file tools get.
import type { Settings } from '../config/settings.js';
import type { SandboxLack, SandboxSupport } from './probe.js';

type Deciding = Pick<Settings, 'terminal' | 'approvals'>;

/** `lack` is set where the default sandbox cannot be had, so that this machine stands in for it. */
export type BackendChoice = { readonly name: string; readonly lack?: SandboxLack };

/** What the settings alone say. `auto` is left only where the probe has to decide. */
export function wantedBackend({ terminal, approvals }: Deciding): string {
  return terminal.backend === 'auto' && approvals.mode === 'off' ? 'local' : terminal.backend;
}

/** A back end that the owner named is never swapped for another, so only the default is probed. */
export async function chooseBackend(settings: Deciding, probe: () => Promise<SandboxSupport>): Promise<BackendChoice> {
  const name = wantedBackend(settings);
  if (name !== 'auto') return { name };
  const support = await probe();
  return support.works ? { name: 'native' } : { name: 'local', lack: support };
}
