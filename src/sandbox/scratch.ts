import { realpath, rm } from 'node:fs/promises';
import { makeScratchFolder } from '../lib/leftovers.js';
import type { Executor } from '../types/executor.js';
import { runProgram } from './run.js';

export interface Scratch {
  readonly path: string;
  remove(): Promise<void>;
}

/** A private folder whose path is short enough for a socket, as one in macOS's own temporary folder is not. */
export async function makeScratch(local: Executor): Promise<Scratch> {
  const path = await realpath(await makeScratchFolder('/tmp'));
  const remove = (): Promise<void> => rm(path, { recursive: true, force: true });
  // Go leaves its modules in read-only folders.
  const unlock = { command: 'chmod', args: ['-R', 'u+rwX', path], env: {}, cwd: '/' };
  return {
    path,
    remove: () =>
      remove().catch(() =>
        runProgram(local, unlock, { timeoutMs: 10_000 })
          .then(remove)
          .catch(() => {}),
      ),
  };
}
