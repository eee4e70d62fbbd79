// Paths that are not there as they were typed: look-alikes, which are found, and slips, which are named.
import { basename, dirname } from 'node:path';
import { PosternError } from '../../lib/errors.js';
import { pathIn } from '../../lib/paths.js';
import { nearest, visible } from '../../lib/text.js';
import type { Files } from '../../types/executor.js';
import type { CallContext } from '../../types/tools.js';
import type { Kit } from '../kit.js';
import { locate, plainly, type Target } from '../paths.js';
import { plainForm } from './view.js';

/**
 * Where nothing has the name that was given, the one file or folder whose name looks the same is meant. With `isNew`
 * that holds for its folders only, so that a file can be given the plain spelling of its name.
 */
export async function locateFile(given: string, context: CallContext, kit: Kit, isNew = false): Promise<Target> {
  const { files } = kit.executor;
  const target = await locate(given, context, kit);
  const folder = isNew ? await respell(dirname(target.spelt), files) : undefined;
  const spelt = folder ? pathIn(folder, basename(target.spelt)) : await respell(target.spelt, files);
  return spelt === target.spelt ? target : { given, spelt, path: await plainly(given, files.resolve(spelt)) };
}

async function respell(path: string, files: Files): Promise<string> {
  if (dirname(path) === path || (await files.facts(path).catch(() => true))) return path;
  const [folder, name] = [await respell(dirname(path), files), basename(path)];
  const [only, another] = (await namesIn(folder, files)).filter((other) => plainForm(other) === plainForm(name));
  if (only && !another) return pathIn(folder, only);
  return folder === dirname(path) ? path : pathIn(folder, name);
}

async function namesIn(folder: string, files: Files): Promise<string[]> {
  return (await files.list(folder).catch(() => [])).map((entry) => entry.name);
}

/** The error for a path that is not there, naming a neighbour that it may be a slip for. */
export async function notFound({ given, path }: Target, kit: Kit): Promise<PosternError> {
  const similar = nearest(basename(path), await namesIn(dirname(path), kit.executor.files));
  const advice = similar ? `Did you mean ${speltOut(similar)}?` : 'Look for it with search_files (target=files).';
  return new PosternError('file_missing', `${given} does not exist. ${advice}`);
}

/** With a code for each character that could pass for another, or for none. */
function speltOut(name: string): string {
  const code = (character: string): string =>
    `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}`;
  const others = [...new Set(name.match(/[^ -~]/gu))];
  return others.length > 0 ? `${visible(name)} (spelt with ${others.slice(0, 12).map(code).join(', ')})` : name;
}
