import { isAbsolute, relative, sep } from 'node:path';
import type { JsonObject } from '../../core/json.js';
import type { Action, CallContext, Plan } from '../../core/tools.js';
import { MASK } from '../../policy/redact.js';
import type { Kit } from '../kit.js';
import { plainly, revisit, stalePlan, type Target, workingFolder } from '../paths.js';
import { excerpt, jsonResult } from '../results.js';
import { difference } from './difference.js';
import { type Draft, openDraft } from './draft.js';
import { type Change, holds, missingFolders } from './journal.js';
import { maskingOld } from './secrets.js';

export interface Edit {
  readonly targets: readonly Target[];
  /** Whether the outcome tells the model anything of what the files hold, which makes it a read as well. */
  readonly reads: boolean;
  /** Makes the changes on drafts. Two names for one file share a draft. */
  compose(draftOf: (target: Target) => Promise<Draft>): Promise<void>;
  report(edits: readonly MadeEdit[]): JsonObject;
}

/** `name` is relative to the working folder where it lies inside, and `diff` is redacted. */
export type MadeEdit = Change & { name: string; diff: string };

const MAX_EVENT_CHARS = 200_000;

/** Works an edit out in memory. Why it cannot be made may tell of a file's content, so that is kept for `run`. */
export async function planEdit(edit: Edit, context: CallContext, kit: Kit): Promise<Plan> {
  const drafts = new Map<string, Draft>();
  try {
    await edit.compose(async (target) => {
      const draft = drafts.get(target.path) ?? (await openDraft(target, kit));
      drafts.set(target.path, draft);
      return draft;
    });
  } catch (error) {
    return { actions: actionsOf(edit, () => undefined), run: () => Promise.reject(error) };
  }
  const nameOf = (path: string): string => shortName(path, workingFolder(context, kit));
  const actions = actionsOf(edit, (path) =>
    difference(nameOf(path), drafts.get(path)?.before, drafts.get(path)?.after, maskingOld(kit.redactor)),
  );

  return {
    actions,
    async run() {
      context.signal.throwIfAborted();
      const changes = await commit(edit.targets, [...drafts.values()], context, kit);
      const edits = changes.map((change) => {
        const name = nameOf(change.path);
        const diff = difference(name, change.before, change.after, (text) => kit.redactor.redact(text));
        context.emit({
          type: 'file_edit',
          callId: context.callId,
          path: change.path,
          diff: excerpt(diff, MAX_EVENT_CHARS),
        });
        return { ...change, name, diff };
      });
      return jsonResult({ ...edit.report(edits), warning: maskWarning(edits) });
    },
  };
}

function actionsOf({ targets, reads }: Edit, diffOf: (path: string) => string | undefined): Action[] {
  const distinct = new Map(targets.map((target) => [target.spelt, target]));
  return [...distinct.values()].flatMap(({ path, spelt: given }): Action[] => {
    const diff = diffOf(path);
    const write: Action = { kind: 'write', path, given, ...(diff === undefined ? {} : { diff }) };
    return reads ? [{ kind: 'read', path, given }, write] : [write];
  });
}

async function commit(targets: readonly Target[], drafts: Draft[], context: CallContext, kit: Kit): Promise<Change[]> {
  const { files } = kit.place;
  const changes: Change[] = [];
  for (const { target, before, after, mode } of drafts) {
    if (before && after ? before.equals(after) : before === after) continue;
    changes.push({ path: target.path, before, after, mode, newFolders: await missingFolders(files, target.path) });
  }
  // Deletions go last, so that a crash in the middle of a move leaves two copies and not none.
  changes.sort((a, b) => Number(!a.after) - Number(!b.after));
  const check = async (): Promise<void> => {
    for (const target of targets) await revisit(target, kit);
    for (const { target, before } of drafts) {
      if (!(await holds(files, target.path, before))) throw stalePlan(target.given);
    }
  };
  const names = drafts.map(({ target }) => target.given).join(' or ');
  await plainly(names, kit.journal.commit(context.conversationId, context.turn.id, changes, check));
  return changes;
}

function shortName(path: string, folder: string): string {
  const inside = relative(folder, path);
  return inside.split(sep)[0] === '..' || isAbsolute(inside) ? path : inside.replaceAll(sep, '/');
}

function maskWarning(edits: readonly MadeEdit[]): string | undefined {
  const copied = edits.find(({ before, after }) => after?.includes(MASK) && !before?.includes(MASK));
  return copied && `${copied.name} now holds the literal text ${MASK}, not a secret that it may stand for.`;
}
