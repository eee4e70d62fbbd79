// One bubblewrap sandbox that lasts for a conversation, with one loopback and one /tmp for all its commands.
import { existsSync, lstatSync, rmSync } from 'node:fs';
import { connect, type Socket } from 'node:net';
import { join } from 'node:path';
import { errorCode, errorMessage, PosternError } from '../../lib/errors.js';
import { newId } from '../../lib/ids.js';
import type { Executor, Files, SpawnRequest } from '../../types/executor.js';
import { findProgram } from '../programs.js';
import { residentArguments, socketRules } from './bubblewrap.js';
import { SYSTEM_PATH } from './index.js';
import {
  acceptConnections,
  type Command,
  connectLauncher,
  type Launcher,
  launcherFiles,
  startCommand,
} from './launcher.js';
import { launcherScript, PROXY_PORT } from './launcher-script.js';
import { mountLive } from './mounts.js';
import { joinSockets, listeningPorts, publishPorts } from './ports.js';
import { accessAt, covers, pinned, type Rule, stampOf, type View } from './view.js';

/** What each system's sandbox does for a conversation. Calls of `enforce` must not overlap. */
export interface Enclosure {
  readonly files: Files;
  /** Starts the sandbox, or brings it in line with the view. True if that took the end of its commands. */
  enforce(view: View): Promise<boolean>;
  isStarted(): boolean;
  /** Whether any process of a command is left. */
  isBusy(): boolean;
  spawn(request: SpawnRequest): Promise<Command>;
  /** The proxy's address, from which it can tell the command with this number. */
  proxyAddress(command: number): string;
  /** Lets commands call this port of this machine's loopback, as far as `mayCall` says. */
  forward(port: number): Promise<void>;
  publishPorts(): Promise<number[]>;
  /** Ends all commands. The next `enforce` starts anew. */
  stop(): Promise<void>;
  close(): Promise<void>;
}

export interface EnclosureOptions {
  readonly local: Executor;
  /** `bwrap` or `sandbox-exec`. */
  readonly confiner: string;
  readonly temporary: string;
  /** postern's sockets and programs for the sandbox, and the writable `config` in it. */
  readonly shared: string;
  readonly sharesNetwork: boolean;
  /** Where the proxy has no socket. */
  readonly proxyPort?: number;
  mayCall(port: number): Promise<boolean>;
  onPortTaken(port: number): void;
}

const PORT_POLL_MS = 250;

export async function openLinuxEnclosure(options: EnclosureOptions): Promise<Enclosure> {
  const { local, temporary, shared, sharesNetwork } = options;
  const perl = findPerl();
  const forwarded = new Set<number>();
  let launcher: Launcher | undefined;
  let commands = 0;
  let sockets: Rule[] = [];
  let mounted = new Map<string, Rule & { stamp?: string }>();

  const running = (): Launcher => {
    if (launcher?.isAlive()) return launcher;
    throw new PosternError('backend_unavailable', 'The sandbox has ended. Try again.');
  };
  const callOut = async (name: string, socket: Socket): Promise<void> => {
    const port = Number(/^port (\d+)$/.exec(name)?.[1]);
    const isAllowed = forwarded.has(port) && (await options.mayCall(port));
    const way = { host: 'localhost', port, allowHalfOpen: true, noDelay: true, autoSelectFamily: true };
    joinSockets(socket, isAllowed ? connect(way).on('error', () => {}) : undefined);
  };
  const connections = await acceptConnections(join(shared, 'launcher'), (name, socket) => void callOut(name, socket));
  const isBusy = (): boolean => commands > 0;
  const ports = publishPorts({
    onTaken: options.onPortTaken,
    async listening() {
      const all = !sharesNetwork && launcher?.isAlive() && isBusy() ? await listeningPorts(launcher.pid) : [];
      return all.filter((port) => port !== PROXY_PORT && !forwarded.has(port));
    },
    async dial(port) {
      const name = newId();
      return (await Promise.all([running().ask('dial', name, port), connections.expect(name)]))[1];
    },
  });
  const poll = setInterval(() => void ports.update(), PORT_POLL_MS).unref();

  async function launch(view: View, more: readonly string[]): Promise<Launcher> {
    const walls = residentArguments({ view, temporary, shared, sharesNetwork });
    const bwrap = [options.confiner, '--info-fd', '3', ...more, ...walls, perl, '-e', launcherScript()];
    const args = ['-c', 'exec "$@" 3>&1', 'sh', ...bwrap];
    return connectLauncher(await local.spawn({ command: '/bin/sh', args, env: { PATH: SYSTEM_PATH }, cwd: '/' }));
  }

  async function start(view: View): Promise<void> {
    await launcher?.stop();
    clearMountPoints(view, temporary);
    // In a user namespace of its own, a command could delete a file that is covered here. The flag came with 0.8.
    const started = await launch(view, ['--unshare-user', '--disable-userns']).catch((error: unknown) => {
      if (!/Unknown option --disable-userns|setuid/.test(errorMessage(error))) throw error;
      return launch(view, []);
    });
    launcher = started;
    if (sharesNetwork) return;
    await Promise.all([started.ask('proxy'), ...[...forwarded].map((port) => started.ask('listen', port))]);
  }

  /** Covers come first and alone, since a command keeps the mounts that it is in when a folder is mounted over them. */
  async function change({ pid }: Launcher, changed: readonly Rule[], rules: readonly Rule[]): Promise<boolean> {
    const before = [...mounted.values()];
    const isCover = ({ path, access }: Rule): boolean => access !== 'write' && accessAt(path, before) === 'write';
    const isTop = (rule: Rule): boolean => !changed.some((other) => other !== rule && covers(other.path, rule.path));
    for (const { path } of new Set([...changed.filter(isCover), ...changed.filter(isTop)])) {
      if (!(await mountLive(local, { perl, pid }, path, rules)) && existsSync(path)) return false;
    }
    return true;
  }

  return {
    files: launcherFiles((...request) => running().ask(...request)),
    async enforce(view) {
      const live = launcher?.isAlive() ? launcher : undefined;
      // On a shared network the sandbox's own sockets are listed too, so none is added while it may have some.
      if (!sharesNetwork || !isBusy()) sockets = socketRules(view.rules);
      // A mount is lost when the file under it is replaced from outside, as git and editors do.
      const rules = pinned([...view.rules, ...sockets]).map((rule) => ({ ...rule, stamp: stampOf(rule.path) }));
      const present = rules.filter(({ stamp }) => stamp !== undefined);
      const changed = present.filter(
        ({ path, access, stamp }) => mounted.get(path)?.access !== access || mounted.get(path)?.stamp !== stamp,
      );
      const wasBusy = changed.length > 0 && isBusy();
      const isKept =
        live !== undefined && (changed.length === 0 || (wasBusy && (await change(live, changed, present))));
      if (!isKept) await start({ ...view, rules: present });
      mounted = new Map(present.map((rule) => [rule.path, rule]));
      return wasBusy && !isKept;
    },
    isStarted: () => launcher?.isAlive() === true,
    isBusy,
    async spawn(request) {
      const command = await startCommand(running(), connections, request);
      commands++;
      return { ...command, gone: command.gone.then(() => void commands--) };
    },
    stop: async () => launcher?.stop(),
    proxyAddress: (command) => `http://127.1.${command >> 8}.${command & 255}:${PROXY_PORT}`,
    async forward(port) {
      if (sharesNetwork || forwarded.has(port)) return;
      if (port < 1024) {
        throw new PosternError('port_unavailable', `The sandbox cannot open port ${port}, or any other below 1024.`);
      }
      try {
        if (launcher?.isAlive()) await launcher.ask('listen', port);
      } catch (error) {
        if (errorCode(error) !== 'EADDRINUSE') throw error;
        throw new PosternError('port_unavailable', `A command in the sandbox listens on port ${port}. Stop it first.`);
      }
      forwarded.add(port);
    },
    publishPorts: ports.update,
    async close() {
      clearInterval(poll);
      await ports.close();
      await launcher?.stop();
      connections.close();
    },
  };
}

/** The system's own, since it also runs outside. */
export function findPerl(): string {
  const found = findProgram('perl', { PATH: SYSTEM_PATH }, '/');
  if (found && !found.addToPath) return found.path;
  const message = 'The native sandbox needs perl, so nothing was run. Install it, as with: apt install perl-base';
  throw new PosternError('backend_unavailable', message);
}

/** bubblewrap would follow a link that an earlier command left where something under the real /tmp is mounted. */
function clearMountPoints({ rules, links }: View, temporary: string): void {
  for (const { path } of [...rules, ...links].filter((each) => each.path.startsWith('/tmp/'))) {
    const point = join(temporary, path.split('/')[2] ?? '');
    if (lstatSync(point, { throwIfNoEntry: false })?.isSymbolicLink()) rmSync(point);
  }
}
