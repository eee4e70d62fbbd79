import type { Finding, KnownPaths } from '../../../types/findings.js';
import type { Files } from '../files.js';
import type { Run } from '../run.js';

/** What a rule looks at: one run, what it does to files, and the folders that matter. */
export interface Subject extends Run {
  readonly files: Files;
  readonly knownPaths: KnownPaths;
}

/** A rule holds when the run has one of its `forms` and `when` agrees. It may leave out either. */
export interface Rule {
  /** Owners keep these in `command_allowlist`, so one never changes. */
  readonly id: string;
  readonly reason: string;
  /** `ask` where absent. */
  readonly level?: Finding['level'];
  /** It changes something beyond this machine, so it asks on a confined back end too. */
  readonly outward?: true;
  /** In the notation of `hasForm`. */
  readonly forms?: readonly string[];
  readonly when?: (subject: Subject) => boolean;
  /** Lines that raise the rule, for a user at home in `/home/user` and working in `/home/user/project`. */
  readonly matches: readonly string[];
  /** Lines like them that do not. */
  readonly passes: readonly string[];
}
