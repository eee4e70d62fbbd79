// Removes what a killed postern has left: drafts, locks and scratch folders, any of which may hold secrets.

import { lstat, mkdtemp, readdir, rm } from 'node:fs/promises';
import { tmpdir, uptime } from 'node:os';
import { join } from 'node:path';
import type { Clock } from './clock.js';
import type { Home } from './home.js';
import { clearIfStale } from './lock.js';
import { hasDied, isAbandoned, isOnThisMachine, thisProcess } from './lock-owner.js';

const DRAFT_OR_CANDIDATE = /\.(\d+-\w+-\w+)\.tmp$|\.lock\.(\d+-\w+-\w+)$/;
const SCRATCH = /^postern-(\d+-[0-9a-f]{8})-\w{6}$/;
const FIRST_AFTER_MS = 60_000;
const EVERY_MS = 3_600_000;

/** A private folder whose name says whose it is. */
export function makeScratchFolder(parent: string = tmpdir()): Promise<string> {
  return mkdtemp(join(parent, `postern-${thisProcess()}-`));
}

/** The next write of a file removes its drafts too, but there may never be one. Never rejects. */
export async function removeLeftovers(folder: string): Promise<void> {
  for (const name of await namesIn(folder)) {
    const path = join(folder, name);
    const [, ofDraft, ofCandidate] = DRAFT_OR_CANDIDATE.exec(name) ?? [];
    const owner = ofDraft ?? ofCandidate;
    if (owner && (await isAbandoned(path, owner))) await remove(path);
    else if (name.endsWith('.lock')) await clearIfStale(path).catch(() => {});
  }
}

/** A scratch folder can be in use for weeks, so silence says nothing. Never rejects. */
export async function removeDeadScratch(parent: string): Promise<void> {
  const bootedAt = Date.now() - uptime() * 1000;
  for (const name of await namesIn(parent)) {
    const owner = SCRATCH.exec(name)?.[1];
    if (!owner) continue;
    const found = await lstat(join(parent, name)).catch(() => undefined);
    if (!found?.isDirectory() || found.uid !== (process.getuid?.() ?? found.uid)) continue;
    if (isOnThisMachine(owner) ? hasDied(owner) : found.mtimeMs < bootedAt) await remove(join(parent, name));
  }
}

function namesIn(folder: string): Promise<string[]> {
  return readdir(folder).catch(() => []);
}

function remove(path: string): Promise<void> {
  return rm(path, { recursive: true, force: true }).catch(() => {});
}

/** Removes what killed processes have left, every hour and never at the start. The function that it gives does so a last time. */
export function keepSweeping(home: Home, clock: Clock): () => Promise<unknown> {
  const sweep = (): Promise<unknown> =>
    Promise.all([
      ...[home.root, home.tokens].map(removeLeftovers),
      ...[...new Set([tmpdir(), '/tmp'])].map(removeDeadScratch),
    ]);
  const step = (): void => {
    void sweep();
    callOff = clock.after(EVERY_MS, step, { background: true });
  };
  let callOff = clock.after(FIRST_AFTER_MS, step, { background: true });
  return () => {
    callOff();
    return sweep();
  };
}
