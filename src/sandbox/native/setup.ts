// Prepares what a conversation's sandbox is given: its folders, and the user's settings for git and package tools.
import { mkdirSync } from 'node:fs';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { sha256 } from '../../lib/ids.js';
import type { Confinement } from '../../types/executor.js';
import type { BackendContext } from '../backends/types.js';
import { copyPersonalGit, type GitReader, openGitReader, repositoryOf } from './git-config.js';
import { findOutside, pathsOf } from './index.js';
import { SHARED_INSIDE } from './launcher-script.js';
import { type PackageSettings, preparePackageTools } from './package-settings.js';
import { type Given, widening } from './reach.js';
import { leadsThrough, realPath } from './view.js';

type Folder = { readonly outside: string; readonly inside: string };

export interface Setup extends Pick<PackageSettings, 'variables' | 'mirrors' | 'links'> {
  /** The user's folders. */
  readonly given: Given;
  /** The caches, and the files that settings name. */
  readonly own: Given;
  /** Holds the project's caches, and is itself out of the sandbox's reach. */
  readonly kept: string;
  readonly temporary: Folder;
  readonly shared: Folder;
  readonly git?: string;
  readonly reader: GitReader;
  readonly hooksPaths: readonly string[];
}

export async function setUp(sandbox: Confinement, around: BackendContext, scratch: string): Promise<Setup> {
  const { knownPaths, env, local } = around;
  const folder = (name: string, onLinux: string): Folder => {
    const outside = join(scratch, name);
    mkdirSync(outside);
    return { outside, inside: process.platform === 'linux' ? onLinux : outside };
  };
  const [temporary, shared] = [folder('tmp', '/tmp'), folder('shared', SHARED_INSIDE)];
  const config = folder('shared/config', join(SHARED_INSIDE, 'config'));
  const given = withWorkingFolder(givenFolders(sandbox, around), sandbox, around);

  const key = knownPaths.project ?? around.workspace;
  const [caches = '', cargo = ''] = ['caches', 'cargo'].map((name) => {
    const path = join(
      knownPaths.posternHome,
      'cache/sandbox',
      `${basename(key).replace(/\W/g, '_').slice(0, 24)}-${sha256(key).slice(0, 12)}`,
      name,
    );
    mkdirSync(path, { recursive: true, mode: 0o700 });
    return realPath(path) ?? path;
  });
  const writable = [...given.write, caches, cargo];
  const git = findOutside('git', writable, env);
  const reader = openGitReader(local, git, join(scratch, 'empty.git'));
  const isTrusted = (path: string): boolean => isAbsolute(path) && !leadsThrough(writable, path);
  const personal = { userHome: knownPaths.userHome, env, config, isTrusted };
  const [hooksPaths, packages] = await Promise.all([
    copyPersonalGit(reader, personal),
    preparePackageTools(personal, { caches, cargo }),
  ]);
  return {
    ...packages,
    variables: {
      ...packages.variables,
      TMPDIR: temporary.inside,
      GIT_CONFIG_GLOBAL: join(config.inside, 'git/config'),
    },
    given,
    kept: dirname(caches),
    own: {
      read: [...packages.certificates, ...[...hooksPaths, ...(around.shown ?? [])].filter(isTrusted)],
      write: [caches, cargo],
    },
    temporary,
    shared,
    git,
    reader,
    hooksPaths,
  };
}

/** The owner chose where commands start. The home folder holds too much to be changed unasked, so it is only read. */
function withWorkingFolder(given: Given, sandbox: Confinement, around: BackendContext): Given {
  const { knownPaths, env, workspace, cwd = workspace } = around;
  const path = realPath(cwd);
  if (path === undefined || leadsThrough(given.write, cwd)) return given;
  try {
    const more = widening(path, path === knownPaths.userHome || sandbox.write ? 'read' : 'write', knownPaths, env);
    return { read: [...given.read, ...more.read], write: [...given.write, ...more.write] };
  } catch {
    // Such as the root, where commands start all the same and see no more than elsewhere.
    return given;
  }
}

function givenFolders(sandbox: Confinement, around: BackendContext): Given {
  // The real /tmp holds every sandbox's sockets and settings, so it is no project.
  const project = around.knownPaths.project === realPath('/tmp') ? undefined : around.knownPaths.project;
  const { read, write } = pathsOf(sandbox, { ...around, knownPaths: { ...around.knownPaths, project } });
  if (!project) return { read, write };
  const repository = [repositoryOf(project) ?? []].flat();
  return {
    read: [...read, project, ...repository],
    write: write.includes(project) ? [...write, ...repository] : write,
  };
}
