import { errorCode, PosternError } from '../../lib/errors.js';
import type { JsonObject } from '../../lib/json.js';
import type { CallContext, Plan } from '../../types/tools.js';
import { badArguments, optionalText, requiredText } from '../arguments.js';
import { namedEncoding } from '../files/encoding.js';
import { locateFile } from '../files/missing.js';
import type { Kit } from '../kit.js';
import type { Target } from '../paths.js';
import { excerpt, resultRoom } from '../results.js';
import { type Draft, discard, remove, revise, rewrite } from './draft.js';
import { applyHunks } from './hunks.js';
import { type Edit, type MadeEdit, planEdit } from './plan.js';
import { replaceText } from './replace.js';
import { type Operation, parsePatch } from './v4a.js';

type Steps = Pick<Edit, 'targets' | 'compose'>;

const MAX_DIFF_CHARS = 8000;

export async function planPatch(args: JsonObject, context: CallContext, kit: Kit): Promise<Plan> {
  const mode = optionalText(args, 'mode') ?? (optionalText(args, 'patch') ? 'patch' : 'replace');
  const steps = await (mode === 'patch' ? patchSteps : replaceSteps)(args, context, kit);
  const room = Math.min(MAX_DIFF_CHARS, resultRoom(kit));
  const encoding = await namedEncoding(args);
  return planEdit({ ...steps, encoding, reads: true, report: (edits) => report(edits, room) }, context, kit);
}

async function replaceSteps(args: JsonObject, context: CallContext, kit: Kit): Promise<Steps> {
  const given = requiredText(args, 'path');
  const [from, to] = [requiredText(args, 'old_string'), requiredText(args, 'new_string')];
  if (from === '') throw badArguments('old_string is empty. To create a file, use write_file.');
  if (from === to) throw badArguments('old_string and new_string are the same, so there is nothing to change.');
  const target = await locateFile(given, context, kit);
  const edit = (text: string): string => replaceText(given, text, { from, to, all: args.replace_all === true });
  return {
    targets: [target],
    compose: async (draftOf) => revise(await draftOf(target), asShown(edit, from, kit), from, kit),
  };
}

async function patchSteps(args: JsonObject, context: CallContext, kit: Kit): Promise<Steps> {
  const patch = requiredText(args, 'patch');
  const steps = await Promise.all(
    parsePatch(patch).map(async (operation) => ({
      operation,
      target: await locateFile(operation.path, context, kit, operation.kind === 'add'),
      destination: operation.moveTo === undefined ? undefined : await locateFile(operation.moveTo, context, kit, true),
    })),
  );
  return {
    targets: steps.flatMap(({ target, destination }): Target[] => (destination ? [target, destination] : [target])),
    async compose(draftOf) {
      for (const { operation, target, destination } of steps) {
        const draft = await draftOf(target);
        await perform(operation, draft, patch, kit);
        if (destination) await move(draft, await draftOf(destination), kit);
      }
    },
  };
}

async function perform({ kind, path, hunks }: Operation, draft: Draft, patch: string, kit: Kit): Promise<void> {
  if (kind === 'delete') await remove(draft, kit);
  else if (kind === 'add') {
    requireAbsent(draft);
    // After a deletion in the same patch this is a rewrite, and the file's format and secrets are kept.
    draft.after = draft.before;
    rewrite(draft, hunks.flatMap((hunk) => hunk.lines.map((line) => `${line.text}\n`)).join(''), kit);
  } else if (hunks.length > 0) {
    const quoted = hunks.flatMap((hunk) => hunk.lines.filter(({ sign }) => sign !== '+').map(({ text }) => text));
    await revise(
      draft,
      asShown((text) => applyHunks(path, text, hunks), patch, kit),
      quoted.join('\n'),
      kit,
    );
  }
}

async function move(from: Draft, to: Draft, kit: Kit): Promise<void> {
  if (from === to) return;
  requireAbsent(to);
  if (from.inode) {
    throw new PosternError(
      'not_a_file',
      `${from.target.given} has other hard links. Move it with terminal, which keeps them.`,
    );
  }
  to.after = await discard(from, kit);
  to.source = from.source ?? from;
  to.mode = from.mode;
}

function requireAbsent({ target, after }: Draft): void {
  if (after) throw new PosternError('file_exists', `${target.given} already exists. Update it, or delete it first.`);
}

/** An edit that quotes a mask was written against the text as shown. `revise` puts the secrets back. */
function asShown(edit: (text: string) => string, quoted: string, kit: Kit): (text: string) => string {
  return (text) => {
    try {
      return edit(text);
    } catch (error) {
      if (errorCode(error) !== 'no_match' || !quoted.includes('[REDACTED')) throw error;
      return edit(kit.redactor.redact(text));
    }
  };
}

function report(edits: readonly MadeEdit[], room: number): JsonObject {
  const names = (wanted: (edit: MadeEdit) => unknown): string[] | undefined =>
    edits.some(wanted) ? edits.filter(wanted).map((edit) => edit.name) : undefined;
  return {
    success: true,
    diff: excerpt(edits.map((edit) => edit.diff).join(''), room),
    files_modified: names(({ before, after }) => before && after),
    files_created: names(({ before }) => !before),
    files_deleted: names(({ after }) => !after),
  };
}
