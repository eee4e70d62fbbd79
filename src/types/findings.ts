// The reasons to stop an action, and what they come to.
/** One reason to stop an action. */
export interface Finding {
  /** A stable id, such as `recursive-delete`. */
  readonly rule: string;
  /** In plain words. */
  readonly reason: string;
  /**
   * `ask`: needs a yes, which a grant can give.
   * `ask-always`: needs a yes every time; no grant or second model can give it.
   * `deny`: never runs, in any mode.
   */
  readonly level: 'ask' | 'ask-always' | 'deny';
  /** Set where a yes opens the sandbox, which only a person or a grant can do. It completes "To allow it, ...". */
  readonly allowedBy?: string;
  /** The outside text that a value of the call came from. */
  readonly quote?: { readonly source: string; readonly text: string };
}

/** Whether it is about where a call's values came from. A question leads with those. */
export function isAboutOrigins({ rule }: Finding): boolean {
  return rule.startsWith('flow-');
}

/** On a machine with no sandbox, the finding on any command that is not known to be read-only. */
export const NO_SANDBOX: Finding = {
  rule: 'no-sandbox',
  reason: 'runs with all of your rights, since this machine has no working sandbox',
  level: 'ask',
};

export type Verdict = 'allow' | 'ask' | 'deny';

/** The strictest finding wins. */
export function verdictOf(findings: readonly Finding[]): Verdict {
  if (findings.some((finding) => finding.level === 'deny')) return 'deny';
  return findings.length > 0 ? 'ask' : 'allow';
}

/** The folders that a decision about a path or a command depends on: absolute, with links resolved. */
export interface KnownPaths {
  readonly userHome: string;
  readonly posternHome: string;
  /** The config file in use, which `--config` can put anywhere. */
  readonly configFile: string;
  /** The files that it extends, as they are named and with links resolved. */
  readonly sharedConfigs?: readonly string[];
  /** The git checkouts that hold those files. */
  readonly sharedCheckouts?: readonly string[];
  /** The git root, else the working folder; absent where that would be the home folder or `/`. */
  readonly project?: string;
}

/** An entry of `command_allowlist`: Hermes' text, one command in one project, or a whole rule. */
export type AllowlistEntry = string | { command: string; project: string; cwd?: string } | { rule: string };
