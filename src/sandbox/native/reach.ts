// Turns the folders that a conversation has been given into what its sandbox sees.
import { delimiter, dirname, join } from 'node:path';
import { PosternError } from '../../lib/errors.js';
import type { Environment } from '../../lib/runtime.js';
import { guardsOn } from '../../policy/paths.js';
import type { KnownPaths } from '../../types/findings.js';
import { configFilesOf } from '../../types/known-paths.js';
import { accessAt, covers, factsOf, namesIn, planView, type Rule, realPath, type View } from './view.js';

export type Given = { readonly read: readonly string[]; readonly write: readonly string[] };

/** Where programs keep their data, though the name has no dot. */
const NOT_DOCUMENTS = ['Library', 'snap'];

/** Whether the path is in postern's home, or in a part of the user's that holds no documents. */
export function isProgramData(path: string, { userHome, posternHome }: KnownPaths): boolean {
  const [top = ''] = covers(userHome, path) ? path.slice(userHome.length + 1).split('/') : [];
  return top.startsWith('.') || NOT_DOCUMENTS.includes(top) || covers(posternHome, path);
}

/**
 * What a yes for one path adds. The home folder stands for the documents in it now, so that no dotfile can be read or
 * made, and no program on PATH changed.
 */
export function widening(asked: string, access: 'read' | 'write', knownPaths: KnownPaths, env: Environment): Given {
  const refusal = (why: string): PosternError =>
    new PosternError('folder_refused', `The sandbox cannot open ${asked}: ${why}.`);
  const path = realPath(asked);
  if (path === undefined) throw refusal('it does not exist. Ask for the folder that it is to be in');
  if (path !== asked) throw refusal(`it leads to ${path}. Ask for that`);
  const isHandedOver = ['media', 'attachments'].some((name) =>
    covers(join(knownPaths.posternHome, name), dirname(path)),
  );
  if (
    (covers(knownPaths.posternHome, path) && !(isHandedOver && access === 'read')) ||
    configFilesOf(knownPaths).includes(path)
  )
    throw refusal("it is postern's own");
  const isAboveHome = path !== knownPaths.userHome && covers(path, knownPaths.userHome);
  if (isAboveHome || /^\/(?:tmp|run)?$|^\/(?:proc|dev|sys|run\/postern)(?:\/|$)/.test(path)) {
    throw refusal('it holds too much, or the sandbox has one of its own. Ask for a folder in it');
  }
  const isPlain = (each: string): boolean => factsOf(each)?.isDirectory() === true || factsOf(each)?.isFile() === true;
  if (!isPlain(path)) throw refusal('it is neither a file nor a folder');
  if (path !== knownPaths.userHome)
    return access === 'write' ? { read: [], write: [path] } : { read: [path], write: [] };

  const documents = namesIn(path)
    .filter((name) => !isProgramData(join(path, name), knownPaths))
    .map((name) => join(path, name))
    .filter((each) => isPlain(each) && guardsOn('read', each, knownPaths).length === 0);
  const programs = (env.PATH ?? '').split(delimiter).flatMap((folder) => realPath(folder) ?? []);
  const isWritable = (each: string): boolean => access === 'write' && !programs.some((folder) => covers(each, folder));
  return { read: documents.filter((each) => !isWritable(each)), write: documents.filter(isWritable) };
}

/** `links` are added where the home is hidden and nothing else has their place. */
export function viewOf({ read, write }: Given, links: View['links'], knownPaths: KnownPaths, env: Environment): View {
  const view = planView({ read, write, programs: [], leavesGit: true }, knownPaths, env);
  const isFree = (path: string): boolean =>
    view.rules.some((rule) => rule.path === knownPaths.userHome && rule.access === 'hidden') &&
    ![...view.rules, ...view.links].some((each) => covers(path, each.path));
  return { rules: view.rules, links: [...view.links, ...links.filter(({ path }) => isFree(path))] };
}

export function withCovers(view: View, protectedOnes: readonly Rule[]): View {
  const needed = protectedOnes.filter(({ path }) => accessAt(path, view.rules) === 'write');
  const rules = new Map([...view.rules, ...needed].map((rule) => [rule.path, rule]));
  return { links: view.links, rules: [...rules.values()].sort((a, b) => a.path.length - b.path.length) };
}
