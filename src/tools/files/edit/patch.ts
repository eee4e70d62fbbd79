// patch: replaces a string, or applies a V4A patch.
import { errorCode, PosternError } from '../../../lib/errors.js';
import type { JsonObject } from '../../../lib/json.js';
import type { Plan } from '../../../types/tools.js';
import type { ExecutorContext } from '../../context.js';
import { type ArgsOf, badArguments, missing } from '../../define.js';
import { locateFile, type Target } from '../../paths.js';
import { excerpt, resultRoom } from '../../results.js';
import { namedEncoding } from '../encoding.js';
import type { patch as patchTool } from '../index.js';
import { type Draft, discard, MAX_EDIT_BYTES, remove, revise, rewrite } from './draft.js';
import { ambiguous, findLines, fitLines, noMatch } from './matching.js';
import { type Edit, type MadeEdit, planEdit } from './plan.js';
import { applyHunks, type Operation, parsePatch } from './v4a.js';

type Args = ArgsOf<typeof patchTool>;

type Steps = Pick<Edit, 'targets' | 'compose'>;

const MAX_DIFF_CHARS = 8000;

export async function planPatch(args: Args, context: ExecutorContext): Promise<Plan> {
  const mode = args.mode ?? (args.patch ? 'patch' : 'replace');
  const steps = await (mode === 'patch' ? patchSteps : replaceSteps)(args, context);
  const room = Math.min(MAX_DIFF_CHARS, resultRoom(context));
  const encoding = await namedEncoding(args.encoding);
  return planEdit({ ...steps, encoding, reads: true, report: (edits) => report(edits, room) }, context);
}

async function replaceSteps(args: Args, context: ExecutorContext): Promise<Steps> {
  const given = args.path ?? missing('path');
  const [from, to] = [args.old_string ?? missing('old_string'), args.new_string ?? missing('new_string')];
  if (from === '') throw badArguments('old_string is empty. To create a file, use write_file.');
  if (from === to) throw badArguments('old_string and new_string are the same, so there is nothing to change.');
  const target = await locateFile(given, context);
  const edit = (text: string): string => replaceText(given, text, { from, to, all: args.replace_all === true });
  return {
    targets: [target],
    compose: async (draftOf) => revise(await draftOf(target), asShown(edit, from, context), from, context),
  };
}

async function patchSteps(args: Args, context: ExecutorContext): Promise<Steps> {
  const patch = args.patch ?? missing('patch');
  const steps = await Promise.all(
    parsePatch(patch).map(async (operation) => ({
      operation,
      target: await locateFile(operation.path, context, operation.kind === 'add'),
      destination: operation.moveTo === undefined ? undefined : await locateFile(operation.moveTo, context, true),
    })),
  );
  return {
    targets: steps.flatMap(({ target, destination }): Target[] => (destination ? [target, destination] : [target])),
    async compose(draftOf) {
      for (const { operation, target, destination } of steps) {
        const draft = await draftOf(target);
        await perform(operation, draft, patch, context);
        if (destination) await move(draft, await draftOf(destination), context);
      }
    },
  };
}

async function perform(
  { kind, path, hunks }: Operation,
  draft: Draft,
  patch: string,
  context: ExecutorContext,
): Promise<void> {
  if (kind === 'delete') await remove(draft, context);
  else if (kind === 'add') {
    requireAbsent(draft);
    // After a deletion in the same patch this is a rewrite, and the file's format and secrets are kept.
    draft.after = draft.before;
    rewrite(draft, hunks.flatMap((hunk) => hunk.lines.map((line) => `${line.text}\n`)).join(''), context);
  } else if (hunks.length > 0) {
    const quoted = hunks.flatMap((hunk) => hunk.lines.filter(({ sign }) => sign !== '+').map(({ text }) => text));
    await revise(
      draft,
      asShown((text) => applyHunks(path, text, hunks), patch, context),
      quoted.join('\n'),
      context,
    );
  }
}

async function move(from: Draft, to: Draft, context: ExecutorContext): Promise<void> {
  if (from === to) return;
  requireAbsent(to);
  if (from.inode) {
    throw new PosternError(
      'not_a_file',
      `${from.target.given} has other hard links. Move it with terminal, which keeps them.`,
    );
  }
  to.after = await discard(from, context);
  to.source = from.source ?? from;
  to.mode = from.mode;
}

function requireAbsent({ target, after }: Draft): void {
  if (after) throw new PosternError('file_exists', `${target.given} already exists. Update it, or delete it first.`);
}

/** An edit that quotes a mask was written against the text as shown. `revise` puts the secrets back. */
function asShown(edit: (text: string) => string, quoted: string, context: ExecutorContext): (text: string) => string {
  return (text) => {
    try {
      return edit(text);
    } catch (error) {
      if (errorCode(error) !== 'no_match' || !quoted.includes('[REDACTED')) throw error;
      return edit(context.redactor.redact(text));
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

export type Replacement = { from: string; to: string; all: boolean };

const ADVICE = 'Add surrounding lines to old_string, or set replace_all.';

/** Replaces the exact text where it is there, and otherwise whole lines that differ from it only in spacing. */
export function replaceText(name: string, text: string, { from, to, all }: Replacement): string {
  const what = `old_string in ${name}`;
  if (!text.includes(from)) return replaceLines(what, text, { from, to, all });
  if (!all && text.includes(from, text.indexOf(from) + 1)) throw ambiguous(what, linesOf(text, from), ADVICE);
  const parts = text.split(from);
  if (parts.length === 2 && to.trim().includes('\n') && isUnderIndented(from, parts)) {
    return replaceLines(what, text, { from, to, all });
  }
  requireRoom(parts.length - 1, to);
  return parts.join(to);
}

/** A line that is quoted with too little indentation is there exactly, but the lines added to it need shifting. */
function isUnderIndented(from: string, [before = '', after = '']: readonly string[]): boolean {
  const isOneLine = /^[ \t]+\S.*\n?$/.test(from) && (from.endsWith('\n') || /^(?:\n|$)/.test(after));
  return isOneLine && /^[ \t]+$/.test(before.slice(before.lastIndexOf('\n') + 1));
}

function requireRoom(count: number, to: string): void {
  if (count * to.length > MAX_EDIT_BYTES) throw new PosternError('too_big', 'The file would pass 10 MB. Use terminal.');
}

/** The line indexes of the first few occurrences. */
function linesOf(text: string, part: string): number[] {
  const starts: number[] = [];
  for (let at = text.indexOf(part); at >= 0 && starts.length <= 10; at = text.indexOf(part, at + 1)) {
    starts.push(text.slice(0, at).split('\n').length - 1);
  }
  return starts;
}

function replaceLines(what: string, text: string, { from, to, all }: Replacement): string {
  const lines = text.split('\n');
  const wanted = from.split(/\r?\n/);
  const fresh = to.split(/\r?\n/);
  // A final line break closes the last line; it does not ask for an empty line after it.
  if (wanted.at(-1) === '') {
    wanted.pop();
    if (fresh.at(-1) === '') fresh.pop();
  }
  const matches = from.trim() === '' ? [] : findLines(lines, wanted);
  if (matches.length === 0) throw noMatch(what, lines, wanted);
  if (matches.length > 1 && !all)
    throw ambiguous(
      what,
      matches.map((match) => match.start),
      ADVICE,
    );
  requireRoom(matches.length, to);

  const pieces: string[][] = [];
  let next = 0;
  for (const match of matches) {
    const { start } = match;
    if (start < next) continue;
    pieces.push(lines.slice(next, start), fitLines(fresh, wanted, lines.slice(start, start + wanted.length), match));
    next = start + wanted.length;
  }
  return [...pieces, lines.slice(next)].flat().join('\n');
}
