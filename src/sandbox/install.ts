import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { makePrivateFolder, move } from '../lib/files.js';
import type { Environment } from '../lib/runtime.js';
import type { Executor } from '../types/executor.js';
import { ownerEnvironment, serverEnvironment } from './env.js';
import { runProgram } from './run.js';

const INSTALL_LIMIT_MS = 900_000;

/**
 * Installs npm packages into a folder, whole or not at all. No package's install script runs. Gives npm's own words
 * where it fails. The caller holds a lock on the folder.
 */
export async function installPackages(
  folder: string,
  dependencies: Readonly<Record<string, string>>,
  { executor, env, signal }: { executor: Executor; env: Environment; signal?: AbortSignal },
): Promise<string | undefined> {
  const staging = `${folder}.part`;
  await rm(staging, { recursive: true, force: true });
  await makePrivateFolder(staging);
  try {
    await writeFile(join(staging, 'package.json'), JSON.stringify({ private: true, dependencies }));
    const npmSettings = Object.entries(env).filter(([name]) =>
      /^npm_config_(registry|cafile|userconfig|cache)$/i.test(name),
    );
    const { code, stderr, timedOut } = await runProgram(
      executor,
      {
        command: 'npm',
        args: ['install', '--omit=optional', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'],
        env: { ...serverEnvironment(env), ...ownerEnvironment(Object.fromEntries(npmSettings)) },
        cwd: staging,
      },
      { timeoutMs: INSTALL_LIMIT_MS, signal },
    );
    if (code !== 0) return timedOut ? 'it took over 15 minutes' : stderr;
    await rm(folder, { recursive: true, force: true });
    await move(staging, folder);
    return undefined;
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}
