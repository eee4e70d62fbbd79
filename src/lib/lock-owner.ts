// Names for the owner of a lock or a lease, which tell others whether its process has died.
import { readFileSync, readlinkSync } from 'node:fs';
import { lstat } from 'node:fs/promises';
import { hostname, uptime } from 'node:os';
import { errorCode } from './errors.js';
import { newId, sha256 } from './ids.js';

/** No draft goes so long without a write. */
const ABANDONED_AFTER_MS = 10 * 60_000;

/** A name for whoever holds a lock, a lease or a pending question, from which others can tell that it has died. */
export function newOwnerName(): string {
  return `${thisProcess()}-${newId()}`;
}

export function thisProcess(): string {
  return `${process.pid}-${machine()}`;
}

/** False also where it cannot be told, as for a process on another machine. */
export function hasDied(owner: string): boolean {
  if (!isOnThisMachine(owner)) return false;
  try {
    process.kill(processOf(owner), 0);
    return false;
  } catch (error) {
    return errorCode(error) === 'ESRCH';
  }
}

/** For a short-lived file. After a reboot its owner looks like another machine's, or has a living process's id. */
export async function isAbandoned(path: string, owner: string): Promise<boolean> {
  if (hasDied(owner)) return true;
  const found = await lstat(path).catch(() => undefined);
  return found !== undefined && Date.now() - found.mtimeMs > Math.min(ABANDONED_AFTER_MS, uptime() * 1000);
}

export function isOnThisMachine(owner: string): boolean {
  return owner.split('-')[1] === machine();
}

export function areOneProcess(one: string, other: string): boolean {
  return one.split('-', 2).join() === other.split('-', 2).join();
}

export function processOf(owner: string): number {
  return Number(owner.split('-')[0]);
}

let knownMachine: string | undefined;

/** Stands for the processes that share one set of ids. Containers and cloned machines may share a host name. */
function machine(): string {
  knownMachine ??= sha256(hostname() + bootAndNamespace()).slice(0, 8);
  return knownMachine;
}

function bootAndNamespace(): string {
  try {
    return readFileSync('/proc/sys/kernel/random/boot_id', 'utf8') + readlinkSync('/proc/self/ns/pid');
  } catch {
    return '';
  }
}
