import { basename, dirname } from 'node:path';
import { PosternError } from '../../core/errors.js';
import { pathIn } from '../../core/paths.js';
import { decode, encode, PLAIN, type TextFormat } from '../files/encoding.js';
import { notFound } from '../files/missing.js';
import type { Kit } from '../kit.js';
import { plainly, requireFile, type Target } from '../paths.js';
import { keepSecrets } from './secrets.js';

export const MAX_EDIT_BYTES = 10 << 20;

/** A file as it was found, and as the call would leave it. Absent bytes mean that there is no file. */
export interface Draft {
  readonly target: Target;
  readonly before: Buffer | undefined;
  after: Buffer | undefined;
  mode: number | undefined;
}

export async function openDraft(target: Target, kit: Kit): Promise<Draft> {
  const { files } = kit.place;
  const facts = await plainly(target.given, files.facts(target.path));
  if (!facts) return { target, before: undefined, after: undefined, mode: undefined };
  requireFile(target.given, facts);
  if (facts.size > MAX_EDIT_BYTES) throw tooBig(target);
  const before = await plainly(target.given, files.read(target.path, MAX_EDIT_BYTES));
  return { target, before, after: before, mode: facts.mode };
}

/** Replaces all of the text, in the file's own format where that can hold it. */
export function rewrite(draft: Draft, content: string, kit: Kit): void {
  const old = draft.after && decode(draft.after);
  const format = old?.format ?? PLAIN;
  const given = format.bom ? content.replace(/^\ufeff/, '') : content;
  const text = keepSecrets(draft.target.given, old?.text ?? '', given, kit.redactor);
  store(draft, text, encode(text, format) ? format : { ...PLAIN, crlf: format.crlf });
}

/** Changes a part of the text. Every other byte stays. */
export async function revise(draft: Draft, edit: (text: string) => string, kit: Kit): Promise<void> {
  const { target, after } = draft;
  if (!after) throw await notFound(target, kit);
  const old = decode(after);
  if (!old || !encode(old.text, old.format)?.equals(after)) {
    throw new PosternError('not_text', `${target.given} is not a text file, so it cannot be patched.`);
  }
  store(draft, keepSecrets(target.given, old.text, edit(old.text), kit.redactor), old.format);
}

/** Gives the bytes that the file had. */
export async function discard(draft: Draft, kit: Kit): Promise<Buffer> {
  const { target, after } = draft;
  if (!after) throw await notFound(target, kit);
  const { files } = kit.place;
  const named = await files.facts(pathIn(await files.resolve(dirname(target.spelt)), basename(target.spelt)));
  if (named?.kind === 'link') {
    throw new PosternError('not_a_file', `${target.given} is a link. Remove or move it with terminal.`);
  }
  draft.after = undefined;
  return after;
}

function store(draft: Draft, text: string, format: TextFormat): void {
  const bytes = encode(text, format);
  if (!bytes) {
    const message = `${draft.target.given} is in an 8-bit encoding that lacks a character of the new text.`;
    throw new PosternError('not_text', `${message} Convert the file to UTF-8 first, or do without that character.`);
  }
  if (bytes.length > MAX_EDIT_BYTES) throw tooBig(draft.target);
  draft.after = bytes;
}

function tooBig({ given }: Target): PosternError {
  return new PosternError('too_big', `The file tools edit up to 10 MB, and ${given} would pass that. Use terminal.`);
}
