// `/memory`, and how a saved note is shown to a person.
import { PosternError } from '../lib/errors.js';
import { visible } from '../lib/text.js';
import type { NoteOrigin, Notes } from '../store/notes.js';
import { keeperOf, listNotes, removeNote, type SavedNote } from '../tools/memory/notes.js';
import type { Principal } from '../types/tools.js';

/** Each person reaches their own notes alone. */
export async function memoryCommand(notes: Notes, who: Principal, rest: string): Promise<string> {
  const whose = keeperOf(who);
  const [, id] = /^(?:remove|rm)\s+(\S+)$/i.exec(rest) ?? [];
  if (id) return describeRemoval(await removeNote(notes, id, whose));
  if (!/^(?:list)?$/i.test(rest)) throw new PosternError('usage', 'Use /memory, or /memory remove ID');
  const saved = await listNotes(notes, whose);
  if (saved.length === 0) return 'No notes are saved for you.';
  return [...saved.map(describeNote), 'To remove one: /memory remove ID'].join('\n\n');
}

export function describeNote({ id, principal, target, text, origin }: SavedNote): string {
  return visible([`${id}  ${target} of ${principal}`, `  │ ${text}`, ...describeOrigin(origin)].join('\n'));
}

export function describeRemoval({ id, text }: SavedNote): string {
  return `Removed ${id}: ${visible(text)}`;
}

function describeOrigin(origin: NoteOrigin | null): string[] {
  if (!origin) return ['  Its origin is unknown: it was imported, or saved before postern kept origins.'];
  const { savedAt, savedBy, conversationId, sources } = origin;
  const time = new Date(savedAt).toISOString().slice(0, 16).replace('T', ' ');
  const read = sources ? sources.join(', ') || 'none' : 'unknown, since a client saved it';
  return [
    `  Saved ${time} UTC by ${savedBy}, in conversation ${conversationId}`,
    `  Outside sources read by then: ${read}`,
  ];
}
