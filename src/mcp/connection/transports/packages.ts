import { constants, existsSync, statSync } from 'node:fs';
import { copyFile, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { PosternError } from '../../../lib/errors.js';
import { decodeText, makePrivateFolder, readBytesIfPresent } from '../../../lib/files.js';
import { sha256 } from '../../../lib/ids.js';
import { withLock } from '../../../lib/lock.js';
import { oneLine, printable } from '../../../lib/text.js';
import { fetchOnly, packagesOf } from '../../../policy/packages.js';
import type { BackendContext } from '../../../sandbox/backends/types.js';
import { namedVariables, serverEnvironment } from '../../../sandbox/env.js';
import { openNative } from '../../../sandbox/native/index.js';
import { covers, factsOf, namesIn, realPath } from '../../../sandbox/native/view.js';
import { runProgram } from '../../../sandbox/run.js';
import type { SpawnRequest } from '../../../types/executor.js';
import { serverPackagesFolder } from '../../paths.js';
import { npxInstalls } from '../../reach/data.js';
import type { ConnectionOptions } from '../types.js';

type Variables = Record<string, string>;
type Host = Pick<ConnectionOptions<unknown>, 'server' | 'env' | 'home' | 'redactor'>;

/** A cache for one server alone, so that it cannot change what another, or the owner, will run. */
export interface Packages {
  readonly folder: string;
  readonly variables: Variables;
}

const REGISTRY_VARIABLES = [
  'npm_config_registry',
  'UV_DEFAULT_INDEX',
  'UV_INDEX',
  'UV_INDEX_URL',
  'UV_EXTRA_INDEX_URL',
];
const FETCH_LIMIT_MS = 900_000;

/**
 * Undefined unless the request runs a package with `npx` or `uvx`. A server without the whole network cannot download
 * itself, and a way to a registry would be a way out. So that is done once beforehand, into an empty folder, by a
 * sandbox that has neither the project nor the server's keys.
 */
export async function preparePackages(
  request: SpawnRequest,
  isOnline: boolean,
  host: Host,
  around: BackendContext,
): Promise<Packages | undefined> {
  const fetch = fetchOnly(request.command, request.args);
  if (
    !fetch ||
    ['node_modules', 'node_modules/.bin'].some((name) => existsSync(join(request.cwd, name, fetch.operand)))
  ) {
    return undefined;
  }
  const settings = { ...(await ownersRegistries(host)), ...namedVariables(request.env, ['npm_config_*', 'UV_*']) };
  const key = sha256(JSON.stringify([request.command, fetch.args, settings, isOnline]));
  const folder = join(serverPackagesFolder(host.home, host.server.name), key.slice(0, 16));
  const variables = {
    ...settings,
    npm_config_cache: join(folder, 'npm'),
    npm_config_update_notifier: 'false',
    npm_config_audit: 'false',
    UV_CACHE_DIR: join(folder, 'uv'),
    UV_PYTHON_INSTALL_DIR: join(folder, 'python'),
  };
  await makePrivateFolder(isOnline ? folder : dirname(folder));
  if (isOnline) return { folder, variables };

  const done = `${folder}.done`;
  const isDone = (): boolean => existsSync(done) && existsSync(folder);
  const downloadOnce = async (): Promise<void> => {
    if (isDone()) return;
    for (const path of [done, folder]) await rm(path, { recursive: true, force: true });
    await download({ ...request, args: fetch.args }, { folder, variables }, host, around);
    await writeFile(done, '');
  };
  if (!isDone()) await withLock(`${folder}.lock`, downloadOnce, { signal: around.signal, limitMs: FETCH_LIMIT_MS });
  return { folder, variables: { ...variables, npm_config_offline: 'true', UV_OFFLINE: '1' } };
}

/** The reference server for memory saves inside its own package, which is in a cache that may be deleted. */
export async function keptMemory(request: SpawnRequest, ownHome: string, { home, server }: Host): Promise<Variables> {
  const names = packagesOf([request.command, ...request.args]).map(({ name }) => name);
  if (!names.includes('@modelcontextprotocol/server-memory') || request.env.MEMORY_FILE_PATH) return {};
  const file = join(ownHome, 'memory.jsonl');
  const packages = serverPackagesFolder(home, server.name);
  const [newest] = [...namesIn(packages).map((name) => join(packages, name, 'npm')), join(ownHome, '.npm')]
    .flatMap((cache) => npxInstalls(request, realPath(cache) ?? cache))
    .flatMap(({ code }) => ['memory.jsonl', 'memory.json'].map((name) => join(code, 'dist', name)))
    .filter((path) => realPath(path) === path && [packages, ownHome].some((top) => covers(realPath(top) ?? top, path)))
    .sort((a, b) => statSync(b).mtimeMs - statSync(a).mtimeMs);
  if (newest && !factsOf(file)) await copyFile(newest, file, constants.COPYFILE_EXCL);
  return { MEMORY_FILE_PATH: file };
}

/** The addresses alone: `.npmrc` stays hidden, with the tokens in it. */
async function ownersRegistries({ env, home }: Host): Promise<Variables> {
  const npmrc = decodeText((await readBytesIfPresent(join(home.userHome, '.npmrc'))) ?? Buffer.alloc(0));
  const registry = /^\s*registry\s*=\s*"?([^\s"]+)/m.exec(npmrc)?.[1];
  const all = Object.entries({
    ...(registry && { npm_config_registry: registry }),
    ...namedVariables(env, REGISTRY_VARIABLES),
  });
  return Object.fromEntries(all.filter(([, address]) => !address.includes('@')));
}

async function download(
  request: SpawnRequest,
  { folder, variables }: Packages,
  host: Host,
  around: BackendContext,
): Promise<void> {
  await makePrivateFolder(folder);
  const addresses = [...request.args, ...Object.values(variables)].join(' ').match(/https?:\/\/\S+/g) ?? [];
  const hosts = addresses.filter((address) => URL.canParse(address)).map((address) => new URL(address).host);
  const executor = await openNative(
    {
      read: [],
      write: [folder],
      programs: [request.command],
      // Only a host that is named may have a private address, as a mirror's often is.
      network: ['*', ...hosts],
      variables: (temporary) => ({ ...variables, HOME: temporary }),
    },
    around,
  );
  try {
    const plain = { ...request, env: serverEnvironment(request.env), cwd: folder };
    const { code, stderr } = await runProgram(executor, plain, { timeoutMs: FETCH_LIMIT_MS, signal: around.signal });
    if (code === 0) return;
    const words = oneLine(printable(host.redactor.redact(stderr)), 400);
    throw new PosternError('download_failed', `its package could not be downloaded for the sandbox: ${words}`);
  } finally {
    await executor.close();
  }
}
