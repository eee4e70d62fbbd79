// Finds the folders that decisions about paths depend on: the homes, the config files and the project.
import { existsSync, realpathSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Home } from '../lib/home.js';
import { isInside } from '../lib/paths.js';
import type { ExecutorInfo } from './executor.js';
import type { KnownPaths } from './findings.js';

export function findKnownPaths(home: Home, workspace: string, sharedFiles: readonly string[] = []): KnownPaths {
  const userHome = resolveLinks(home.userHome);
  const folder = resolveLinks(workspace);
  const isTooWide = (path: string): boolean => dirname(path) === path || isInside(path, userHome);
  return {
    userHome,
    posternHome: resolveLinks(home.root),
    configFile: resolveLinks(home.configFile),
    ...sharedPaths(sharedFiles),
    project: [gitRoot(folder), folder].find((path) => path !== undefined && !isTooWide(path)),
  };
}

export function sharedPaths(files: readonly string[]): Pick<KnownPaths, 'sharedConfigs' | 'sharedCheckouts'> {
  const sharedConfigs = [...new Set(files.flatMap((file) => [file, resolveLinks(file)]))];
  return {
    sharedConfigs,
    sharedCheckouts: [...new Set(sharedConfigs.flatMap((file) => gitRoot(dirname(file)) ?? []))],
  };
}

/** Every file that the settings come from. */
export function configFilesOf({ configFile, sharedConfigs = [] }: KnownPaths): string[] {
  return [configFile, ...sharedConfigs];
}

/** The known paths as they are in a container or on another machine. */
export function knownPathsAt({ folders }: ExecutorInfo, here: KnownPaths): KnownPaths {
  if (!folders) return here;
  const { home, work } = folders;
  return { ...here, userHome: home, project: work === home || work === '/' ? undefined : work };
}

function gitRoot(folder: string): string | undefined {
  if (existsSync(join(folder, '.git'))) return folder;
  return dirname(folder) === folder ? undefined : gitRoot(dirname(folder));
}

/**
 * Also for a path whose last parts do not exist yet. Only the system's own call gives the spelling that the file tools
 * judge: the true letter case, and on Windows the long names and the real drive.
 */
function resolveLinks(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return dirname(path) === path ? path : join(resolveLinks(dirname(path)), basename(path));
  }
}
