import { join } from 'node:path';
import type { TerminalSettings } from '../../config/settings.js';
import { PosternError } from '../../lib/errors.js';
import type { Backend } from '../../types/executor.js';
import { openNative, pathsOf } from '../native/index.js';
import type { BackendContext } from './types.js';

/** Without these, git does not know who commits. */
const GIT_SETTINGS = ['.gitconfig', '.config/git/config', '.config/git/ignore'];

export async function openNativeBackend({ sandbox }: TerminalSettings, around: BackendContext): Promise<Backend> {
  const { read, write } = pathsOf(sandbox, around);
  const { project } = around.knownPaths;
  if (!project && read.length + write.length === 0) {
    throw new PosternError(
      'backend_unavailable',
      `The native sandbox hides the home folder, and ${around.workspace} is no project within it, so nothing was run. ` +
        "Start postern in a project's folder, or list folders under terminal.sandbox.write.",
    );
  }
  const executor = await openNative(
    {
      read: [
        ...read,
        ...(project ? [project] : []),
        ...GIT_SETTINGS.map((name) => join(around.knownPaths.userHome, name)),
      ],
      write,
      programs: [],
      network: sandbox.network,
      variables: (temporary) => ({
        XDG_CACHE_HOME: join(temporary, '.cache'),
        npm_config_cache: join(temporary, '.cache/npm'),
      }),
    },
    around,
  );
  return { ...executor, confined: true };
}
