// Changes several files as one. What is about to change is noted in the home first, so that after a kill the next
// process can take it back or finish it.
import { existsSync } from 'node:fs';
import { appendFile, readFile, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { errorMessage, PosternError } from '../../../lib/errors.js';
import { readBytesIfPresent, removeDeadDrafts, writeAtomic } from '../../../lib/files.js';
import { withLock } from '../../../lib/lock.js';
import { createQueue } from '../../../lib/queue.js';
import type { Files } from '../../../types/executor.js';

/** One file's change. Absent bytes mean that there is no file. */
export interface Change {
  readonly path: string;
  readonly before: Buffer | undefined;
  readonly after: Buffer | undefined;
  /** For a file that has to be made: by this change, or by taking it back. */
  readonly mode: number | undefined;
  /** The folders that this change makes, innermost first. */
  readonly newFolders: readonly string[];
  /** A file with several hard links is written over, which a kill can cut short. */
  readonly inPlace: boolean;
}

/** Where edits are made. `lock` and `note` are paths in the home. */
export interface EditArea {
  readonly files: Files;
  /** For a sandbox: its files, and these too, which an edit has already been allowed to change. */
  filesWith?(paths: readonly string[]): Files;
  readonly lock: string;
  readonly note: string;
  readonly isLocal: boolean;
  warn(text: string): void;
}

type State = 'before' | 'after' | 'torn' | 'other';

const VERSION = 1;

export interface Journal {
  /** Makes the changes that `prepare` gives, all or none. No other edit from this home comes between the two. */
  commit(files: Files, prepare: () => Promise<Change[]>): Promise<Change[]>;
  /** Resolves when no edit is under way. */
  idle(): Promise<void>;
}

export function createJournal(area: EditArea): Journal {
  const inTurn = createQueue();
  const commit: Journal['commit'] = async (files, prepare) => {
    const changes = await prepare();
    await applyAll({ ...area, files }, changes);
    return changes;
  };
  return { commit: (...edit) => inTurn(() => exclusively(area, () => commit(...edit))), idle: inTurn.idle };
}

function exclusively<T>(area: EditArea, work: () => Promise<T>): Promise<T> {
  return withLock(area.lock, async () => {
    // A note outlives the lock only where its edit was cut off.
    if (existsSync(area.note)) await settle(area);
    return work();
  });
}

export async function recover(area: EditArea): Promise<void> {
  if (!existsSync(area.note)) return;
  await exclusively(area, async () => {}).catch((error: unknown) => area.warn(errorMessage(error)));
}

async function applyAll(area: EditArea, changes: readonly Change[]): Promise<void> {
  const { files, note } = area;
  const isNoted = changes.length > 1 || changes.some((change) => change.inPlace);
  if (isNoted) {
    await rm(progressOf(area), { force: true });
    await writeAtomic(note, serialize({ version: VERSION, changes }), 0o600, { disposable: true });
  }
  for (const [index, change] of changes.entries()) {
    try {
      await put(files, change, change.after);
      if (isNoted) await appendFile(progressOf(area), '.', { mode: 0o600 });
    } catch (error) {
      // Where this fails too, as over a lost connection, the note stays for the next try.
      await rollBack(files, changes.slice(0, index + 1), index)
        .then(() => forget(area))
        .catch(() => {});
      throw error;
    }
  }
  if (isNoted) await forget(area);
}

function filesFor(area: EditArea, changes: readonly Change[]): Files {
  return area.filesWith?.(changes.map(({ path }) => path)) ?? area.files;
}

/** Has one byte for each change that is made. */
function progressOf({ note }: EditArea): string {
  return `${note}.progress`;
}

async function forget(area: EditArea): Promise<void> {
  for (const path of [area.note, progressOf(area)]) await rm(path, { force: true });
}

/** Takes an edit back, unless all of it was made or someone has since built on the part that was. */
async function settle(area: EditArea): Promise<void> {
  const { note } = area;
  try {
    const { version, changes } = deserialize(await readFile(note)) as { version: number; changes: Change[] };
    if (version !== VERSION) throw new Error('a newer postern began it');
    const files = filesFor(area, changes);
    const made = (await readBytesIfPresent(progressOf(area)))?.length ?? 0;
    const states: State[] = [];
    for (const [index, change] of changes.entries()) {
      if (area.isLocal) await removeDeadDrafts(join(dirname(change.path), '.postern'));
      states.push(await stateOf(files, change, index === made));
    }
    const [done, rest] = [states.slice(0, made), states.slice(made)];
    const isBuiltOn = done.includes('other') && !done.includes('before') && !rest.includes('other');
    const finishes = isBuiltOn || rest.every((state) => state === 'after');
    if (!finishes) await rollBack(files, changes, made);
    for (const [index, change] of changes.entries()) {
      if (finishes && index >= made && states[index] !== 'after') await put(files, change, change.after);
    }
    await forget(area);
    const names = (list: readonly Change[]): string => list.map(({ path }) => path).join(', ');
    const others = changes.filter((_, index) => states[index] === 'other');
    const left = others.length > 0 ? ` Changed since, and left alone: ${names(others)}.` : '';
    area.warn(`An edit of ${names(changes)} was cut off, and is now ${finishes ? 'finished' : 'taken back'}.${left}`);
  } catch (cause) {
    const message = `An edit that was cut off cannot be taken back: ${errorMessage(cause)}.`;
    throw new PosternError(
      'edit_unsettled',
      `${message} Mend that, or delete ${note} to leave its files as they are.`,
      {
        cause,
      },
    );
  }
}

/** `current` is the index of the change that was under way. */
async function rollBack(files: Files, changes: readonly Change[], current: number): Promise<void> {
  for (const [index, change] of [...changes.entries()].slice(0, current + 1).reverse()) {
    const state = await stateOf(files, change, index === current);
    if (state === 'after' || state === 'torn') await put(files, change, change.before);
    await removeFolders(files, change);
  }
}

async function stateOf(files: Files, change: Change, wasUnderWay: boolean): Promise<State> {
  const { path, before, after, inPlace } = change;
  if ((await files.resolve(path)) !== path) return 'other';
  if (await holds(files, path, before)) return 'before';
  if (await holds(files, path, after)) return 'after';
  if (!wasUnderWay || !inPlace || !before || !after || (await files.facts(path))?.kind !== 'file') return 'other';
  const now = await files.read(path, Math.max(before.length, after.length) + 1);
  return isTorn(now, before, after) ? 'torn' : 'other';
}

/** Whether the bytes are a start of the new ones, perhaps followed by what was still to be written over. */
function isTorn(now: Buffer, before: Buffer, after: Buffer): boolean {
  let at = 0;
  while (at < now.length && now[at] === after[at]) at++;
  const beneath = Buffer.concat([before, after.subarray(before.length)]);
  return (
    at === now.length || (now.length >= before.length && now.subarray(at).equals(beneath.subarray(at, now.length)))
  );
}

/** A folder that has gained other files refuses to go. */
async function removeFolders(files: Files, { newFolders }: Change): Promise<void> {
  for (const folder of newFolders) {
    if ((await files.facts(folder))?.kind === 'folder') await files.remove(folder).catch(() => {});
  }
}

function put(files: Files, { path, mode }: Change, bytes: Buffer | undefined): Promise<void> {
  return bytes ? files.write(path, bytes, mode) : files.remove(path);
}

/** Whether the file has exactly these bytes, or is absent where there are none. */
export async function holds(files: Files, path: string, bytes: Buffer | undefined): Promise<boolean> {
  const facts = await files.facts(path);
  if (!facts || !bytes) return !facts && !bytes;
  return facts.kind === 'file' && bytes.equals(await files.read(path, bytes.length + 1));
}

export async function missingFolders(files: Files, path: string): Promise<string[]> {
  const folder = dirname(path);
  return folder === path || (await files.facts(folder)) ? [] : [folder, ...(await missingFolders(files, folder))];
}
