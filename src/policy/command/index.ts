import { errorMessage } from '../../lib/errors.js';
import { oneLine, stripEscapes } from '../../lib/text.js';
import type { AllowlistEntry, Finding, KnownPaths } from '../../types/findings.js';
import { coversLine, coversRule } from './allowlist.js';
import { filesOf } from './files.js';
import { LIMITS, OverLimit } from './limits.js';
import { shellPath } from './locations.js';
import { ownerFindings } from './owner.js';
import { findingsOn, RULES } from './rules/index.js';
import type { Run } from './run.js';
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
