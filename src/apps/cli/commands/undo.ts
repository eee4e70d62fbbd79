// postern undo, redo and checkpoints.
import { checkpointsFolder } from '../../../checkpoints/index.js';
import { prune as pruneAll } from '../../../checkpoints/prune.js';
import type { Direction } from '../../../checkpoints/restore.js';
import { PosternError } from '../../../lib/errors.js';
import { counted, oneLine, visible } from '../../../lib/text.js';
import { describeOutcome, describePreview, nothingTo, restoreAndTell } from '../../../session/undo.js';
import type { Invocation } from '../command.js';
import { isoTime, localTime, table } from '../format.js';

export type UndoFlags = { yes?: boolean; dryRun?: boolean; all?: boolean; json?: boolean };

export async function undoOrRedo(invocation: Invocation, direction: Direction, flags: UndoFlags): Promise<number> {
  if (!flags.dryRun) invocation.requireOwner(`${direction} a turn`);
  const { checkpoints, store } = await invocation.openHost();
  const project = await checkpoints.project();
  const turn = await project.next(direction);
  const whyOff = checkpoints.whyOff();
  if (!turn) throw new PosternError(`nothing_to_${direction}`, nothingTo(direction, whyOff));
  if (whyOff) invocation.tell(`warning: ${whyOff} This is the latest turn that has one.`);

  const restore = await project.plan([turn], direction, flags.all);
  const preview = describePreview(restore, 'postern undo --all');
  const asks = !flags.yes && !flags.dryRun && invocation.interactive;
  if (!asks && !flags.json) invocation.print(preview);
  if (asks && !(await (await import('../ask/confirm.js')).confirm(invocation, 'Go ahead?', preview))) return 1;
  const applied = !flags.dryRun && (asks || !!flags.yes);
  const report = applied ? await restoreAndTell(restore, store.conversations) : restore.preview;
  if (flags.json) invocation.printJson({ id: turn.id, title: turn.title, applied, ...report });
  else if (applied) invocation.print(describeOutcome(report, restore.preview));
  if (applied || flags.dryRun) return 0;
  throw new PosternError('usage', 'Nothing was changed, since there is no terminal to ask at. Add --yes to go ahead.');
}

export async function list(invocation: Invocation, flags: { json?: boolean }): Promise<void> {
  const { checkpoints } = await invocation.openHost();
  const project = await checkpoints.project();
  const turns = (await project.turns()).reverse().map((turn) => ({ ...turn, files: project.namesIn(turn) }));
  if (flags.json) {
    return invocation.printJson(
      turns.map(({ id, title, startedAt, state, conversations, files }) => ({
        id,
        title,
        state,
        files,
        startedAt: isoTime(startedAt),
        conversationIds: Object.keys(conversations),
      })),
    );
  }
  const rows = turns.map(({ startedAt, files, state, title }) => [
    localTime(startedAt),
    String(files.length),
    state,
    oneLine(visible(title), 40),
  ]);
  if (rows.length > 0) invocation.print(table([['TURN', 'FILES', 'STATE', 'MESSAGE'], ...rows]));
  const remark = checkpoints.whyOff() ?? (rows.length === 0 && 'No turn has changed this project yet.');
  if (remark) invocation.tell(remark);
}

export async function prune(invocation: Invocation, flags: { all?: boolean; json?: boolean }): Promise<void> {
  invocation.requireOwner('remove checkpoints');
  const { home, config } = await invocation.openHost();
  const pruned = await pruneAll(checkpointsFolder(home), config.settings.undo, flags.all);
  if (flags.json) return invocation.printJson(pruned);
  const size = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MB`;
  invocation.print(
    `Removed ${counted(pruned.turns, 'turn')} and freed ${size(pruned.freedBytes)}. Checkpoints hold ${size(pruned.keptBytes)}.`,
  );
}
