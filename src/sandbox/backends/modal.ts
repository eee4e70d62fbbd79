import { Readable, Writable } from 'node:stream';
import type { ContainerSettings, TerminalSettings } from '../../config/settings.js';
import { abortable } from '../../lib/clock.js';
import { timeLimit, within } from '../../lib/deadline.js';
import { errorMessage } from '../../lib/errors.js';
import type { Backend, Child, Exit } from '../../types/executor.js';
import { openShellExecutor } from '../shell/executor.js';
import { failure } from '../shell/launch.js';
import {
  DEFAULT_CPUS,
  DEFAULT_MEMORY_MB,
  FOLDERS,
  IMAGE_LIMIT_MS,
  projectKey,
  refuseUnenforced,
  unavailable,
  variablesOf,
} from './containers.js';
import { loadSdk, type ModalClient, type ModalProcess, type ModalSandbox } from './modal-sdk.js';
import type { BackendContext } from './types.js';

const MODAL = {
  title: 'The modal back end',
  advise: (words: string): string | undefined =>
    /UNAUTHENTICATED/.test(words) ? 'Check MODAL_TOKEN_ID and MODAL_TOKEN_SECRET.' : undefined,
};

/** Modal's own maximum. */
const LIFETIME_MS = 24 * 3600 * 1000;
const LIMIT_MS = 10_000;
const PULSE_MS = 30_000;
const PULSE_FILE = '/tmp/.postern-pulse';
/** The sandbox's first process. It ends the sandbox, which is paid for by the second, once postern has fallen silent. */
const KEEPER = ['sh', '-c', `while sleep 120; do rm ${PULSE_FILE} || exit; done`];
const MAX_WRITE_BYTES = 256 * 1024;

/** One sandbox on Modal for each run of postern. */
export async function openModal(settings: TerminalSettings, context: BackendContext): Promise<Backend> {
  const { container } = settings;
  refuseUnenforced('modal', {
    container_disk: container.diskMb,
    container_pids: container.pids,
    docker_mount_cwd_to_workspace: container.mountWorkspace,
    docker_volumes: container.volumes.length,
  });
  const env = variablesOf(container, context);
  const sandbox = await start(settings, context);
  let lost = false;
  const pulse = setInterval(() => {
    sandbox.exec(['touch', PULSE_FILE], { mode: 'binary' }).catch(() => {
      lost = true;
    });
  }, PULSE_MS).unref();

  const exec = (argv: readonly string[]): Promise<Child> =>
    sandbox.exec([...argv], { mode: 'binary' }).then(asChild, (error: unknown) => {
      lost = true;
      throw failure(MODAL, errorMessage(error));
    });
  const release = (): Promise<void> => {
    clearInterval(pulse);
    return terminate(sandbox);
  };
  const executor = openShellExecutor({ ...MODAL, start: exec }, { remote: true, env, release });
  return { ...executor, confined: true, folders: FOLDERS, isLost: () => lost };
}

async function start({ container, modalImage }: TerminalSettings, context: BackendContext): Promise<ModalSandbox> {
  const { ModalClient } = await loadSdk(context);
  const { MODAL_TOKEN_ID: tokenId, MODAL_TOKEN_SECRET: tokenSecret, MODAL_ENVIRONMENT: environment } = context.env;
  // Its own log would go to stdout.
  const logger = { debug() {}, info() {}, warn() {}, error() {} };
  const client = new ModalClient({ tokenId, tokenSecret, environment, logger });
  if (!client.profile.tokenId && !client.profile.oauthRefreshToken) {
    throw unavailable(
      "The modal back end has no login, so nothing was run. Put MODAL_TOKEN_ID and MODAL_TOKEN_SECRET in postern's .env.",
    );
  }
  const creating = create(client, container, modalImage, projectKey(context));
  try {
    return await abortable(creating, AbortSignal.any([context.signal, timeLimit(IMAGE_LIMIT_MS)]));
  } catch (error) {
    creating.then(terminate, () => {});
    context.signal.throwIfAborted();
    throw failure(MODAL, errorMessage(error));
  }
}

async function create(
  client: ModalClient,
  settings: ContainerSettings,
  image: string,
  project: string,
): Promise<ModalSandbox> {
  const { cpus = DEFAULT_CPUS, memoryMb = DEFAULT_MEMORY_MB } = settings;
  const [app, volume] = await Promise.all([
    client.apps.fromName('postern', { createIfMissing: true }),
    settings.persistent && client.volumes.fromName(`postern-${project}`, { createIfMissing: true }),
  ]);
  return client.sandboxes.create(app, client.images.fromRegistry(image), {
    command: KEEPER,
    workdir: FOLDERS.work,
    timeoutMs: LIFETIME_MS,
    blockNetwork: !settings.network,
    ...(cpus && { cpu: cpus, cpuLimit: cpus }),
    ...(memoryMb && { memoryMiB: memoryMb, memoryLimitMiB: memoryMb }),
    ...(volume && { volumes: { [FOLDERS.work]: volume } }),
  });
}

/** Where Modal cannot be reached, the keeper sees to it. */
async function terminate(sandbox: ModalSandbox): Promise<void> {
  await within(sandbox.terminate(), LIMIT_MS).catch(() => {});
  sandbox.detach();
}

function asChild(process: ModalProcess): Child {
  const writer = process.stdin.getWriter();
  const send = async (bytes: Buffer): Promise<void> => {
    for (let at = 0; at < bytes.length; at += MAX_WRITE_BYTES)
      await writer.write(bytes.subarray(at, at + MAX_WRITE_BYTES));
  };
  const stdin = new Writable({
    write: (bytes: Buffer, _encoding, done) => void send(bytes).then(() => done(), done),
    final: (done) => void writer.close().then(() => done(), done),
  });
  const [stdout, stderr] = [Readable.fromWeb(process.stdout), Readable.fromWeb(process.stderr)];
  for (const pipe of [stdin, stdout, stderr]) pipe.on('error', () => {});
  const exited = process.wait().then(
    (code): Exit => ({ code, signal: null }),
    (): Exit => ({ code: null, signal: 'SIGHUP' }),
  );
  return {
    pid: 0,
    stdin,
    stdout,
    stderr,
    exited,
    async stop() {
      for (const pipe of [stdin, stdout, stderr]) pipe.destroy();
    },
  };
}
