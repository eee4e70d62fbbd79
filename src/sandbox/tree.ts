// Ends a process together with its descendants.
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { backoffMs, sleep } from '../lib/clock.js';
import { serverEnvironment } from './env.js';
import { systemProgram } from './windows.js';

type ProcessRow = { pid: number; dead: boolean; parent: number; group: number; session: number };

/** How long a killed process may take to go. One stuck in the kernel is not waited for. */
const KILL_WAIT_MS = 2000;

/** The processes that stem from one child, which leads its own session and group. */
export interface Tree {
  isAlive(): Promise<boolean>;
  /** TERM, then KILL after `graceMs`. Resolves as soon as all are gone. */
  end(graceMs: number): Promise<void>;
}

export function posixTree(leader: number): Tree {
  return {
    isAlive: async () => (await liveGroups([leader])).length > 0,
    async end(graceMs) {
      const stubborn = await signalAndWait([leader], 'SIGTERM', graceMs);
      if (stubborn.length > 0) await signalAndWait([leader, ...stubborn], 'SIGKILL', KILL_WAIT_MS);
    },
  };
}

/** Signals each group once, and gives those that are left after `waitMs`. */
async function signalAndWait(known: readonly number[], signal: NodeJS.Signals, waitMs: number): Promise<number[]> {
  const deadline = performance.now() + waitMs;
  const told = new Set<number>();
  for (let looks = 0; ; looks++) {
    // A group stays known once it is found, since the parent that it was found by may be the first to go.
    const groups = await liveGroups([...known, ...told]);
    for (const group of groups.filter((id) => !told.has(id))) {
      told.add(group);
      signalGroup(group, signal);
    }
    if (groups.length === 0 || performance.now() >= deadline) return groups;
    await sleep(backoffMs(looks, { firstMs: 2, longestMs: 50 }));
  }
}

/** Windows has neither groups nor TERM, and can trace a tree only while its root lives. */
export function windowsTree(leader: number, isRunning: () => boolean): Tree {
  return {
    isAlive: async () => isRunning(),
    async end() {
      if (isRunning()) await outputOf(systemProgram('taskkill.exe'), ['/pid', String(leader), '/t', '/f']);
    },
  };
}

/**
 * Those of the known groups that still have a live member, and the groups that have split off from them:
 * `timeout`, job control and browser drivers all start their own.
 */
async function liveGroups(known: readonly number[]): Promise<number[]> {
  const rows = await listProcesses();
  if (rows.length === 0) return known.filter((group) => signalGroup(group, 0));
  const groupOf = new Map(rows.map((row) => [row.pid, row.group]));
  const ours = new Set(known);
  for (let size = 0; size < ours.size; ) {
    size = ours.size;
    for (const row of rows) {
      if (row.group > 1 && (ours.has(row.session) || ours.has(groupOf.get(row.parent) ?? 0))) ours.add(row.group);
    }
  }
  // A zombie answers signals until it is reaped, which in a container may be never.
  const living = new Set(rows.filter((row) => !row.dead).map((row) => row.group));
  const listed = new Set(groupOf.values());
  // A member that forked and exited while the list was read leaves a group that exists but is not listed.
  return [...ours].filter((group) => living.has(group) || (!listed.has(group) && signalGroup(group, 0)));
}

function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-group, signal);
  } catch {
    return false;
  }
}

async function listProcesses(): Promise<ProcessRow[]> {
  // macOS does not show sessions, so the group stands in.
  const columns = ['pid', 'stat', 'ppid', 'pgid', 'pgid'].flatMap((name) => ['-o', `${name}=`]);
  const lines =
    process.platform === 'linux' ? procLines() : (await outputOf('/bin/ps', ['-A', ...columns])).split('\n');
  return lines.filter(Boolean).map((line) => {
    const [pid, state = '', parent, group, session] = line.trim().split(/\s+/, 5);
    return {
      pid: Number(pid),
      dead: /^[ZX]/.test(state),
      parent: Number(parent),
      group: Number(group),
      session: Number(session),
    };
  });
}

function procLines(): string[] {
  const attempt = <T>(read: () => T, otherwise: T): T => {
    try {
      return read();
    } catch {
      return otherwise;
    }
  };
  return attempt(() => readdirSync('/proc'), [])
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => attempt(() => readFileSync(`/proc/${pid}/stat`, 'utf8'), '').replace(/ \(.*\)/s, ''));
}

function outputOf(program: string, args: string[]): Promise<string> {
  return new Promise((resolve) => {
    const options = { env: serverEnvironment(process.env), windowsHide: true, timeout: 5000 };
    execFile(program, args, options, (error, stdout) => resolve(error ? '' : stdout));
  });
}
