// The lasting notes with their origins: what is recorded when one is saved, their list, and their removal.
import { PosternError } from '../../lib/errors.js';
import { sha256 } from '../../lib/ids.js';
import { oneLine, visible } from '../../lib/text.js';
import type { NoteOrigin, Notes } from '../../store/notes.js';
import { actsForClient } from '../../types/clients.js';
import { outsideSources } from '../../types/origins.js';
import type { Principal } from '../../types/tools.js';
import type { ToolContext } from '../context.js';

/** A row of another version is neither read nor changed. */
const ORIGINS_VERSION = 1;
const TARGETS = ['memory', 'user'] as const;

type ListKey = { principal: string; kind: (typeof TARGETS)[number] };

export interface SavedNote {
  readonly id: string;
  /** Whose memory it is in. */
  readonly principal: string;
  readonly target: ListKey['kind'];
  readonly text: string;
  /** Null for a note that was imported, or saved before origins were kept. */
  readonly origin: NoteOrigin | null;
}

/** Whose memory and conversations a caller reaches. A client gets these tools only where the owner has lent them. */
export function keeperOf({ id, role }: Principal): string {
  return role === 'client' ? 'owner' : id;
}

/** Made from the note itself, so that an id that was listed earlier never comes to mean another note. */
function idOf({ principal, kind }: ListKey, text: string): string {
  return sha256(JSON.stringify([principal, kind, text])).slice(0, 10);
}

export function originOf({ turn, clock, principal, conversationId }: ToolContext): NoteOrigin {
  const sources = actsForClient(principal) ? null : outsideSources(turn);
  return { savedAt: clock.now(), conversationId, savedBy: principal.id, sources };
}

/** Changes one list. What it gains has `origin`, and what was there already keeps its own. */
export async function changeNotes(
  notes: Notes,
  key: ListKey,
  change: (old: string[]) => string[],
  origin?: NoteOrigin,
): Promise<string[]> {
  let before: string[] = [];
  const after = await notes.update(key, (old = []) => {
    before = old;
    return change(old);
  });
  // Written second, so that a crash in between leaves an origin unknown and never wrong.
  await notes.update(
    { principal: key.principal, kind: 'origins' },
    (row = { version: ORIGINS_VERSION, byNote: {} }) => {
      if (row.version !== ORIGINS_VERSION) return row;
      const byNote = { ...row.byNote };
      for (const text of before) if (!after.includes(text)) delete byNote[idOf(key, text)];
      for (const text of after) if (origin && !before.includes(text)) byNote[idOf(key, text)] = origin;
      return { ...row, byNote };
    },
  );
  return after;
}

/** Of one principal, or else of all. */
export async function listNotes(notes: Notes, whose?: string): Promise<SavedNote[]> {
  const lists = (await Promise.all(TARGETS.map((kind) => notes.all(kind)))).flat();
  const saved: SavedNote[] = [];
  for (const { key, value } of lists.filter(({ key }) => whose === undefined || key.principal === whose)) {
    const { principal, kind: target } = key;
    const row = await notes.get({ principal, kind: 'origins' });
    const origins = row?.version === ORIGINS_VERSION ? row.byNote : {};
    for (const text of value) {
      const id = idOf(key, text);
      saved.push({ id, principal, target, text, origin: origins[id] ?? null });
    }
  }
  return saved;
}

/** Also takes it out of the system prompt of each conversation that began with it, since a chat's can last for months. */
export async function removeNote(notes: Notes, id: string, whose?: string): Promise<SavedNote> {
  const note = (await listNotes(notes, whose)).find((one) => one.id === id.toLowerCase());
  if (!note) {
    const listing = whose === undefined ? 'postern memory list' : '/memory';
    throw new PosternError(
      'unknown_note',
      `There is no note ${visible(oneLine(id, 40))}. See the ids with: ${listing}`,
    );
  }
  const { principal, target: kind, text } = note;
  const without = (recalled = ''): string =>
    recalled
      .split('\n')
      .filter((line) => line !== `- ${text}`)
      .join('\n');
  await changeNotes(notes, { principal, kind }, (old) => old.filter((entry) => entry !== text));
  for (const { key, value } of await notes.all('recalled'))
    if (key.principal === principal && without(value) !== value) await notes.update(key, without);
  return note;
}
