// `postern memory`.
import { describeNote, describeRemoval } from '../../../session/memory.js';
import { listNotes, removeNote } from '../../../tools/memory/notes.js';
import type { Invocation } from '../command.js';
import { isoTime } from '../format.js';

export async function list(invocation: Invocation, flags: { json?: boolean }): Promise<void> {
  const notes = await listNotes((await invocation.openHost()).store.notes);
  if (flags.json)
    invocation.printJson(
      notes.map(({ origin, ...note }) => ({
        ...note,
        origin: origin && { ...origin, savedAt: isoTime(origin.savedAt) },
      })),
    );
  else if (notes.length === 0) invocation.tell('No notes are saved.');
  else invocation.print(notes.map(describeNote).join('\n\n'));
}

export async function remove(invocation: Invocation, id: string): Promise<void> {
  invocation.requireOwner('remove a note');
  invocation.tell(describeRemoval(await removeNote((await invocation.openHost()).store.notes, id)));
}
