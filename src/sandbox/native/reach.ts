// Turns the folders that a conversation has been given into what its sandbox sees.
import { delimiter, join } from 'node:path';
import { PosternError } from '../../lib/errors.js';
import type { Environment } from '../../lib/runtime.js';
import { guardsOn } from '../../policy/paths.js';
import type { KnownPaths } from '../../types/findings.js';
import { configFilesOf } from '../../types/known-paths.js';
import { accessAt, covers, factsOf, namesIn, planView, type Rule, realPath, type View } from './view.js';

export type Given = { readonly read: readonly string[]; readonly write: readonly string[] };

/** Where programs keep their data, though the name has no dot. */
const NOT_DOCUMENTS = ['Library', 'snap'];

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
  if (covers(knownPaths.posternHome, path) || configFilesOf(knownPaths).includes(path))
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
    .filter((name) => !name.startsWith('.') && !NOT_DOCUMENTS.includes(name))
    .map((name) => join(path, name))
    .filter(
      (each) =>
        isPlain(each) && guardsOn('read', each, knownPaths).length === 0 && !covers(knownPaths.posternHome, each),
    );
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
