import { resolve } from 'node:path';
import { makePrivateFolder } from '../../../lib/files.js';
import { proxyOpener } from '../../../net/index.js';
import { isInside } from '../../../policy/paths.js';
import type { BackendContext } from '../../../sandbox/backends/types.js';
import { locate } from '../../../sandbox/local.js';
import { codeOf } from '../../../sandbox/native/code.js';
import { openNative, pathsOf } from '../../../sandbox/native/index.js';
import { realPath } from '../../../sandbox/native/view.js';
import type { Child, Confinement, SpawnRequest } from '../../../types/executor.js';
import { checkoutFolder, serverHomeFolder } from '../../paths.js';
import type { ConnectionOptions } from '../types.js';
import { preparePackages } from './packages.js';

export type ConfiningHost = Pick<
  ConnectionOptions<unknown>,
  'server' | 'executor' | 'env' | 'workspace' | 'home' | 'knownPaths' | 'redactor'
>;

/** Starts a server in a native sandbox of its own, which goes when the child is stopped. */
export async function spawnConfined(
  asked: SpawnRequest,
  sandbox: Confinement,
  host: ConfiningHost,
  { signal, serverLog }: { signal: AbortSignal; serverLog(text: string): void },
): Promise<Child> {
  const located = locate(asked);
  // These lead into the real home, which is hidden.
  const env = Object.fromEntries(Object.entries(located.env).filter(([name]) => !/^XDG_\w+_(?:HOME|DIR)$/.test(name)));
  const around: BackendContext = {
    local: host.executor,
    env,
    knownPaths: host.knownPaths,
    workspace: host.workspace,
    signal,
    openProxy: proxyOpener(host.env, (target) => serverLog(`--- the sandbox refused a connection to ${target}\n`)),
  };
  const { read, write } = pathsOf(sandbox, around);
  const ownHome = serverHomeFolder(host.home, host.server.name);
  await makePrivateFolder(ownHome);
  const cwd = await host.executor.files.resolve(located.cwd);
  // A folder that the owner chose is shown. The one that postern happens to be in is not shown for that reason alone.
  const isChosen = located.cwd !== resolve(host.workspace) && !isInside(cwd, around.knownPaths.userHome);
  const readable = [...read, checkoutFolder(host.home, host.server.name), ...(isChosen ? [located.cwd] : [])];
  const isShown = [...readable, ...write].some((path) => isInside(realPath(path) ?? path, cwd));
  const request = { ...located, env, cwd: isShown ? cwd : ownHome };
  const packages = await preparePackages(request, sandbox.network === true, host, around);
  const executor = await openNative(
    {
      read: readable,
      write: [...write, ownHome, ...(packages ? [packages.folder] : [])],
      programs: codeOf(request),
      network: sandbox.network,
      variables: () => ({ HOME: ownHome, ...packages?.variables }),
    },
    around,
  );
  try {
    const child = await executor.spawn(request);
    return { ...child, stop: (graceMs) => child.stop(graceMs).finally(executor.close) };
  } catch (error) {
    await executor.close();
    throw error;
  }
}
