import { posix } from 'node:path';
import { encloses, isWithin, locate, shellPath } from '../locations.js';
import { readLeadingOptions, readOptions } from '../options.js';
import { among } from '../run.js';
import type { Subject } from './rule.js';

/** The verbs of git that leave the checked-out files as they are. */
const LOOKING = 'status log show diff blame grep ls-files ls-tree rev-parse rev-list describe shortlog cat-file fetch';

/** A command that names the file itself is `postern-settings`. These reach it without naming it. */
export function changesSharedConfig(subject: Subject): boolean {
  const { sharedConfigs = [], sharedCheckouts = [] } = subject.knownPaths;
  const { written, deleted, moved } = subject.files;
  const isAbove = (path: string): boolean =>
    sharedConfigs.some((file) => encloses(path, file) && !isWithin(path, file));
  // Copying into the home folder is no threat to a file far below it.
  const isNear = (path: string): boolean =>
    [...sharedConfigs.map((file) => posix.dirname(shellPath(file))), ...sharedCheckouts].some((folder) =>
      isWithin(path, folder),
    );
  // Plain files that are copied into a folder are judged by the names that they get there.
  const keepsNames =
    among(subject.program, 'cp mv install') && !readOptions(subject.args).has('-r -R -a -T --recursive --archive');
  return [...deleted, ...moved, ...(keepsNames ? [] : written.filter(isNear))].some(isAbove) || checksOut(subject);
}

function checksOut({ program, args, cwd, knownPaths: { sharedCheckouts = [], project } }: Subject): boolean {
  if (program !== 'git' || sharedCheckouts.length === 0) return false;
  const options = readLeadingOptions(args, '-C -c --git-dir --work-tree --namespace');
  const [verb] = options.operands;
  if (verb === undefined || among(verb, LOOKING)) return false;
  const from = (folder: string, path: string): string => locate(path, folder);
  const start = options.values('-C').reduce(from, cwd);
  const folders = [start, ...options.values('--git-dir --work-tree').map((path) => from(start, path))];
  // A project may be a checkout of its own below the shared one, as under a home folder that is kept in git.
  const isNested = (folder: string, checkout: string): boolean =>
    project !== undefined && !isWithin(checkout, project) && isWithin(project, checkout) && isWithin(folder, project);
  return sharedCheckouts.some((checkout) =>
    folders.some((folder) => isWithin(folder, checkout) && !isNested(folder, checkout)),
  );
}
