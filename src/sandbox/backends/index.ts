// Opens the executor that `terminal.backend` names.
import type { TerminalSettings } from '../../config/settings.js';
import { PosternError } from '../../lib/errors.js';
import type { Backend } from '../../types/executor.js';
import type { BackendContext } from './types.js';

/** Opens the back end that the settings name, or fails. An owner who asked for one never gets another instead. */
export async function openBackend(settings: TerminalSettings, context: BackendContext): Promise<Backend> {
  switch (settings.backend) {
    case 'local':
      // The executor itself belongs to the host.
      return { ...context.local, confined: false, close: async () => {} };
    case 'native':
      return (await import('./native.js')).openNativeBackend(settings, context);
    case 'docker':
      return (await import('./docker.js')).openDocker(settings, context);
    case 'singularity':
      return (await import('./singularity.js')).openSingularity(settings, context);
    case 'ssh':
      return (await import('./ssh.js')).openSsh(settings.ssh, context);
    case 'modal':
      return (await import('./modal.js')).openModal(settings, context);
    default:
      throw new PosternError(
        'backend_unavailable',
        `terminal.backend is "${settings.backend}", which postern does not have, so nothing was done. ` +
          'The owner can set it to native, docker, singularity, ssh or modal, or to local for no confinement.',
      );
  }
}
