import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { delimiter, isAbsolute, join, resolve } from 'node:path';
import { PosternError } from '../../lib/errors.js';
import { expandTilde } from '../../lib/home.js';
import type { Environment } from '../../lib/runtime.js';
import type { Confinement, DomainProxy, Executor } from '../../types/executor.js';
import type { BackendContext } from '../backends/types.js';
import { findProgram } from '../programs.js';
import { makeScratch } from '../scratch.js';
import { openShellExecutor } from '../shell/executor.js';
import { adviseOnBubblewrap, bubblewrapArguments, RELAY_PORT } from './bubblewrap.js';
import { guardGitFolders } from './git.js';
import { SANDBOX_EXEC, seatbeltArguments } from './seatbelt.js';
import { leadsThrough, planView, realPath, type Wanted } from './view.js';

export interface NativeOptions extends Wanted, Pick<Confinement, 'network'> {
  /** The variables that point programs at folders of the sandbox's own, given its temporary folder. */
  variables(temporary: string): Record<string, string>;
}

export const SYSTEM_PATH = '/usr/local/bin:/usr/bin:/bin:/run/current-system/sw/bin';

/** The operating system's own sandbox: bubblewrap on Linux, Seatbelt on macOS. Each program gets a new one. */
export async function openNative(options: NativeOptions, around: BackendContext): Promise<Executor> {
  const { network } = options;
  const isLinux = process.platform === 'linux';
  const command = findConfiner(options.write, around);
  const view = planView(options, around.knownPaths, around.env);
  const scratch = await makeScratch(around.local);
  let proxy: DomainProxy | undefined;
  let stopGuarding: (() => void) | undefined;
  const release = async (): Promise<void> => {
    stopGuarding?.();
    await proxy?.close();
    await scratch.remove();
  };
  const temporary = join(scratch.path, 'tmp');
  const socket = isLinux ? join(scratch.path, 'proxy') : undefined;
  try {
    stopGuarding = guardGitFolders(view);
    await mkdir(temporary);
    if (typeof network !== 'boolean' && network.length > 0) proxy = await around.openProxy(network, socket);
  } catch (error) {
    await release();
    throw error;
  }

  const plan = {
    view,
    temporary,
    sharesNetwork: network === true,
    proxySocket: proxy && socket,
    proxyPort: proxy?.port,
  };
  const inside = isLinux ? '/tmp' : temporary;
  const env = {
    TMPDIR: inside,
    ...options.variables(inside),
    ...(proxy && proxyVariables(`http://127.0.0.1:${proxy.port ?? RELAY_PORT}`)),
  };
  const walls = isLinux ? bubblewrapArguments : seatbeltArguments;
  return openShellExecutor(
    {
      title: 'The sandbox',
      advise: adviseOnBubblewrap,
      start: (argv) =>
        around.local.spawn({ command, args: [...walls(plan), ...argv], env: { PATH: SYSTEM_PATH }, cwd: '/' }),
    },
    { remote: false, env, release },
  );
}

/** The paths of a confinement, made absolute. Unless `write` says otherwise, the project may be changed. */
export function pathsOf(
  { read, write }: Confinement,
  { knownPaths, workspace }: BackendContext,
): Omit<Wanted, 'programs'> {
  const locate = (given: string): string => {
    const path = resolve(workspace, expandTilde(given, knownPaths.userHome));
    if (existsSync(path)) return path;
    throw new PosternError(
      'backend_unavailable',
      `The sandbox lists ${path}, which does not exist. Make it, or take it out.`,
    );
  };
  const project = knownPaths.project ? [knownPaths.project] : [];
  return { read: read.map(locate), write: write?.map(locate) ?? project };
}

/** Never from a folder that the sandbox can write to, such as a project's `node_modules/.bin`. */
export function findOutside(program: string, write: readonly string[], env: Environment): string | undefined {
  const writable = write.flatMap((path) => realPath(path) ?? []);
  const folders = (env.PATH ?? '').split(delimiter).filter((path) => isAbsolute(path) && !leadsThrough(writable, path));
  return findProgram(program, { PATH: folders.join(delimiter) }, '/')?.path;
}

export function findConfiner(write: readonly string[], { env }: Pick<BackendContext, 'env'>): string {
  if (process.platform === 'darwin') return SANDBOX_EXEC;
  if (process.platform !== 'linux') {
    const message = 'The native sandbox needs Linux or macOS, so nothing was run. Use WSL 2, or the docker back end.';
    throw new PosternError('backend_unavailable', message);
  }
  const found = findOutside('bwrap', write, env);
  if (found) return found;
  const message =
    'The native sandbox needs bubblewrap, so nothing was run. Install it, as with: apt install bubblewrap';
  throw new PosternError('backend_unavailable', message);
}

export function proxyVariables(address: string, direct = ''): Record<string, string> {
  const lower = { http_proxy: address, https_proxy: address, all_proxy: address, no_proxy: direct };
  const upper = Object.entries(lower).map(([name, value]) => [name.toUpperCase(), value]);
  return { ...lower, ...Object.fromEntries(upper), NODE_USE_ENV_PROXY: '1' };
}
