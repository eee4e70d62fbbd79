// The executor for this machine: the one spot where postern starts a process.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, statSync } from 'node:fs';
import { Socket } from 'node:net';
import { delimiter, resolve } from 'node:path';
import { errorCode, PosternError } from '../lib/errors.js';
import { CHILD_MARKER, type Child, type Executor, type Exit, type SpawnRequest } from '../types/executor.js';
import { localFiles } from './files.js';
import { findProgram, spelling } from './programs.js';
import { posixTree, type Tree, windowsTree } from './tree.js';
import { createWatchdog, ENLIST, type Watchdog } from './watchdog.js';
import { windowsLaunch, withoutTwins } from './windows.js';

const GRACE_MS = 2000;
const LEFTOVER_CHECK_MS = 2000;

/** This machine, unconfined. */
export function openLocalExecutor(): Executor {
  const watchdog = createWatchdog();
  const children = new Set<Child>();
  let closed = false;

  return {
    files: localFiles,
    async spawn(request) {
      if (closed) throw new PosternError('place_closed', `Cannot start ${request.command}: postern is closing.`);
      const started = start(locate(request), watchdog);
      const { pid } = started;
      if (pid === undefined) throw startFailure(request.command, (await once(started, 'error'))[0]);
      const child = adopt(started, pid, () => {
        children.delete(child);
        watchdog.forget(pid);
      });
      children.add(child);
      watchdog.watch(pid);
      return child;
    },
    async close() {
      closed = true;
      await Promise.all([...children].map((child) => child.stop()));
      watchdog.close();
    },
  };
}

/** The request with its program's full path and its final environment. */
export function locate({ command, args, env: given, cwd }: SpawnRequest): SpawnRequest {
  const env = process.platform === 'win32' ? withoutTwins(given) : given;
  if (!existsSync(cwd) || !statSync(cwd).isDirectory()) {
    throw new PosternError('folder_missing', `Cannot start ${command}: the working folder ${cwd} does not exist.`);
  }
  const found = findProgram(command, env, cwd);
  if (!found) throw new PosternError('program_missing', whyMissing(command, cwd));
  const name = spelling(env, 'PATH');
  const path = found.addToPath ? { [name]: [env[name], found.addToPath].filter(Boolean).join(delimiter) } : {};
  return { command: found.path, args, env: { ...env, ...path, [CHILD_MARKER]: '1' }, cwd };
}

function whyMissing(command: string, cwd: string): string {
  if (/[\\/]/.test(command) && existsSync(resolve(cwd, command))) {
    const mend = process.platform === 'win32' ? 'Name' : 'Make it one (chmod +x), or name';
    return `${command} is not an executable file. ${mend} its interpreter as the command.`;
  }
  let advice = 'Install it, or give its full path.';
  if (/^(?:npx|npm|node)$/.test(command)) advice = 'It comes with Node.js: install that, or give the full path.';
  if (/^uvx?$/.test(command)) advice = 'It comes with uv: install that, or give the full path.';
  if (/^(?:ba)?sh$/.test(command) && process.platform === 'win32')
    advice = 'It comes with Git for Windows: install that.';
  if (/^\S+\s+\S/.test(command)) advice = 'The command is the program alone; its arguments go in args.';
  return `Cannot find the program "${command}". ${advice}`;
}

function start({ command, args, env, cwd }: SpawnRequest, watchdog: Watchdog): ChildProcess {
  try {
    if (process.platform === 'win32') {
      const launch = windowsLaunch({ command, args, env, cwd });
      // Not detached, so that libuv puts it in the job that Windows ends along with postern.
      const options = { env: launch.env, cwd, windowsHide: true, windowsVerbatimArguments: launch.verbatim };
      return spawn(launch.command, launch.args, options);
    }
    const options = { env, cwd, detached: true };
    const list = watchdog.input();
    // A shell drops variables that it has no name for. Such a child is listed by us, a moment after it starts.
    if (!list || Object.keys(env).some((name) => !/^(?!DYLD_)[A-Za-z_]\w*$/.test(name))) {
      return spawn(command, args, options);
    }
    const script = env.PWD === undefined ? `unset PWD; ${ENLIST}` : ENLIST;
    const tied = watchdog.lifeline()?.tie([command, ...args], env);
    try {
      return spawn('/bin/sh', ['-c', script, 'sh', ...(tied?.argv ?? [command, ...args])], {
        ...options,
        env: tied?.env ?? env,
        stdio: ['pipe', 'pipe', 'pipe', list, tied?.descriptor ?? 'ignore'],
      });
    } finally {
      if (tied) closeSync(tied.descriptor);
    }
  } catch (error) {
    throw error instanceof PosternError ? error : startFailure(command, error);
  }
}

/** Node's own message can quote an argument or a variable's value, so only its code is passed on. */
function startFailure(command: string, cause: unknown): PosternError {
  const code = errorCode(cause) ?? 'unknown error';
  const reasons: Record<string, string> = {
    E2BIG: 'its arguments are too long. Put the text in a file',
    ENAMETOOLONG: 'its path or its arguments are too long. Put the text in a file',
    ERR_INVALID_ARG_VALUE: 'an argument or a variable holds a NUL character. Remove it',
  };
  return new PosternError('spawn_failed', `Cannot start ${command}: ${reasons[code] ?? code}.`);
}

/** Calls `release` once the whole tree is gone, because its ids may then be given to strangers. */
function adopt(started: ChildProcess, pid: number, release: () => void): Child {
  const { stdin, stdout, stderr } = started;
  if (!stdin || !stdout || !stderr) throw new Error('A child was started without its pipes');
  // Writing to a child that has ended is no reason to crash; `exited` tells of it.
  for (const emitter of [started, stdin, stdout, stderr]) emitter.on('error', () => {});
  const exited = new Promise<Exit>((done) => started.once('exit', (code, signal) => done({ code, signal })));
  const isRunning = (): boolean => started.exitCode === null && started.signalCode === null;
  const tree: Tree = process.platform === 'win32' ? windowsTree(pid, isRunning) : posixTree(pid);

  let released = false;
  const finish = (): void => {
    if (!released) release();
    released = true;
  };
  const awaitLeftovers = async (): Promise<void> => {
    if (!released && (await tree.isAlive())) setTimeout(awaitLeftovers, LEFTOVER_CHECK_MS).unref();
    else finish();
  };
  void exited.then(awaitLeftovers);

  return {
    pid,
    stdin,
    stdout,
    stderr,
    exited,
    async stop(graceMs = GRACE_MS) {
      if (!released) await tree.end(graceMs);
      finish();
      // A daemon that left the tree may hold the pipes, which must not keep postern alive.
      for (const pipe of [stdin, stdout, stderr]) if (pipe instanceof Socket && !pipe.destroyed) pipe.unref();
    },
  };
}
