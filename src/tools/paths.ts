// Turns a path that a model gave into the file that is judged and opened.
import { basename, dirname, posix, resolve } from 'node:path';
import { errorCode, PosternError } from '../lib/errors.js';
import { expandTilde } from '../lib/home.js';
import { fromGitBash, pathIn, shareOf } from '../lib/paths.js';
import { nearest, visible } from '../lib/text.js';
import type { FileFacts, Files } from '../types/executor.js';
import type { ExecutorContext } from './context.js';
import { badArguments } from './define.js';
import { plainForm } from './files/view.js';

export interface Target {
  /** As the model wrote it. */
  readonly given: string;
  /** Absolute, with its links still in it. */
  readonly spelt: string;
  /** Absolute, with links resolved: what is judged, and what is opened. */
  readonly path: string;
}

const MAX_PATH_CHARS = 4096;

const FILE_FAULTS: Readonly<Record<string, string>> = {
  EACCES: 'permission denied',
  EPERM: 'permission denied',
  EROFS: 'the file system is read-only',
  ENOSPC: 'the disk is full',
  ELOOP: 'its links go round in a circle',
  ENAMETOOLONG: 'the name is too long',
  ENOTDIR: 'a part of the path is a file, not a folder',
  EEXIST: 'a part of the path is a file, not a folder',
};

/** Where relative paths start and commands run. */
export function workingFolder(context: ExecutorContext): string {
  return pathFrom(
    context.executor.folders?.work ?? context.workspace,
    context.config().settings.terminal.cwd ?? '.',
    context,
  );
}

function pathFrom(folder: string, path: string, { executor: { folders }, knownPaths }: ExecutorContext): string {
  if (folders) return posix.resolve(folder, expandTilde(path, folders.home));
  return resolve(folder, expandTilde(process.platform === 'win32' ? fromGitBash(path) : path, knownPaths.userHome));
}

export async function locate(given: string, context: ExecutorContext): Promise<Target> {
  if (given === '' || given.includes('\0') || given.length > MAX_PATH_CHARS) {
    throw badArguments(`A path must have 1 to ${MAX_PATH_CHARS} characters, none of them NUL.`);
  }
  const folder = workingFolder(context);
  const spelt = pathFrom(folder, given, context);
  // Merely to resolve such a path, Windows logs in to its host as the owner.
  const share = process.platform === 'win32' && shareOf(spelt);
  if (share && ![folder, context.knownPaths.project].some((own) => own && shareOf(own) === share)) {
    throw badArguments(
      `${given} is a device, or on a share that the project is not on. Use a path with a drive letter.`,
    );
  }
  return { given, spelt, path: await plainly(given, context.executor.files.resolve(spelt)) };
}

export function stalePlan(what: string): PosternError {
  return new PosternError('stale_plan', `${what} changed while the call was waiting, so nothing was done. Try again.`);
}

/** What is at the target now, provided that the path still leads where it did when it was judged. */
export async function revisit(target: Target, context: ExecutorContext): Promise<FileFacts | undefined> {
  const now = await context.executor.files.resolve(target.spelt).catch(() => undefined);
  if (now !== target.path) throw stalePlan(target.given);
  return plainly(target.given, context.executor.files.facts(target.path));
}

/** Puts a file system's refusal into words. */
export async function plainly<T>(given: string, work: Promise<T>): Promise<T> {
  try {
    return await work;
  } catch (cause) {
    const fault = FILE_FAULTS[errorCode(cause) ?? ''];
    throw fault ? new PosternError('file_unusable', `Cannot use ${given}: ${fault}.`, { cause }) : cause;
  }
}

export function requireFile(given: string, facts: FileFacts): void {
  if (facts.kind === 'file') return;
  const what =
    facts.kind === 'folder'
      ? 'a folder. List it with search_files (target=files, pattern=*)'
      : 'a device, pipe or socket. The file tools work on regular files only';
  throw new PosternError('not_a_file', `${given} is ${what}.`);
}

// Paths that are not there as they were typed: look-alikes, which are found, and slips, which are named.

/**
 * Where nothing has the name that was given, the one file or folder whose name looks the same is meant. With `isNew`
 * that holds for its folders only, so that a file can be given the plain spelling of its name.
 */
export async function locateFile(given: string, context: ExecutorContext, isNew = false): Promise<Target> {
  const { files } = context.executor;
  const target = await locate(given, context);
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
export async function notFound({ given, path }: Target, context: ExecutorContext): Promise<PosternError> {
  const similar = nearest(basename(path), await namesIn(dirname(path), context.executor.files));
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
