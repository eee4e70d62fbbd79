// Judges a shell command line: shell/ works out what it would run, and rules/ and the owner's lists say what needs a yes.
import { errorMessage } from '../../lib/errors.js';
import { matchesGlob, oneLine, stripEscapes } from '../../lib/text.js';
import { type AllowlistEntry, type Finding, type KnownPaths, NO_SANDBOX } from '../../types/findings.js';
import { hasForm } from './arguments.js';
import { filesOf } from './files.js';
import { LIMITS, OverLimit } from './limits.js';
import { shellPath } from './locations.js';
import { findingsOn, RULES } from './rules/index.js';
import { among, type Run } from './run.js';
import type { IsFolder } from './shell/moves.js';
import { traceLine } from './shell/trace.js';

export interface CommandFacts {
  readonly cwd: string;
  readonly knownPaths: KnownPaths;
  /** `approvals.deny`. */
  readonly deny: readonly string[];
  /** `approvals.ask`. */
  readonly ask: readonly string[];
  readonly allowlist?: readonly AllowlistEntry[];
  /** `security.protected_instruction_files`; true where absent. */
  readonly protectRuleFiles?: boolean;
  /** Absent where the command runs on another file system, so that no folder is taken to be there. */
  readonly isFolder?: IsFolder;
  /** It would run with no sandbox, and is not known to be read-only. */
  readonly needsSandbox?: boolean;
}

interface Raised {
  readonly finding: Finding;
  readonly run?: Run;
}

const STRICTEST_FIRST: readonly Finding['level'][] = ['deny', 'ask-always', 'ask'];
/** Characters that hide or reorder text, and our own marks. Joiners and variation selectors are part of ordinary writing. */
const HIDDEN =
  /[\0\x1b\u200b\u2060\ufeff\u202a-\u202e\u2066-\u2069\ue000-\ue013]|(?<![\u{1f3f4}\u{e0020}-\u{e007e}])[\u{e0000}-\u{e007f}]/u;

/**
 * Why a line may not simply run: one finding a rule, strictest first, without those that the allow-list covers.
 * Pure, and never throws. What it cannot follow to the end it denies, since the never-list could be hiding there.
 */
export function judgeCommand(text: string, facts: CommandFacts): Finding[] {
  try {
    if (text.length > LIMITS.characters) throw new OverLimit(`is longer than ${LIMITS.characters} characters`);
    return judge(text, facts);
  } catch (error) {
    const cause = error instanceof OverLimit ? error.message : `could not be followed (${errorMessage(error)})`;
    return [{ rule: 'too-complex', reason: `${cause}: split it into smaller commands`, level: 'deny' }];
  }
}

/** Whether a rule is about something beyond the machine, which no sandbox or container keeps in. */
export function reachesOutward({ rule }: Finding): boolean {
  return RULES.some(({ id, outward }) => outward && id === rule);
}

function judge(text: string, facts: CommandFacts): Finding[] {
  const { cwd, knownPaths, isFolder } = facts;
  // The shell gets the raw text and a person sees the normal one, and either can hide a command from the other.
  const normal = normalise(text);
  const trace = traceLine(text, cwd, knownPaths, isFolder);
  const runs = normal === text ? trace.runs : [...trace.runs, ...traceLine(normal, cwd, knownPaths, isFolder).runs];

  const raised: Raised[] = runs.flatMap((run) => {
    const files = filesOf(run, shellPath(knownPaths.userHome));
    return findingsOn({ ...run, files, knownPaths }, facts.protectRuleFiles ?? true).map((finding) => ({
      finding,
      run,
    }));
  });
  raised.push(...ownerFindings(normal, runs, facts).map((finding) => ({ finding })));
  if (trace.error !== undefined) {
    const reason = `cannot be read as bash (${oneLine(trace.error, 80)})`;
    raised.push({ finding: { rule: 'unparsable', reason, level: 'ask' } });
  }
  if (HIDDEN.test(text)) {
    raised.push({ finding: { rule: 'hidden-characters', reason: 'holds characters that do not show', level: 'ask' } });
  }
  if (facts.needsSandbox) raised.push({ finding: NO_SANDBOX });
  return remaining(raised, text, trace.simple, facts);
}

function normalise(text: string): string {
  // NFKC takes quadratic time over a run of combining marks, and no writing stacks this many (UAX #15, section 13).
  const bounded = stripEscapes(text)
    .replaceAll('\0', '')
    .replace(/([\p{M}\uff9e\uff9f]{30})[\p{M}\uff9e\uff9f]+/gu, '$1');
  return bounded.normalize('NFKC');
}

function remaining(raised: readonly Raised[], text: string, simple: boolean, facts: CommandFacts): Finding[] {
  if (raised.length === 0) return [];
  const { allowlist = [], cwd, knownPaths } = facts;
  const lineAllowed = allowlist.some((entry) => coversLine(entry, { text, cwd, knownPaths, simple }));
  const byRule = new Map<string, Finding>();
  for (const { finding, run } of raised) {
    if (byRule.has(finding.rule)) continue;
    const allowed = lineAllowed || allowlist.some((entry) => coversRule(entry, finding.rule, run));
    if (finding.level !== 'ask' || !allowed) byRule.set(finding.rule, finding);
  }
  return STRICTEST_FIRST.flatMap((level) => [...byRule.values()].filter((finding) => finding.level === level));
}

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

function coversLine(entry: AllowlistEntry, { text, cwd, knownPaths, simple }: Line): boolean {
  if (typeof entry === 'string')
    return simple && (entry.trim() === text.trim() || matchesGlob(entry.trim(), text.trim()));
  if ('rule' in entry) return false;
  return (
    entry.command === text && entry.project === (knownPaths.project ?? cwd) && cwd === (entry.cwd ?? entry.project)
  );
}

function coversRule(entry: AllowlistEntry, rule: string, run?: Run): boolean {
  if (typeof entry !== 'string') return 'rule' in entry && entry.rule === rule;
  const [, rules = '', programs] = HERMES_ENTRIES.find(([name]) => name === entry) ?? [];
  if (!among(rule, rules)) return false;
  if (programs === undefined || run === undefined) return programs === undefined;
  return programs === '>' ? run.redirects.length > 0 : among(run.program.replace(/\..*/, ''), programs);
}

/** The findings of `approvals.deny` and `approvals.ask`. */
function ownerFindings(
  line: string,
  runs: readonly Run[],
  patterns: { readonly deny: readonly string[]; readonly ask: readonly string[] },
): Finding[] {
  if (patterns.deny.length + patterns.ask.length === 0) return [];
  const commands = runs.flatMap(({ name, program, args }) =>
    [name, program].map((first) => [first, ...args].join(' ')),
  );
  const texts = [...new Set([line, ...commands].map(tidy))];
  const matches = (pattern: string): boolean => {
    const glob = tidy(pattern);
    if (glob === '') return false;
    if (texts.some((text) => matchesGlob(glob, text) || matchesGlob(`${glob} *`, text))) return true;
    // `git push` also means `git -C app push`.
    const words = /^([\w.-]+(?: \w[\w.:-]*)+) ?\*?$/.exec(glob)?.[1];
    return words !== undefined && runs.some((run) => hasForm(run, words));
  };
  const found = (key: 'deny' | 'ask', level: Finding['level']): Finding[] =>
    patterns[key]
      .filter(matches)
      .map((pattern) => ({ rule: `owner-${key}`, reason: `matches "${pattern}" in approvals.${key}`, level }));
  return [...found('deny', 'deny'), ...found('ask', 'ask-always')];
}

function tidy(text: string): string {
  return text.trim().replace(/\s+/g, ' ').toLowerCase();
}
