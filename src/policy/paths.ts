import { normalize } from 'node:path';
import { expandTilde } from '../lib/home.js';
import { isInside } from '../lib/paths.js';
import type { Finding, KnownPaths } from '../types/findings.js';
import { configFilesOf } from '../types/known-paths.js';
import type { Action } from '../types/tools.js';
import {
  comparable,
  GUARDED_PATHS,
  NOT_CREDENTIALS,
  OWN_SECRETS,
  OWN_SETTINGS,
  PROCESS_SECRETS,
  RULE_FILES,
} from './guarded-paths.js';

export { GUARDED_PATHS, type GuardedPaths } from './guarded-paths.js';

export { isInside };

export type PathAction = Extract<Action, { kind: 'read' | 'write' }>;
export type PathOptions = { protectRuleFiles: boolean };
type Access = PathAction['kind'];

/**
 * Why a file tool may not simply go ahead. Both names count: a harmless link can lead to a guarded file, and a guarded
 * name (`~/.bashrc`) can be a link into a harmless folder.
 */
export function judgePath(action: PathAction, knownPaths: KnownPaths, options: PathOptions): Finding[] {
  const given = normalize(expandTilde(action.given, knownPaths.userHome));
  const findings = [action.path, given].flatMap((path) => guardsOn(action.kind, path, knownPaths, options));
  if (action.kind === 'write' && !(knownPaths.project && isInside(knownPaths.project, action.path))) {
    const reason = knownPaths.project
      ? `${action.path} is outside the project, ${knownPaths.project}`
      : `${action.path} is in no project: the home folder and the root do not count as one`;
    findings.push({ rule: 'outside-project', reason, level: 'ask' });
  }
  return findings.filter((finding, index) => findings.findIndex(({ rule }) => rule === finding.rule) === index);
}

/** What guards one path by its name alone, inside the project or not. */
export function guardsOn(
  access: Access,
  path: string,
  knownPaths: KnownPaths,
  options: PathOptions = { protectRuleFiles: true },
): Finding[] {
  const name = comparable(path);
  const own = ownFileGuard(access, path, name, knownPaths);
  if (own?.level === 'deny') return [own];
  const findings = own ? [own] : [];
  if (access === 'write' && options.protectRuleFiles && RULE_FILES.test(name)) {
    findings.push({ rule: 'rule-file', reason: `${path} gives agents standing instructions`, level: 'ask-always' });
  }
  const project = knownPaths.project && comparable(knownPaths.project);
  for (const { rule, reason, guards, pattern } of GUARDED_PATHS) {
    if ((guards === 'write' && access === 'read') || !pattern.test(name)) continue;
    if (guards === 'read' && NOT_CREDENTIALS.test(name) && (access === 'read' || !name.includes('/.ssh/'))) continue;
    if (guards === 'write' && project && isOrdinaryProjectFile(name, project, pattern)) continue;
    findings.push({ rule, reason: `${path} ${reason}`, level: 'ask' });
  }
  return findings;
}

/** Whether reading this file would be refused or need a yes, so that a search should leave it out. */
export function isGuardedFromReading(path: string, knownPaths: KnownPaths): boolean {
  return guardsOn('read', path, knownPaths).length > 0;
}

function ownFileGuard(access: Access, path: string, name: string, knownPaths: KnownPaths): Finding | undefined {
  const inHome = below(comparable(knownPaths.posternHome), name);
  if (OWN_SECRETS.test(inHome ?? '') || PROCESS_SECRETS.test(name)) {
    return { rule: 'postern-secrets', reason: `${path} holds postern's own secrets or records`, level: 'deny' };
  }
  const isConfig = (config: string): boolean => name === config || name.startsWith(`${config}.lock`);
  if (configFilesOf(knownPaths).map(comparable).some(isConfig) || OWN_SETTINGS.test(inHome ?? '')) {
    return access === 'write'
      ? { rule: 'postern-settings', reason: `${path} is postern's own, and only its owner changes it`, level: 'deny' }
      : { rule: 'postern-home', reason: `${path} is postern's own, and may hold secrets`, level: 'ask' };
  }
  if (inHome === undefined || access === 'read') return undefined;
  const homeHoldsProject = knownPaths.project !== undefined && isInside(knownPaths.posternHome, knownPaths.project);
  if (homeHoldsProject && knownPaths.project && isInside(knownPaths.project, path)) return undefined;
  return { rule: 'postern-home', reason: `${path} is in postern's home`, level: 'ask-always' };
}

/** Projects do live in `/usr/src/app` and `.claude/worktrees/x`, and there only the part below the project counts. */
function isOrdinaryProjectFile(name: string, project: string, guarded: RegExp): boolean {
  const inProject = /^\/usr\/(?:local\/)?(?:src|home|app|share|www)(?:\/|$)|(?<!\.git)\/worktrees\//.test(project)
    ? below(project, name)
    : undefined;
  return inProject !== undefined && !guarded.test(inProject);
}

function below(folder: string, name: string): string | undefined {
  if (name === folder) return '';
  return name.startsWith(`${folder}/`) ? name.slice(folder.length + 1) : undefined;
}
