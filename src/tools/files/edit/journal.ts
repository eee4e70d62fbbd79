// Makes the changes of an edit, all or none and one process at a time, and keeps them for undoing.
import { errorMessage } from '../../../lib/errors.js';
import { createQueue } from '../../../lib/queue.js';
import type { Files } from '../../../types/executor.js';
import { applyAll, type Change, type EditArea, exclusively, filesFor, revert } from './transaction.js';

export type UndoReport = { reverted: string[]; skipped: { path: string; reason: string }[] };

export interface Journal {
  /** Makes the changes that `prepare` gives. No other edit from this home comes between the two. */
  commit(conversationId: string, turnId: string, files: Files, prepare: () => Promise<Change[]>): Promise<Change[]>;
  undo(conversationId: string): Promise<UndoReport>;
  /** Resolves when no edit is under way. */
  idle(): Promise<void>;
}

export type Turn = { conversationId: string; turnId: string; changes: Change[] };

const MAX_TURNS = 100;
const MAX_BYTES = 128 << 20;

/** `turns` outlast the journal, so that an edit can be undone after its sandbox has closed. */
export function createJournal(area: EditArea, turns: Turn[] = []): Journal {
  const inTurn = createQueue();
  const alone = <T>(work: () => Promise<T>): Promise<T> => inTurn(() => exclusively(area, work));

  return {
    commit: (conversationId, turnId, files, prepare) =>
      alone(async () => {
        const changes = await prepare();
        await applyAll({ ...area, files }, changes);
        const last = turns.findLast((turn) => turn.conversationId === conversationId);
        if (last?.turnId === turnId) last.changes.push(...changes);
        else if (changes.length > 0) turns.push({ conversationId, turnId, changes: [...changes] });
        forgetOldest(turns);
        return changes;
      }),
    undo: (conversationId) =>
      alone(() => {
        const index = turns.findLastIndex((turn) => turn.conversationId === conversationId);
        return revertAll(area, index < 0 ? [] : turns.splice(index, 1).flatMap((turn) => turn.changes));
      }),
    idle: inTurn.idle,
  };
}

/** A turn that alone is over the limit keeps its place, but not its bytes, so that undoing it can say so. */
function forgetOldest(turns: Turn[]): void {
  const sizeOf = ({ before, after }: Change): number => (before?.length ?? 0) + (after?.length ?? 0);
  const total = (): number => turns.flatMap((turn) => turn.changes).reduce((sum, change) => sum + sizeOf(change), 0);
  while (turns.length > MAX_TURNS || (turns.length > 1 && total() > MAX_BYTES)) turns.shift();
  const changes = turns[0]?.changes ?? [];
  for (const [index, change] of changes.entries()) {
    if (total() <= MAX_BYTES) break;
    changes[index] = { ...change, before: undefined, after: undefined };
  }
}

async function revertAll(area: EditArea, changes: readonly Change[]): Promise<UndoReport> {
  const files = filesFor(area, changes);
  const reverted = new Set<string>();
  const skipped = new Map<string, string>();
  for (const change of changes.toReversed()) {
    const { path, before, after } = change;
    if (skipped.has(path)) continue;
    const obstacle =
      before || after
        ? await revert(files, change).catch(errorMessage)
        : 'the turn changed too much for a copy to be kept';
    if (obstacle === undefined) reverted.add(path);
    else skipped.set(path, reverted.delete(path) ? `only its later edits were undone: ${obstacle}` : obstacle);
  }
  return { reverted: [...reverted].sort(), skipped: [...skipped].map(([path, reason]) => ({ path, reason })) };
}
