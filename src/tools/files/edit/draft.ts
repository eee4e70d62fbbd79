import { basename, dirname } from 'node:path';
import { PosternError } from '../../../lib/errors.js';
import { sha256 } from '../../../lib/ids.js';
import { pathIn } from '../../../lib/paths.js';
import type { Redactor } from '../../../lib/runtime.js';
import { MASK, MASKS, withMasks } from '../../../policy/redact.js';
import type { ExecutorContext } from '../../context.js';
import { notFound, plainly, requireFile, type Target } from '../../paths.js';
import { LINE_CUT } from '../../results.js';
import type { Encoding } from '../encoding.js';
import { firstUnread, type Reader, type Sight } from '../seen.js';
import { unseenRuns } from '../view.js';
import { openText, type StoredText } from './stored-text.js';

export const MAX_EDIT_BYTES = 10 << 20;
const SHORTEST_CUT_LINE = 400;
const NOTHING = Buffer.alloc(0);

/** A file as it was found, and as the call would leave it. Absent bytes mean that there is no file. */
export interface Draft {
  readonly target: Target;
  readonly before: Buffer | undefined;
  after: Buffer | undefined;
  mode: number | undefined;
  /** Set where the file has other hard links. */
  readonly inode?: string;
  readonly links?: number;
  /** The one that the call names. */
  readonly encoding: Encoding | undefined;
  /** What the caller last saw of the file, for each of `readersOf`. */
  readonly sights: readonly (Sight | undefined)[];
  /** Where the content is from, if not from the file itself: the caller's own text, or a file that is moved here. */
  source?: 'caller' | Draft;
  /** What the caller should know of the outcome. */
  readonly notes: string[];
}

/** A script acts for the model that wrote it, so it may build on what that has seen. The reverse does not hold. */
export function readersOf(caller: Reader): Reader[] {
  return caller.scriptId ? [caller, { ...caller, scriptId: undefined }] : [caller];
}

export async function openDraft(
  target: Target,
  encoding: Encoding | undefined,
  context: ExecutorContext,
): Promise<Draft> {
  const { files } = context.executor;
  const facts = await plainly(target.given, files.facts(target.path));
  const absent = { target, encoding, before: undefined, after: undefined, mode: undefined, sights: [], notes: [] };
  if (!facts) return absent;
  requireFile(target.given, facts);
  if (facts.size > MAX_EDIT_BYTES) throw tooBig(target);
  const before = await plainly(target.given, files.read(target.path, MAX_EDIT_BYTES));
  const sights = await Promise.all(readersOf(context).map((reader) => context.seen.of(reader, target.path)));
  const notes = facts.inode ? [`${target.given} has other hard links, which show this edit too.`] : [];
  return { ...absent, before, after: before, mode: facts.mode, inode: facts.inode, links: facts.links, sights, notes };
}

/** The caller's sights of the file as it is now. Throws where they have only seen it otherwise. */
function currentSights({ target, before, sights }: Draft): Sight[] {
  const digest = before && sha256(before);
  const current = sights.filter((sight) => sight !== undefined).filter((sight) => sight.digest === digest);
  if (current.length > 0 || !sights.some(Boolean)) return current;
  throw new PosternError(
    'not_seen',
    `${target.given} has changed since you read it, so nothing was done. Read it again, or change a part with patch.`,
  );
}

/** What the caller knows of a file that they may replace: they have seen all of it, as it is now. */
function requireSeen(draft: Draft): Sight['extent'] {
  const sights = currentSights(draft);
  if (!draft.before?.length) return 'written';
  const whole = sights.find((sight) => sight.extent !== 'part');
  if (whole) return whole.extent;
  const cause = sights[0]
    ? `You have read only a part of ${draft.target.given}: line ${firstUnread(sights[0].ranges)} was cut or not shown`
    : `${draft.target.given} exists and you have not read it`;
  throw new PosternError(
    'not_seen',
    `${cause}, so nothing was written. Read all of it with read_file, or change a part with patch. ` +
      'To discard it unseen, first remove it with patch (*** Delete File: PATH).',
  );
}

/** Replaces all of the text. The file keeps its format, and whatever a read of it does not show. */
export function rewrite(draft: Draft, content: string, context: ExecutorContext): void {
  const { target, encoding } = draft;
  const isOwn = requireSeen(draft) === 'written';
  const reading = { name: target.given, encoding, showsHidden: isOwn };
  // A file with a NUL that the caller wrote, or read in another encoding, has no format to keep.
  const old = openText(draft.after ?? NOTHING, reading) ?? (isOwn ? openText(NOTHING, reading) : undefined);
  if (!old) throw notText(target);
  const text = isOwn ? content : withSameEnd(old, content);
  if (text !== content) {
    draft.notes.push(`It still ends ${old.isTerminated ? 'with' : 'without'} a line break. patch can change that.`);
  }
  if (old.hasHidden) draft.notes.push('Its hidden characters were kept. To drop one, quote it in old_string of patch.');
  if (!draft.before?.length) draft.source = 'caller';
  store(draft, old, text, context);
}

/** A read does not show whether the last line has a line break, so that stays as it is. */
function withSameEnd({ text, isTerminated, hasHidden }: StoredText, content: string): string {
  if ((text === '' && !hasHidden) || (content === '' && text !== '\n')) return content;
  const breaksAtEnd = (whole: string): number => {
    const lines = whole.split(/\r?\n/);
    return lines.length - 1 - Math.max(0, lines.findLastIndex(Boolean));
  };
  const [had, has] = [breaksAtEnd(text), breaksAtEnd(content)];
  if (isTerminated) return has === 0 || has === had - 1 ? `${content}\n` : content;
  return has === had + 1 ? content.replace(/\r?\n$/, '') : content;
}

/** Changes a part of the text, in which the edit looks for `quoted`. Every other byte stays. */
export async function revise(
  draft: Draft,
  edit: (text: string) => string,
  quoted: string,
  context: ExecutorContext,
): Promise<void> {
  const { target, after, encoding } = draft;
  if (!after) throw await notFound(target, context);
  const old = openText(after, { name: target.given, encoding, showsHidden: unseenRuns(quoted).length > 0 });
  if (!old) throw notText(target);
  store(draft, old, edit(old.text), context);
}

/** Unlike a move, this loses the content, and so a change that the caller has not seen. */
export async function remove(draft: Draft, context: ExecutorContext): Promise<void> {
  await discard(draft, context);
  currentSights(draft);
}

/** Gives the bytes that the file had. */
export async function discard(draft: Draft, context: ExecutorContext): Promise<Buffer> {
  const { target, after } = draft;
  if (!after) throw await notFound(target, context);
  const { files } = context.executor;
  const named = await files.facts(pathIn(await files.resolve(dirname(target.spelt)), basename(target.spelt)));
  if (named?.kind === 'link') {
    throw new PosternError('not_a_file', `${target.given} is a link. Remove or move it with terminal.`);
  }
  draft.after = undefined;
  return after;
}

function store(draft: Draft, old: StoredText, text: string, context: ExecutorContext): void {
  const { given } = draft.target;
  const cut = text.includes(LINE_CUT) ? text.split('\n').find(isCutLine) : undefined;
  if (cut && !old.text.includes(cut)) {
    const cause = `The new text of ${given} has a line that read_file cut, so nothing was written.`;
    throw new PosternError('would_lose', `${cause} Change a part of that line with patch, or copy it with terminal.`);
  }
  const bytes = old.bytesFor(keepSecrets(given, old.text, text, context.redactor));
  if (bytes.length > MAX_EDIT_BYTES) throw tooBig(draft.target);
  draft.after = bytes;
}

/** A short line that ends so is only speaking of the mark. */
function isCutLine(line: string): boolean {
  return line.length > SHORTEST_CUT_LINE && line.trimEnd().endsWith(LINE_CUT);
}

function notText({ given }: Target): PosternError {
  return new PosternError(
    'not_text',
    `${given} is not a text file. Use terminal, or give its encoding if it is UTF-16.`,
  );
}

function tooBig({ given }: Target): PosternError {
  return new PosternError('too_big', `The file tools edit up to 10 MB, and ${given} would pass that. Use terminal.`);
}

// Masks in edits: a file's own get their secrets back, and no other is written.

/**
 * Gives `after` with the secrets of `before` in the place of their masks. The file alone says what a mask stands for,
 * so this holds in any process, and no secret can be brought in from elsewhere.
 */
export function keepSecrets(given: string, before: string, after: string, redactor: Redactor): string {
  if (!after.includes('REDACTED')) return after;
  const refusal = (at: number, why: string): PosternError =>
    new PosternError('masked_secret', `Nothing was written: line ${after.slice(0, at).split('\n').length} ${why}`);
  const secrets = redactor.find(before);
  const values = new Map(secrets.map(({ mask, value }) => [mask, value]));
  const restored = after.replace(MASKS, (mask) => values.get(mask) ?? mask);
  const had = tally(secrets.map(({ mask }) => mask));
  const has = tally(redactor.find(restored).map(({ mask }) => mask));
  const written = tally(after.match(MASKS) ?? []);
  const literal = new Set(before.match(/REDACTED-[0-9a-f]{8}/g));

  for (const { 0: id, index } of after.matchAll(/REDACTED-[0-9a-f]{8}/g)) {
    const mask = `[${id}]`;
    const uses = has.get(mask) ?? 0;
    if (literal.has(id) && !values.has(mask)) continue;
    if (literal.has(id) || !values.has(mask) || !after.startsWith(mask, index - 1)) {
      throw refusal(
        index,
        `has ${mask}, the mask of a secret that ${given} does not hold. A mask works only in the file that it came ` +
          'from. If that is this one, read it again. Otherwise refer to a variable, or ask the user to fill the value in.',
      );
    }
    if (uses > (had.get(mask) ?? 0))
      throw refusal(index, `would copy the secret behind ${mask}. Refer to a variable, or ask the user to copy it.`);
    if (uses < (written.get(mask) ?? 0))
      throw refusal(index, `would leave the secret behind ${mask} unmasked. Keep the name and quotes around it.`);
  }

  // A model may drop the id, and a conversation from before masks had ids shows none.
  const lost = secrets.filter(({ mask }) => (has.get(mask) ?? 0) < (had.get(mask) ?? 0));
  const leads = new Set(lost.map(({ start }) => leadAt(before, start)));
  const bareIn = (text: string): number[] =>
    [...text.matchAll(/\[REDACTED\]/g)].map(({ index }) => index).filter((at) => leads.has(leadAt(text, at)));
  const bare = bareIn(after);
  if (bare.length > bareIn(before).length) {
    throw refusal(
      bare[0] ?? 0,
      `would put ${MASK} where ${given} has a real secret. Read the file again, and keep each mask whole, with its id.`,
    );
  }
  return restored;
}

/** The last word before this index on its line. */
function leadAt(text: string, at: number): string {
  const line =
    text
      .slice(Math.max(0, at - 80), at)
      .split('\n')
      .at(-1) ?? '';
  return line.match(/\w+/g)?.at(-1) ?? '';
}

function tally(masks: readonly string[]): Map<string, number> {
  const counts = new Map<string, number>();
  for (const mask of masks) counts.set(mask, (counts.get(mask) ?? 0) + 1);
  return counts;
}

/** For the diff that a person approves: masks the secrets that the file had, and hides nothing that the edit brings. */
export function maskingOld(redactor: Redactor): (text: string, old: string) => string {
  return (text, old) => {
    const had = new Set(redactor.find(old).map(({ value }) => value));
    const kept = had.size === 0 ? [] : redactor.find(text).filter(({ value }) => had.has(value));
    return withMasks(text, kept);
  };
}
