// Whether the native sandbox works on this machine, and what would enable it.
import { existsSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { release } from 'node:os';
import { dirname, join } from 'node:path';
import { abortable } from '../lib/clock.js';
import { errorMessage, PosternError } from '../lib/errors.js';
import { makePrivateFolder, writeAtomic } from '../lib/files.js';
import type { Home } from '../lib/home.js';
import { sha256 } from '../lib/ids.js';
import type { Environment } from '../lib/runtime.js';
import { oneLine, printable } from '../lib/text.js';
import type { Executor } from '../types/executor.js';
import type { KnownPaths } from '../types/findings.js';
import { findConfiner, openNative, SYSTEM_PATH } from './native/index.js';
import { findProgram } from './programs.js';
import { runProgram } from './run.js';
import { makeScratch } from './scratch.js';

export interface ProbeContext {
  /** This machine. */
  readonly executor: Executor;
  readonly env: Environment;
  readonly home: Pick<Home, 'cache'>;
  readonly knownPaths: KnownPaths;
}

/** Each is a sentence. `fix` holds the one command that enables the sandbox, where there is one. */
export type SandboxLack = { readonly works: false; readonly reason: string; readonly fix: string };
export type SandboxSupport = { readonly works: true } | SandboxLack;

export interface ProbeOptions {
  readonly signal?: AbortSignal;
  /** Tests again whatever is remembered: for `doctor`, and after a sandbox has failed to start. */
  readonly fresh?: boolean;
}

const VERSION = 1;
const LIMIT_MS = 60_000;
const APPARMOR_SWITCH = '/proc/sys/kernel/apparmor_restrict_unprivileged_userns';
const DEBIAN_SWITCH = '/proc/sys/kernel/unprivileged_userns_clone';
const NAMESPACE_LIMIT = '/proc/sys/user/max_user_namespaces';
const INSTALLERS = {
  'apt-get': 'apt install bubblewrap',
  dnf: 'dnf install bubblewrap',
  pacman: 'pacman -S bubblewrap',
  zypper: 'zypper install bubblewrap',
  apk: 'apk add bubblewrap',
};

/** Run in the folder that may be written, with Node, a folder that may only be read, and a file that is not shown. */
const TRIAL = `set -e
own=$(mktemp); echo a > "$own"; cat "$own" "$2/shown" > made; rm "$own"
"$1" -e 'fs.appendFileSync("made", os.tmpdir())'
if [ -d /Library/Developer/CommandLineTools ]; then /usr/bin/git --version; fi
(echo a > "$2/escaped") 2>/dev/null || :
cat "$3" 2>/dev/null || :`;

/** What is under way, by its file in the cache: servers start together, and beside the first command. */
const trials = new Map<string, Promise<SandboxSupport>>();
const notices = new Set<string>();

/**
 * Only "works" is taken from the cache. A failure is quick to repeat, and one that has passed must not leave programs
 * unconfined. For the same reason this rejects, and gives no verdict, where the test itself cannot be made.
 */
export async function probeSandbox(context: ProbeContext, options: ProbeOptions = {}): Promise<SandboxSupport> {
  const { signal = new AbortController().signal, fresh = false } = options;
  if (process.platform !== 'linux' && process.platform !== 'darwin') {
    const fix =
      process.platform === 'win32' ? 'Run postern in WSL 2, which this installs: wsl --install' : 'Use a container.';
    return { works: false, reason: 'The sandbox needs Linux or macOS.', fix };
  }
  const confiner = confinerOf(context);
  if (!confiner) return { works: false, reason: 'The sandbox needs bubblewrap.', fix: howToInstall(context.env) };
  // A conversation's sandbox is run by the system's perl, which the trial below does without.
  if (process.platform === 'linux' && !findProgram('perl', { PATH: SYSTEM_PATH }, '/'))
    return {
      works: false,
      reason: 'The sandbox needs perl.',
      fix: howToInstall(context.env).replace('bubblewrap', 'perl'),
    };

  const file = join(context.home.cache, 'sandbox.json');
  const record = JSON.stringify({ version: VERSION, worksWith: circumstances(confiner) });
  if (!fresh && textOf(file) === record) return { works: true };
  // One that its own caller gave up has no verdict.
  const running = fresh ? undefined : trials.get(file)?.catch(() => undefined);
  const shared = running && (await abortable(running, signal));
  if (shared) return shared;
  const trial = judge(confiner, { file, record }, context, signal).finally(() => trials.delete(file));
  trials.set(file, trial);
  return trial;
}

async function judge(
  confiner: string,
  { file, record }: { file: string; record: string },
  context: ProbeContext,
  signal: AbortSignal,
): Promise<SandboxSupport> {
  const fault = await tryOut(confiner, context, signal);
  if (fault === undefined) {
    await remember(context, file, record);
    return { works: true };
  }
  await rm(file, { force: true }).catch(() => {});
  return { works: false, reason: `The sandbox fails its test: ${fault}.`, fix: howToMend(confiner) };
}

/** The words for the user, the first time that this lack is met in this home. Undefined after that. */
export async function lackNotice(context: Pick<ProbeContext, 'home'>, lack: SandboxLack): Promise<string | undefined> {
  const file = join(context.home.cache, 'sandbox-notice.json');
  const record = JSON.stringify({ version: VERSION, said: lack.fix });
  if (notices.has(file) || textOf(file) === record) return undefined;
  notices.add(file);
  await remember(context, file, record);
  notices.delete(file);
  return `${lack.reason} Without it, commands and local servers run with all of your rights. ${lack.fix}`;
}

function confinerOf({ env, knownPaths: { project } }: ProbeContext): string | undefined {
  try {
    return findConfiner(project ? [project] : [], { env });
  } catch {
    return undefined;
  }
}

/** All that is known to change the result, short of a change to a running system's security policy. */
function circumstances(confiner: string): string {
  const program = statSync(confiner, { throwIfNoEntry: false });
  const switches = [APPARMOR_SWITCH, DEBIAN_SWITCH, NAMESPACE_LIMIT, '/proc/sys/kernel/random/boot_id'].map(textOf);
  const limits = textOf('/proc/self/status')?.match(/^(?:Seccomp|NoNewPrivs|CapEff).*/gm);
  const container = existsSync('/proc/self/ns/user') && readlinkSync('/proc/self/ns/user');
  const system = [release(), process.getuid?.(), process.execPath, container, limits, switches];
  return sha256(JSON.stringify([confiner, program?.ino, program?.ctimeMs, system]));
}

/** What went wrong, or undefined. */
async function tryOut(confiner: string, context: ProbeContext, signal: AbortSignal): Promise<string | undefined> {
  const { executor, env, knownPaths } = context;
  const scratch = await makeScratch(executor);
  const [open, shut, secret] = [join(scratch.path, 'open'), join(scratch.path, 'shut'), join(scratch.path, 'secret')];
  try {
    await Promise.all([mkdir(open), mkdir(shut)]);
    await Promise.all([writeFile(join(shut, 'shown'), 'b'), writeFile(secret, 'secret')]);
    const sandbox = await openNative(
      { read: [shut], write: [open], programs: [], network: false, variables: () => ({}) },
      {
        local: executor,
        env: { ...env, PATH: dirname(confiner) },
        knownPaths,
        workspace: open,
        signal,
        openProxy: () => Promise.reject(new Error('The test has no network')),
      },
    );
    const args = ['-c', TRIAL, 'sh', process.execPath, shut, secret];
    const request = { command: 'sh', args, env: { PATH: `/usr/bin:/bin:${env.PATH ?? ''}` }, cwd: open };
    const ran = await runProgram(sandbox, request, { timeoutMs: LIMIT_MS, signal }).finally(sandbox.close);
    if (ran.timedOut) throw new PosternError('timeout', `The sandbox did not pass its test in ${LIMIT_MS / 1000} s.`);
    if (existsSync(join(shut, 'escaped'))) return 'it let a write through';
    if (ran.stdout.includes('secret')) return 'it let a hidden file be read';
    if (ran.code === 0 && textOf(join(open, 'made'))?.startsWith('a\nb/')) return undefined;
    return oneLine(printable(ran.stderr), 300).replace(/\.$/, '') || 'programs do not run in it';
  } catch (error) {
    signal.throwIfAborted();
    const words = /nothing was run: (?!no answer in)(.*?)\. [A-Z]/.exec(errorMessage(error))?.[1];
    if (words === undefined) throw error;
    return words;
  } finally {
    await scratch.remove();
  }
}

function howToInstall(env: Environment): string {
  const found = Object.entries(INSTALLERS).find(([program]) => findProgram(program, env, '/'));
  return found ? `To enable it, run: ${asRoot(found[1])}` : 'To enable it, install the package bubblewrap.';
}

function howToMend(confiner: string): string {
  if (process.platform === 'darwin') {
    return 'It cannot start inside another sandbox. If this is not one, run: xcode-select --install';
  }
  if (textOf(APPARMOR_SWITCH)?.trim() === '1') {
    const profile = `abi <abi/4.0>, profile bwrap ${confiner} flags=(unconfined) { userns, }`;
    const file = '/etc/apparmor.d/bwrap';
    const command = `echo '${profile}' | ${asRoot(`tee ${file}`)} && ${asRoot(`apparmor_parser -r ${file}`)}`;
    return `AppArmor stops it. To enable it, run: ${command}`;
  }
  const setting = (value: string): string => `To enable it, run: ${asRoot(`sysctl -w ${value}`)}`;
  if (textOf(DEBIAN_SWITCH)?.trim() === '0') return setting('kernel.unprivileged_userns_clone=1');
  if (textOf(NAMESPACE_LIMIT)?.trim() === '0') return setting('user.max_user_namespaces=15000');
  if (/-Microsoft$/.test(release())) return 'To enable it, run this in Windows: wsl --set-version DISTRIBUTION 2';
  return 'It needs user namespaces, which most containers forbid. See docs/sandboxes.md.';
}

function asRoot(command: string): string {
  return process.getuid?.() === 0 ? command : `sudo ${command}`;
}

/** A home that cannot be written costs only another test. */
async function remember({ home }: Pick<ProbeContext, 'home'>, file: string, record: string): Promise<void> {
  await makePrivateFolder(home.cache)
    .then(() => writeAtomic(file, record))
    .catch(() => {});
}

function textOf(path: string): string | undefined {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return undefined;
  }
}
