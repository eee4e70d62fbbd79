import { matchesGlob } from '../../lib/text.js';
import type { AllowlistEntry, KnownPaths } from '../../types/findings.js';
import { among, type Run } from './run.js';

const OUTSIDE_FILES = 'system-file startup-file credential-write';

/**
 * What Hermes stores for "always", with the rules that it stands for here. Where Hermes names one way of doing a
 * thing, the entry holds only for those programs; `>` is any redirection.
 */
export const HERMES_ENTRIES: readonly (readonly [entry: string, rules: string, programs?: string])[] = [
  ['delete in root path', 'delete-file recursive-delete', 'rm'],
  ['recursive delete', 'recursive-delete'],
  ['recursive delete (long flag)', 'recursive-delete'],
  ['recursive delete (flags after operands)', 'recursive-delete'],
  ['world/other-writable permissions', 'world-writable'],
  ['recursive chown to root', 'change-owner'],
  ['format filesystem', 'storage', 'mkfs'],
  ['disk copy', 'disk-copy'],
  ['SQL DROP', 'sql-drop'],
  ['SQL DELETE without WHERE', 'sql-every-row'],
  ['SQL TRUNCATE', 'sql-truncate'],
  ['overwrite system config', 'system-file', '>'],
  ['stop/restart system service', 'stop-service'],
  ['force kill processes', 'force-kill kill-by-name'],
  ['pipe remote content to shell', 'foreign-code'],
  ['execute remote script via process substitution', 'foreign-code'],
  ['execute remote content via command substitution', 'foreign-code'],
  ['script execution via -e/-c flag', 'inline-code'],
  ['script execution via heredoc', 'inline-code'],
  ['overwrite system file via tee', OUTSIDE_FILES, 'tee'],
  ['overwrite system file via redirection', OUTSIDE_FILES, '>'],
  ['overwrite project env/config via tee', 'project-secrets-write', 'tee'],
  ['overwrite project env/config via redirection', 'project-secrets-write', '>'],
  ['overwrite project env/config file', 'project-secrets-write', 'cp mv install'],
  ['copy/move file into system config path', 'system-file', 'cp mv install'],
  ['in-place edit of system config', 'system-file', 'sed perl ruby'],
  ['xargs with rm', 'xargs-delete'],
  ['find -exec/-execdir rm', 'find-delete', 'rm'],
  ['find -delete', 'find-delete', 'find'],
  ['docker restart/stop/kill (container lifecycle)', 'container-stop'],
  ['docker compose restart/stop/kill/down (container lifecycle)', 'compose-stop'],
  ['git reset --hard (destroys uncommitted changes)', 'git-reset-hard'],
  ['git force push (rewrites remote history)', 'git-force-push'],
  ['git force push short flag (rewrites remote history)', 'git-force-push'],
  ['git clean with force (deletes untracked files)', 'git-clean'],
  ['git branch force delete', 'git-delete-branch'],
  ['chmod +x followed by immediate execution', 'new-executable'],
  ['package manager uninstall', 'uninstall'],
];

export interface Line {
  readonly text: string;
  readonly cwd: string;
  readonly knownPaths: KnownPaths;
  /** One command, with no operator, substitution or redirection. */
  readonly simple: boolean;
}

export function coversLine(entry: AllowlistEntry, { text, cwd, knownPaths, simple }: Line): boolean {
  if (typeof entry === 'string')
    return simple && (entry.trim() === text.trim() || matchesGlob(entry.trim(), text.trim()));
  if ('rule' in entry) return false;
  return (
    entry.command === text && entry.project === (knownPaths.project ?? cwd) && cwd === (entry.cwd ?? entry.project)
  );
}

export function coversRule(entry: AllowlistEntry, rule: string, run?: Run): boolean {
  if (typeof entry !== 'string') return 'rule' in entry && entry.rule === rule;
  const [, rules = '', programs] = HERMES_ENTRIES.find(([name]) => name === entry) ?? [];
  if (!among(rule, rules)) return false;
  if (programs === undefined || run === undefined) return programs === undefined;
  return programs === '>' ? run.redirects.length > 0 : among(run.program.replace(/\..*/, ''), programs);
}
