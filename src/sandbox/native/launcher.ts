// postern's end of the launcher: its requests, and the commands and files that they make. No reply is trusted.
import { once } from 'node:events';
import { createServer, type Socket } from 'node:net';
import { constants } from 'node:os';
import { createInterface } from 'node:readline';
import { getSystemErrorName } from 'node:util';
import { abortable } from '../../lib/clock.js';
import { within } from '../../lib/deadline.js';
import { errorCode, PosternError } from '../../lib/errors.js';
import { newId } from '../../lib/ids.js';
import {
  CHILD_MARKER,
  type Child,
  type Exit,
  type FileKind,
  type Files,
  type SpawnRequest,
} from '../../types/executor.js';
import { ifAbsent } from '../files.js';
import { failure } from '../shell/launch.js';
import { adviseOnBubblewrap } from './bubblewrap.js';
import { NAME_BYTES } from './launcher-script.js';

type Word = string | number | Uint8Array;
export type Ask = (verb: string, ...words: Word[]) => Promise<Buffer>;

/** A command. `gone` resolves when the last of its descendants has ended. */
export type Command = Child & { readonly gone: Promise<void> };

export interface Launcher {
  /** Of the launcher, as this machine numbers it. */
  readonly pid: number;
  readonly ask: Ask;
  isAlive(): boolean;
  /** Undefined if the sandbox ends first. */
  unlessEnded<T>(work: Promise<T>): Promise<T | undefined>;
  /** Ends every process in the sandbox. */
  stop(): Promise<void>;
}

/** The socket through which the sandbox's processes hand postern their streams. */
export interface Connections {
  /** Undefined if none of this name comes in time. */
  expect(name: string): Promise<Socket | undefined>;
  close(): void;
}

const START_LIMIT_MS = 60_000;
const REPLY_LIMIT_MS = 120_000;
const MAX_FILE_BYTES = 64 << 20;
const MAX_CONNECTIONS = 1024;
const GRACE_MS = 2000;
const KILL_ROUNDS = 40;
const KILLED: Exit = { code: null, signal: 'SIGKILL' };
const KINDS: Readonly<Record<number, FileKind>> = { 4: 'folder', 8: 'file', 10: 'link' };
const FAULTS: Readonly<Record<string, string>> = {
  not_a_file: 'it is not a regular file',
  ENOENT: 'it does not exist',
  ENOTDIR: 'a part of its path is no folder',
  ENOTEMPTY: 'the folder is not empty',
  EACCES: 'permission is denied',
  EROFS: 'it is read-only in the sandbox',
  ENOSPC: 'the disk is full',
  ELOOP: 'it is a link, or leads through too many',
};

/** `child` is bubblewrap, whose output begins with its own report in JSON. Resolves once the launcher answers. */
export async function connectLauncher(child: Child): Promise<Launcher> {
  const waiting: { resolve(bytes: Buffer): void; reject(error: Error): void }[] = [];
  let [chunks, size, needed, pid, words, isAlive] = [[] as Buffer[], 0, 1, 0, '', true];
  const ending = new AbortController();
  const ended = (): PosternError => new PosternError('backend_unavailable', 'The sandbox has ended. Try again.');
  const stop = async (): Promise<void> => {
    isAlive = false;
    ending.abort();
    // The launcher's end takes all others with it, and bubblewrap waits for that.
    child.stdin.end();
    await within(child.exited, GRACE_MS);
    await child.stop(0);
  };
  const consume = (bytes: Buffer): number => {
    if (pid === 0) {
      const report = /^\{[^}]*"child-pid": *(\d+)[^}]*\}\n/.exec(bytes.toString('latin1'));
      pid = Number(report?.[1] ?? 0);
      return report?.[0].length ?? 0;
    }
    needed = bytes.length < 4 ? 4 : 4 + bytes.readUInt32BE(0);
    if (bytes.length < needed) return 0;
    const split = bytes.indexOf(0, 4);
    const fault = bytes.toString('latin1', 4, split);
    if (fault === '') waiting.shift()?.resolve(bytes.subarray(split + 1, needed));
    else waiting.shift()?.reject(new PosternError(faultCode(fault), `The sandbox answered ${faultCode(fault)}.`));
    return needed;
  };
  child.stdout.on('data', (chunk: Buffer) => {
    chunks.push(chunk);
    size += chunk.length;
    if (size > 2 * MAX_FILE_BYTES) return void child.stdout.destroy();
    if (size < needed) return;
    let bytes = Buffer.concat(chunks);
    for (let used = consume(bytes); used > 0; used = consume(bytes)) bytes = bytes.subarray(used);
    [chunks, size] = [[bytes], bytes.length];
  });
  child.stdout.once('close', () => {
    void stop();
    for (const { reject } of waiting.splice(0)) reject(ended());
  });
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    words = (words + text).slice(-4000);
  });
  const saidAll = new Promise((resolve) => child.stderr.once('close', resolve));
  const nextReply = async (limitMs: number): Promise<Buffer> => {
    const reply = await within(new Promise<Buffer>((resolve, reject) => waiting.push({ resolve, reject })), limitMs);
    if (reply) return reply;
    await stop();
    throw ended();
  };
  try {
    await nextReply(START_LIMIT_MS);
  } catch {
    await within(saidAll, GRACE_MS);
    throw failure({ title: 'The sandbox', advise: adviseOnBubblewrap }, words);
  }
  return {
    pid,
    stop,
    isAlive: () => isAlive,
    unlessEnded: (work) => abortable(work, ending.signal).catch(() => undefined),
    async ask(...request) {
      if (!isAlive) throw ended();
      const encoded = request.map((word) => (typeof word === 'object' ? word : Buffer.from(String(word))));
      child.stdin.write(counted(Buffer.concat(encoded.map(counted))));
      return nextReply(REPLY_LIMIT_MS);
    },
  };
}

function counted(bytes: Uint8Array): Buffer {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(bytes.length);
  return Buffer.concat([length, bytes]);
}

function faultCode(fault: string): string {
  if (/^[1-9]\d{0,2}$/.test(fault)) return getSystemErrorName(-Number(fault));
  return /^\w{1,20}$/.test(fault) ? fault : 'EIO';
}

/** Any command can connect here too, so `onOther` must give nothing that a command may not have. */
export async function acceptConnections(
  path: string,
  onOther: (name: string, socket: Socket) => void,
): Promise<Connections> {
  const expected = new Map<string, (socket?: Socket) => void>();
  const open = new Set<Socket>();
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    open.add(socket);
    socket.on('error', () => {}).once('close', () => open.delete(socket));
    const readName = (): void => {
      const bytes: Buffer | null = socket.read(NAME_BYTES);
      if (!bytes) return;
      socket.off('readable', readName).off('end', drop);
      const name = bytes.toString('latin1').trim();
      // The stream leaves its paused mode on the next tick.
      process.nextTick(expected.get(name) ?? (() => onOther(name, socket)), socket);
    };
    const drop = (): void => void socket.destroy();
    socket.on('readable', readName).once('end', drop);
  });
  server.maxConnections = MAX_CONNECTIONS;
  await once(server.listen(path).unref(), 'listening');
  return {
    expect: (name) =>
      within(new Promise<Socket | undefined>((resolve) => expected.set(name, resolve)), START_LIMIT_MS).finally(() =>
        expected.delete(name),
      ),
    close() {
      server.close();
      for (const giveUp of expected.values()) giveUp();
      // What a command wrote last may not have been read yet.
      for (const socket of open) socket.end().unref();
    },
  };
}

export async function startCommand(
  { ask, stop, unlessEnded }: Launcher,
  connections: Connections,
  request: SpawnRequest,
): Promise<Command> {
  const { command, args, cwd } = request;
  const env = Object.entries({ ...request.env, PWD: cwd, [CHILD_MARKER]: '1' }).flat();
  const words = [cwd, String(args.length + 1), command, ...args, ...env];
  if (words.some((word) => word.includes('\0'))) {
    throw new PosternError('spawn_failed', `Cannot start ${command}: an argument or a variable holds a NUL character.`);
  }
  const name = newId();
  const arriving = Promise.all(['control', '0', '1', '2'].map((part) => connections.expect(`${name} ${part}`)));
  await ask('spawn', name, ...words);
  const [control, stdin, stdout, stderr] = (await unlessEnded(arriving)) ?? [];
  if (!control || !stdin || !stdout || !stderr) {
    await stop();
    throw startFailure(request, 'EIO');
  }
  // Each of them runs one way.
  for (const socket of [control, stdout, stderr]) socket.end();
  stdin.resume().once('end', () => stdin.end());

  const lines = createInterface({ input: control }).on('error', () => {});
  const closed = new Promise<void>((resolve) => control.once('close', () => resolve()));
  const heard = (word: string): Promise<string[] | undefined> =>
    new Promise((resolve) => {
      lines.on('line', (line) => line.startsWith(word) && resolve(line.split(' ').slice(1)));
      void closed.then(() => resolve(undefined));
    });
  const [started, failed, exit, done] = [heard('started'), heard('failed'), heard('exited'), heard('done')];
  let isGone = false;
  const gone = done.then(async (inOrder) => {
    // Once a command has killed its parent, only the end of the whole sandbox is sure to be the end of its tree.
    if (!inOrder) await stop();
    isGone = true;
  });
  // A command can freeze its parent before that has said a word.
  if (
    !(await within(
      started.then(() => true),
      START_LIMIT_MS,
    ))
  )
    await stop();
  const [pid, parent] = (await started) ?? [];
  const [why] = pid ? [] : ((await failed) ?? []);
  if (why) {
    for (const socket of [stdin, stdout, stderr]) socket.destroy();
    throw startFailure(request, faultCode(why));
  }
  const signal = async (which: string, waitMs: number): Promise<void> => {
    if (!isGone && parent) await ask('signal', parent, which).catch(() => {});
    await within(gone, waitMs);
  };
  return {
    pid: Number(pid ?? 0),
    stdin,
    stdout,
    stderr,
    gone,
    exited: exit.then((status) => (status ? exitOf(Number(status[0])) : KILLED)),
    async stop(graceMs = GRACE_MS) {
      if (!isGone) await signal('TERM', graceMs);
      for (let round = 0; !isGone && round < KILL_ROUNDS; round++) await signal('KILL', 50);
      for (const socket of [control, stdin, stdout, stderr]) socket.unref();
    },
  };
}

function exitOf(status: number): Exit {
  const signal = Object.entries(constants.signals).find(([, number]) => number === (status & 127))?.[0];
  if (signal) return { code: null, signal };
  return { code: status & 127 ? 128 + (status & 127) : status >> 8, signal: null };
}

function startFailure({ command, cwd }: SpawnRequest, code: string): PosternError {
  if (code === 'folder') return new PosternError('folder_missing', `The sandbox has no folder ${cwd} to work in.`);
  if (code === 'ENOENT' || code === 'EACCES') {
    return new PosternError('program_missing', `The sandbox has no program "${command}".`);
  }
  const why = code === 'E2BIG' ? 'its arguments are too long. Put the text in a file' : code;
  return new PosternError('spawn_failed', `Cannot start ${command}: ${why}.`);
}

/** The launcher works on them, so the kernel holds a file tool to what it holds a command to, whatever links do. */
export function launcherFiles(ask: Ask): Files {
  const about = async (verb: string, path: string, ...more: Word[]): Promise<Buffer> => {
    try {
      return await ask(verb, path, ...more);
    } catch (error) {
      const code = errorCode(error) ?? 'EIO';
      if (!/^(?:E|not_a_file)/.test(code)) throw error;
      throw new PosternError(code, `Cannot use ${path}: ${FAULTS[code] ?? code}.`);
    }
  };
  const kindOf = (mode: number): FileKind => KINDS[mode >> 12] ?? 'special';
  return {
    resolve: async (path) => String(await about('resolve', path)),
    facts: (path) =>
      about('facts', path).then((reply) => {
        const words = String(reply).split(' ');
        const [mode = 0, size = 0, seconds = 0, links = 0] = words.map(Number);
        const facts = { kind: kindOf(mode), size, mode: mode & 0o7777, modifiedMs: seconds * 1000 };
        return facts.kind === 'file' && links > 1 ? { ...facts, links, inode: words[4] } : facts;
      }, ifAbsent),
    list: async (folder) =>
      String(await about('list', folder))
        .split('\0')
        .flatMap((entry) => {
          const [mode, name] = entry.split('/');
          return name ? [{ name, kind: kindOf(Number(mode)) }] : [];
        }),
    async read(path, maxBytes, start = 0) {
      const bytes = await about('read', path, Math.min(maxBytes, MAX_FILE_BYTES + 1), start);
      if (bytes.length <= MAX_FILE_BYTES) return bytes;
      throw new PosternError('EFBIG', `Cannot use ${path}: the sandbox reads 64 MiB at a time. Use a command.`);
    },
    write: async (path, bytes, mode) => void (await about('write', path, `.postern-${newId()}.tmp`, mode ?? '', bytes)),
    remove: async (path) => void (await about('remove', path)),
  };
}
