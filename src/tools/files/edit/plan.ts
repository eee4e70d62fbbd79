// write_file, and what all edits share: drafted in memory, judged by their difference, then committed.
import { isAbsolute, relative, sep } from 'node:path';
import { formatPatch, OMIT_HEADERS, structuredPatch } from 'diff';
import { PosternError } from '../../../lib/errors.js';
import { sha256 } from '../../../lib/ids.js';
import type { JsonObject } from '../../../lib/json.js';
import { MASK } from '../../../policy/redact.js';
import type { Action, Plan } from '../../../types/tools.js';
import type { ExecutorContext } from '../../context.js';
import { type ArgsOf, badArguments } from '../../define.js';
import { locateFile, plainly, revisit, stalePlan, type Target, workingFolder } from '../../paths.js';
import { excerpt, jsonResult } from '../../results.js';
import { decode, type Encoding, namedEncoding } from '../encoding.js';
import type { writeFile } from '../index.js';
import type { Sight } from '../seen.js';
import { type Draft, maskingOld, openDraft, readersOf, rewrite } from './draft.js';
import { linkActions } from './links.js';
import { type Change, holds, missingFolders } from './transaction.js';

type Args = ArgsOf<typeof writeFile>;

export interface Edit {
  readonly targets: readonly Target[];
  /** Whether the outcome tells the model anything of what the files hold, which makes it a read as well. */
  readonly reads: boolean;
  readonly encoding: Encoding | undefined;
  /** Makes the changes on drafts. Two names for one file share a draft. */
  compose(draftOf: (target: Target) => Promise<Draft>): Promise<void>;
  report(edits: readonly MadeEdit[]): JsonObject;
}

/** `name` is relative to the working folder where it lies inside, and `diff` is redacted. */
export type MadeEdit = Change & { name: string; diff: string };

const MAX_EVENT_CHARS = 200_000;

/** Works an edit out in memory. Why it cannot be made may tell of a file's content, so that is kept for `run`. */
export async function planEdit(edit: Edit, context: ExecutorContext): Promise<Plan> {
  let drafts: Draft[];
  try {
    drafts = await draftsOf(edit, context);
  } catch (error) {
    return { actions: actionsOf(edit, () => undefined), run: () => Promise.reject(error) };
  }
  const nameOf = (path: string): string => shortName(path, workingFolder(context));
  const actions = actionsOf(edit, (path) => {
    const draft = drafts.find(({ target }) => target.path === path);
    return difference(nameOf(path), draft?.before, draft?.after, edit.encoding, maskingOld(context.redactor));
  });
  for (const draft of drafts) actions.push(...(await linkActions(draft, context)));

  return {
    actions,
    async run() {
      context.signal.throwIfAborted();
      const changes = await commit(edit, drafts, context);
      const edits = changes.map((change) => {
        const name = nameOf(change.path);
        const diff = difference(name, change.before, change.after, edit.encoding, (text) =>
          context.redactor.redact(text),
        );
        context.emit({
          type: 'file_edit',
          callId: context.callId,
          path: change.path,
          diff: excerpt(diff, MAX_EVENT_CHARS),
        });
        return { ...change, name, diff };
      });
      const hint = drafts.flatMap((draft) => (draft.after ? draft.notes : [])).join(' ') || undefined;
      return jsonResult({ ...edit.report(edits), hint, warning: maskWarning(edits) });
    },
  };
}

async function draftsOf(edit: Edit, context: ExecutorContext): Promise<Draft[]> {
  const drafts = new Map<string, Draft>();
  await edit.compose(async (target) => {
    const draft = drafts.get(target.path) ?? (await openDraft(target, edit.encoding, context));
    const twin = [...drafts.values()].find((other) => other !== draft && other.inode && other.inode === draft.inode);
    if (twin) {
      const cause = `${twin.target.given} and ${target.given} are hard links to one file, so nothing was changed.`;
      throw new PosternError('bad_patch', `${cause} Use one of its names in a patch.`);
    }
    drafts.set(target.path, draft);
    return draft;
  });
  return [...drafts.values()];
}

function actionsOf({ targets, reads }: Edit, diffOf: (path: string) => string | undefined): Action[] {
  const distinct = new Map(targets.map((target) => [target.spelt, target]));
  return [...distinct.values()].flatMap(({ path, spelt: given }): Action[] => {
    const diff = diffOf(path);
    const write: Action = { kind: 'write', path, given, ...(diff === undefined ? {} : { diff }) };
    return reads ? [{ kind: 'read', path, given }, write] : [write];
  });
}

async function commit(edit: Edit, judged: Draft[], context: ExecutorContext): Promise<Change[]> {
  let drafts = judged;
  const prepare = async (): Promise<Change[]> => {
    for (const target of edit.targets) await revisit(target, context);
    for (const { target, before, after } of judged) {
      if (await holds(context.executor.files, target.path, before)) continue;
      // Someone may have edited other lines meanwhile. The very lines that were judged can be changed on top of that.
      if (drafts === judged) drafts = await draftsOf(edit, context).catch(() => []);
      if (!before || !after || changedLines(drafts) !== changedLines(judged)) throw stalePlan(target.given);
    }
    context.signal.throwIfAborted();
    return changesOf(drafts, context);
  };
  const names = judged.map(({ target }) => target.given).join(' or ');
  const changes = await plainly(names, context.journal.commit(context.executor.files, prepare));
  for (const draft of drafts) await remember(draft, context);
  return changes;
}

function changedLines(drafts: readonly Draft[]): string {
  return drafts
    .flatMap(({ target, before, after, encoding }) => difference(target.path, before, after, encoding).split('\n'))
    .filter((line) => !/^[ @]/.test(line))
    .join('\n');
}

async function changesOf(drafts: readonly Draft[], context: ExecutorContext): Promise<Change[]> {
  const changes: Change[] = [];
  for (const { target, before, after, mode, inode } of drafts) {
    if (before && after ? before.equals(after) : before === after) continue;
    const newFolders = await missingFolders(context.executor.files, target.path);
    changes.push({ path: target.path, before, after, mode, newFolders, inPlace: inode !== undefined });
  }
  // Deletions go last, so that a crash in the middle of a move leaves two copies and not none.
  return changes.sort((a, b) => Number(!a.after) - Number(!b.after));
}

/** Whoever knew a file knows it after their own edit. A change by someone else stays unseen. */
async function remember(draft: Draft, context: ExecutorContext): Promise<void> {
  const { target, after, source = draft } = draft;
  if (!after) return;
  const digest = sha256(after);
  for (const [index, reader] of readersOf(context).entries()) {
    const known = source === 'caller' ? undefined : source.sights[index];
    const isCurrent = source !== 'caller' && source.before && known?.digest === sha256(source.before);
    const extent = source === 'caller' ? 'written' : isCurrent && known?.extent;
    const sight: Sight | undefined = extent ? { digest, extent, ranges: [] } : undefined;
    if (sight) await context.seen.update(reader, target.path, () => sight);
  }
}

function shortName(path: string, folder: string): string {
  const inside = relative(folder, path);
  return inside.split(sep)[0] === '..' || isAbsolute(inside) ? path : inside.replaceAll(sep, '/');
}

function maskWarning(edits: readonly MadeEdit[]): string | undefined {
  const copied = edits.find(({ before, after }) => after?.includes(MASK) && !before?.includes(MASK));
  return copied && `${copied.name} now holds the literal text ${MASK}, not a secret that it may stand for.`;
}

export async function planWrite(args: Args, context: ExecutorContext): Promise<Plan> {
  const { path: given, content } = args;
  if (given.endsWith('/')) throw badArguments(`${given} names a folder. Give the path of a file.`);
  const target = await locateFile(given, context);
  let bytesWritten = 0;
  const edit: Edit = {
    targets: [target],
    reads: false,
    encoding: await namedEncoding(args.encoding),
    async compose(draftOf) {
      const draft = await draftOf(target);
      rewrite(draft, content, context);
      bytesWritten = draft.after?.length ?? 0;
    },
    report: ([made]) => ({ bytes_written: bytesWritten, dirs_created: Boolean(made?.newFolders.length) }),
  };
  return planEdit(edit, context);
}

const COMPARE_MS = 1000;

/** A unified difference. `show` is applied to each side whole, before they are compared. */
export function difference(
  name: string,
  before: Buffer | undefined,
  after: Buffer | undefined,
  encoding?: Encoding,
  show: (text: string, old: string) => string = (text) => text,
): string {
  const label = (side: string, bytes: Buffer | undefined): string =>
    bytes ? `${side}/${name.replace(/^\//, '')}` : '/dev/null';
  const header = `--- ${label('a', before)}\n+++ ${label('b', after)}\n`;
  const [old, next] = [before, after].map((bytes) => (bytes ? decode(bytes, encoding) : ''));
  if (next === undefined) return `${header}Binary files differ\n`;
  const [from, to] = [show(old ?? '', old ?? ''), show(next, old ?? '')];
  const patch = from && to && structuredPatch('', '', from, to, '', '', { context: 3, timeout: COMPARE_MS });
  return header + (patch ? formatPatch(patch, OMIT_HEADERS) : wholesale(from, to));
}

/** Every line out and every line in: for a new or deleted file, and where a comparison takes too long. */
function wholesale(from: string, to: string): string {
  if (from === to) return '';
  const [out, added] = [marked('-', from), marked('+', to)];
  return `@@ ${out.range} ${added.range} @@\n${out.lines}${added.lines}`;
}

function marked(sign: string, text: string): { range: string; lines: string } {
  if (text === '') return { range: `${sign}0,0`, lines: '' };
  const lines = text.replace(/\n$/, '').split('\n');
  const ending = text.endsWith('\n') ? '' : '\\ No newline at end of file\n';
  return { range: `${sign}1,${lines.length}`, lines: `${sign}${lines.join(`\n${sign}`)}\n${ending}` };
}
