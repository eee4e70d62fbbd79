import { join } from 'node:path';
import type { SshSettings } from '../../config/settings.js';
import { within } from '../../lib/deadline.js';
import { expandTilde } from '../../lib/home.js';
import { newId } from '../../lib/ids.js';
import type { Backend, Child } from '../../types/executor.js';
import { runProgram } from '../run.js';
import { makeScratch } from '../scratch.js';
import { DEFINE_END, openShellExecutor } from '../shell/executor.js';
import { failure, type Launcher, launch } from '../shell/launch.js';
import { quoteAll } from '../shell/quote.js';
import { findClient, unavailable } from './containers.js';
import type { BackendContext } from './types.js';

/** Given on the command line, these win over any config file. Nothing of this machine is lent to the other. */
const OPTIONS = [
  'BatchMode=yes',
  'StrictHostKeyChecking=yes',
  'ForwardAgent=no',
  'ForwardX11=no',
  'ClearAllForwardings=yes',
  'RemoteCommand=none',
  'ControlPersist=no',
  'ConnectTimeout=15',
  'ServerAliveInterval=15',
  'LogLevel=ERROR',
];
const RUN = 'POSTERN_RUN';
const LIMIT_MS = 30_000;
const FAREWELL_MS = 3000;

/** Waits for its input to end, as it does when postern or the connection goes, and then ends all that was started. */
const KEEPER = `${DEFINE_END}trap '' HUP PIPE; cat >/dev/null; end ${RUN} "$1" 10`;

/** Another machine, through one connection. It confines nothing there. */
export async function openSsh(settings: SshSettings, context: BackendContext): Promise<Backend> {
  const { host, args } = destination(settings, context);
  const advise = (words: string): string | undefined => adviceOn(words, host);
  const client = findClient(
    { title: 'The ssh back end', programs: ['ssh'], variables: ['SSH_AUTH_SOCK', 'KRB5*'], advise },
    context,
  );
  // OpenSSH for Windows cannot share a connection.
  const scratch = process.platform === 'win32' ? undefined : await makeScratch(context.local);
  const launcher = (master: 'yes' | 'no'): Launcher => {
    const sharing = scratch ? [`ControlMaster=${master}`, `ControlPath=${join(scratch.path, 'ssh')}`] : [];
    const options = [...OPTIONS, ...sharing].flatMap((option) => ['-o', option]);
    return {
      ...client,
      start: (argv) => client.start(['-T', ...options, ...args, '--', host, `exec ${quoteAll(argv)}`]),
    };
  };

  const run = newId();
  let keeper: Child | undefined;
  let lost = false;
  const executor = openShellExecutor(launcher('no'), {
    remote: true,
    env: { [RUN]: run },
    async release() {
      keeper?.stdin.end();
      if (keeper) await within(keeper.exited, FAREWELL_MS);
      await keeper?.stop();
      await scratch?.remove();
    },
  });
  try {
    keeper = await launch(
      launcher('yes'),
      { command: 'sh', args: ['-c', KEEPER, 'sh', run], env: {}, cwd: '/' },
      context,
    );
    void keeper.exited.then(() => {
      lost = true;
    });
    const whereIsHome = { command: 'sh', args: ['-c', 'cd && pwd -P'], env: {}, cwd: '/' };
    const { stdout, stderr } = await runProgram(executor, whereIsHome, { timeoutMs: LIMIT_MS, signal: context.signal });
    const home = stdout.trim();
    if (!home.startsWith('/')) throw failure(client, stderr);
    return { ...executor, confined: false, folders: { home, work: home }, isLost: () => lost };
  } catch (error) {
    await executor.close();
    throw error;
  }
}

function destination(settings: SshSettings, { env, knownPaths }: BackendContext): { host: string; args: string[] } {
  const host = settings.host ?? env.TERMINAL_SSH_HOST;
  if (!host) throw unavailable('The ssh back end has no machine, so nothing was run. Set terminal.ssh_host.');
  const file = (path: string | undefined): string | undefined => path && expandTilde(path, knownPaths.userHome);
  const flags = {
    '-F': file(settings.configFile),
    '-l': settings.user ?? env.TERMINAL_SSH_USER,
    '-p': settings.port?.toString() ?? env.TERMINAL_SSH_PORT,
    '-i': file(settings.keyFile ?? env.TERMINAL_SSH_KEY),
  };
  return { host, args: Object.entries(flags).flatMap(([flag, value]) => (value ? [flag, value] : [])) };
}

function adviceOn(words: string, host: string): string | undefined {
  if (/has changed/i.test(words)) return `Find out why the key of ${host} has changed before you trust it again.`;
  if (/Host key verification/.test(words)) return `Connect once yourself, to check and accept its key: ssh ${host}`;
  if (/Permission denied/.test(words))
    return 'Set terminal.ssh_key, or add your key to ssh-agent: postern cannot type a password.';
  return undefined;
}
