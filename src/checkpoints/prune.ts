// Keeps the checkpoints of all projects within their age and size, and removes those of a deleted conversation.
import { rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { UndoSettings } from '../config/settings.js';
import { type Entry, pacer } from './entries.js';
import {
  namesIn,
  type OpenRecord,
  ProjectStore,
  readStored,
  type StoredTree,
  type TurnRecord,
  writeStored,
} from './store.js';

export type Pruned = { turns: number; freedBytes: number; keptBytes: number };

type Tally = { prunedAt: number; added: number };

const DAY_MS = 86_400_000;

export function projectStores(checkpoints: string): ProjectStore[] {
  return namesIn(checkpoints).flatMap((name) =>
    /^[0-9a-f]{24}$/.test(name) ? new ProjectStore(join(checkpoints, name)) : [],
  );
}

/** Prunes once a day, and whenever a tenth of the allowed size has been added. */
export async function pruneIfDue(checkpoints: string, settings: UndoSettings, added: number): Promise<void> {
  const file = join(checkpoints, 'tally.json');
  const known = readStored<Tally>(file);
  const tally = { prunedAt: known?.prunedAt ?? Date.now(), added: (known?.added ?? 0) + added };
  if (Date.now() - tally.prunedAt > DAY_MS || tally.added > settings.maxTotalBytes / 10)
    await prune(checkpoints, settings);
  else if (added > 0 || !known) writeStored(file, tally);
}

/** What is too old goes, and then the oldest turns of the projects that were used longest ago. The latest turn stays. */
export async function prune(checkpoints: string, settings: UndoSettings, everything = false): Promise<Pruned> {
  const oldest = everything ? Number.POSITIVE_INFINITY : Date.now() - settings.keepDays * DAY_MS;
  const stores = projectStores(checkpoints).sort((one, other) => usedAt(one) - usedAt(other));
  const total: Pruned = { turns: 0, freedBytes: 0, keptBytes: 0 };
  if (stores.length === 0) return total;
  writeStored(join(checkpoints, 'tally.json'), { prunedAt: Date.now(), added: 0 });
  for (const store of stores) {
    const one = await trim(store, { drops: ({ startedAt }) => startedAt < oldest, dropsTree: usedAt(store) < oldest });
    for (const field of ['turns', 'freedBytes', 'keptBytes'] as const) total[field] += one[field];
  }
  for (const store of stores) {
    const excess = total.keptBytes - settings.maxTotalBytes;
    if (excess <= 0) break;
    const { turns, freedBytes } = await trim(store, { drops: () => false, excess, keepsLast: store === stores.at(-1) });
    total.turns += turns;
    total.freedBytes += freedBytes;
    total.keptBytes -= freedBytes;
  }
  return total;
}

export async function forgetConversation(checkpoints: string, id: string): Promise<void> {
  const isIts = ({ conversations }: TurnRecord): boolean => Object.hasOwn(conversations, id);
  for (const store of projectStores(checkpoints)) {
    const records = [...store.turns(), ...store.openTurns().map(({ record }) => record)];
    if (!records.some(isIts) && store.index()?.conversationId !== id) continue;
    await store.locked(async () => {
      for (const record of store.turns().filter(isIts)) {
        const { [id]: _position, ...conversations } = record.conversations;
        store.save({ ...record, conversations });
      }
      await trim(store, { drops: (one) => isIts(one) || Object.keys(one.conversations).length === 0, dropsTree: true });
    });
  }
}

function usedAt({ folder }: ProjectStore): number {
  const times = ['index.json', 'turns'].map((name) => statSync(join(folder, name), { throwIfNoEntry: false })?.mtimeMs);
  return Math.max(...times.map((time) => time ?? 0));
}

interface Trim {
  drops(record: TurnRecord): boolean;
  /** With no turn left, the copy of the project goes too. */
  readonly dropsTree?: boolean;
  /** More turns go, oldest first, until this many bytes are free. */
  readonly excess?: number;
  readonly keepsLast?: boolean;
}

function trim(store: ProjectStore, { drops, dropsTree, excess = 0, keepsLast }: Trim): Promise<Pruned> {
  return store.locked(async () => {
    const pause = pacer();
    const sizes = new Map<string, number>();
    for (const name of namesIn(join(store.folder, 'copies'))) {
      sizes.set(name, statSync(join(store.folder, 'copies', name), { throwIfNoEntry: false })?.size ?? 0);
      await pause();
    }
    const sizeOf = (names: Iterable<string>): number =>
      [...names].reduce((sum, name) => sum + (sizes.get(name) ?? 0), 0);
    const open = store.openTurns().filter(({ record, isAlive }) => {
      if (!isAlive && drops(record)) store.remove('open', record.id);
      return isAlive || !drops(record);
    });
    const needed = new Set([
      ...inTree(store, store.index()?.tree),
      ...open.flatMap(({ record }) => inOpen(store, record)),
    ]);

    // From the newest back, each turn is charged with the copies that nothing newer needs.
    const all = store.turns();
    const held = sizeOf(sizes.keys());
    let room = excess > 0 ? held - excess - sizeOf(needed) : Number.POSITIVE_INFINITY;
    const staying = all.toReversed().filter((record, age) => {
      if (drops(record)) return false;
      const own = new Set(inRecord(record).filter((hash) => !needed.has(hash)));
      room -= sizeOf(own);
      if (room < 0 && !(keepsLast && age === 0)) return false;
      for (const hash of own) needed.add(hash);
      return true;
    });
    for (const record of all) if (!staying.includes(record)) store.remove('turns', record.id);
    const turns = all.length - staying.length;

    // A running turn counts on copies that no record names yet.
    if (open.some(({ isAlive }) => isAlive)) return { turns, freedBytes: 0, keptBytes: held };
    if (staying.length + open.length === 0 && (dropsTree || room < 0)) {
      // The index goes first, since it vouches for the copies.
      for (const name of ['index.json', '']) rmSync(join(store.folder, name), { recursive: true, force: true });
      return { turns, freedBytes: held, keptBytes: 0 };
    }
    const unneeded = [...sizes.keys()].filter((name) => !needed.has(name));
    for (const name of unneeded) {
      rmSync(join(store.folder, 'copies', name), { force: true });
      await pause();
    }
    return { turns, freedBytes: sizeOf(unneeded), keptBytes: held - sizeOf(unneeded) };
  });
}

function hashes(entries: Iterable<Entry | null | undefined>): string[] {
  return [...entries].flatMap((entry) => entry?.hash ?? []);
}

function inTree(store: ProjectStore, tree: StoredTree | undefined): string[] {
  return tree ? [tree.base ?? '', ...hashes(store.loadTree(tree)?.values() ?? [])] : [];
}

function inRecord({ changes }: TurnRecord): string[] {
  return hashes(changes.flatMap(({ before, after }) => [before, after]));
}

function inOpen(store: ProjectStore, record: OpenRecord): string[] {
  return [...inRecord(record), ...inTree(store, record.tree), ...hashes(record.writing.map(([, entry]) => entry))];
}
