// An edit of a file with hard links changes it under every name, so each name is judged.
import type { Action } from '../../../types/tools.js';
import type { ExecutorContext } from '../../context.js';
import { workingFolder } from '../../paths.js';
import { createTimed, walk } from '../walk.js';
import type { Draft } from './draft.js';

/** No system can list a file's names, so they are looked for, and on a remote back end each look is a round trip. */
const SEARCH_MS = 2000;

/** A write for each other name in the project, and a question where some are not found there. */
export async function linkActions(draft: Draft, context: ExecutorContext): Promise<Action[]> {
  const { target, inode, links = 1, before, after } = draft;
  if (!inode || !after || before?.equals(after)) return [];
  const others = await otherNames(target.path, inode, links - 1, context);
  const writes = others.map((path): Action => ({ kind: 'write', path, given: path }));
  if (others.length === links - 1) return writes;
  const reason = 'changes a file that has other hard links, which may be outside the project, as in a package store';
  return [
    ...writes,
    {
      kind: 'effect',
      summary: `The edit of ${target.path} also shows under its other names`,
      subject: `the hard links of ${target.path}`,
      findings: [{ rule: 'hard-link', reason, level: 'ask' }],
    },
  ];
}

async function otherNames(own: string, inode: string, wanted: number, context: ExecutorContext): Promise<string[]> {
  const { files } = context.executor;
  const found: string[] = [];
  const until = Date.now() + SEARCH_MS;
  const goesOn = (): boolean => found.length < wanted && Date.now() < until && !context.signal.aborted;
  const root = await files.resolve(workingFolder(context));
  const options = { files, timed: createTimed(), admits: (path: string) => path !== own, goesOn, onUnreadable() {} };
  for await (const paths of walk(root, options)) {
    for (const path of paths) {
      if (goesOn() && (await files.facts(path).catch(() => undefined))?.inode === inode) found.push(path);
    }
  }
  return found;
}
