import { existsSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import type { TerminalSettings } from '../../config/settings.js';
import { makePrivateFolder } from '../../lib/files.js';
import { expandTilde } from '../../lib/home.js';
import { newId, sha256 } from '../../lib/ids.js';
import type { Backend } from '../../types/executor.js';
import { makeScratch } from '../scratch.js';
import { openShellExecutor } from '../shell/executor.js';
import {
  type Client,
  FOLDERS,
  findClient,
  IMAGE_LIMIT_MS,
  mountArgument,
  mountsOf,
  refuseUnenforced,
  unavailable,
  variablesOf,
} from './containers.js';
import type { BackendContext } from './types.js';

/** Not APPTAINER_*, which would let the environment add mounts. */
const VARIABLES = ['*_CACHEDIR', '*_TMPDIR', 'APPTAINER_DOCKER_*', 'SINGULARITY_DOCKER_*', 'DBUS_SESSION_BUS_ADDRESS'];

/** A new container for each program, over the same folders. An instance would be a daemon, and outlive postern. */
export async function openSingularity(settings: TerminalSettings, context: BackendContext): Promise<Backend> {
  const { container } = settings;
  refuseUnenforced('singularity', { container_disk: container.diskMb });
  const client = findClient(
    { title: 'The singularity back end', programs: ['apptainer', 'singularity'], variables: VARIABLES, advise },
    context,
  );
  const env = variablesOf(container, context);
  const image = await imageOf(settings.singularityImage, client, context);
  const mounts = await mountsOf(container, context);
  const odd = mounts.find(({ from }) => /[,:]/.test(from));
  if (odd) throw unavailable(`Apptainer cannot mount ${odd.from}, because of the comma or colon in its path.`);
  const scratch = await makeScratch(context.local);
  for (const to of Object.values(FOLDERS).filter((path) => !mounts.some((mount) => mount.to === path))) {
    const from = join(scratch.path, basename(to));
    await makePrivateFolder(from);
    mounts.unshift({ from, to, readOnly: false });
  }
  const exec = [
    ...['--quiet', 'exec', '--containall', '--no-privs', '--no-mount', 'bind-paths,hostfs,cwd'],
    ...['--workdir', scratch.path, '--pwd', '/'],
    ...mounts.flatMap((mount) => [mount.to === FOLDERS.home ? '--home' : '--bind', mountArgument(mount)]),
    ...(container.network ? [] : ['--net', '--network', 'none']),
    ...(container.cpus ? ['--cpus', String(container.cpus)] : []),
    ...(container.memoryMb ? ['--memory', `${container.memoryMb}M`] : []),
    ...(container.pids ? ['--pids-limit', String(container.pids)] : []),
    image,
  ];
  const executor = openShellExecutor(
    { ...client, start: (argv) => client.start([...exec, ...argv]) },
    { remote: false, env, release: scratch.remove },
  );
  return { ...executor, confined: true, folders: FOLDERS };
}

/** A file or folder as it is. What has an address is built once, since each start would otherwise ask its registry. */
async function imageOf(
  source: string,
  client: Client,
  { knownPaths, workspace, signal }: BackendContext,
): Promise<string> {
  if (!/^[a-z-]{2,}:/.test(source)) {
    const path = resolve(workspace, expandTilde(source, knownPaths.userHome));
    if (existsSync(path)) return path;
    throw unavailable(`terminal.singularity_image: ${path} does not exist. Give a file, a folder or docker://NAME.`);
  }
  const file = join(knownPaths.posternHome, 'cache', 'images', `${sha256(source).slice(0, 16)}.sif`);
  if (existsSync(file)) return file;
  const draft = `${file}.${newId()}.part`;
  await makePrivateFolder(dirname(file));
  try {
    await client.run(['--quiet', 'build', draft, source], IMAGE_LIMIT_MS, signal);
    await rename(draft, file);
  } finally {
    await rm(draft, { force: true });
  }
  return file;
}

function advise(words: string): string | undefined {
  if (!/cgroup/i.test(words)) return undefined;
  return 'Limits need cgroups v2 here. To do without, take out terminal.container_cpu, container_memory and container_pids.';
}
