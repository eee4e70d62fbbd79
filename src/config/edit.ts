import { realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import { PosternError } from '../lib/errors.js';
import { writeAtomic } from '../lib/files.js';
import { withLock } from '../lib/lock.js';
import { type ConfigDraft, TextDraft } from './draft.js';
import { readForEditing } from './encoding.js';
import { type Layer, parseLayer, readSharedLayers } from './layers/chain.js';
import { locatedAt, plain, whereIs } from './layers/located.js';
import { layeredSettings, mergeLayers } from './layers/merge.js';
import { toJson } from './yaml.js';

export type { ConfigDraft } from './draft.js';

/** Long enough for a queue of writers on a busy machine. */
const LOCK_WAIT_MS = 60_000;

/**
 * Changes a config file, or creates it, touching only the lines that the change is about. `change` sees the file as it
 * is under the lock. Nothing is written if `change` throws, if the file is broken, or if the result would not load.
 * A file that it extends is never written.
 */
export async function editConfig(
  file: string,
  change: (draft: ConfigDraft) => void,
  userHome = homedir(),
): Promise<void> {
  const edit = async (): Promise<void> => {
    const { text, encode } = await readForEditing(file);
    const before = parseLayer(text, file);
    const shared = await readSharedLayers(before, userHome);
    const draft = new TextDraft(text, file, lookUpIn(shared));
    change(draft);
    if (draft.text === text) return;
    const after = parseLayer(draft.text, file);
    layeredSettings(shared, after);
    if (shared.length > 0) refuseLoosening(shared, before, after);
    await writeAtomic(file, encode(draft.text));
  };
  // Two links to one file must share one lock.
  await withLock(await realpath(file).catch(() => file), edit, { limitMs: LOCK_WAIT_MS });
}

/** `what` is a sentence without its end, and `where` the place in the shared file. */
export function sharedRefusal(what: string, where: string, next = 'Change it there.'): PosternError {
  return new PosternError('config_shared', `${what} in the shared config, ${where}, so nothing was changed. ${next}`);
}

function lookUpIn(shared: readonly Layer[]): ConfigDraft['shared'] {
  const last = shared.at(-1);
  const top = last && mergeLayers(shared.slice(0, -1), last).top;
  return (path) => {
    const found = locatedAt(top, path);
    return found && { value: toJson(plain(found)), where: whereIs(found) };
  };
}

function refuseLoosening(shared: readonly Layer[], before: Layer, after: Layer): void {
  const known = mergeLayers(shared, before).overruled.map(({ path }) => path.join('.'));
  const fresh = mergeLayers(shared, after).overruled.find(({ path }) => !known.includes(path.join('.')));
  if (fresh)
    throw sharedRefusal(`That ${fresh.path.join('.')} would loosen ${fresh.by.path.join('.')}`, whereIs(fresh.by));
}
