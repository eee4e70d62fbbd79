// The decision on one call, as the toolbox asks for it and approval/ gives it.
import type { ExecutorInfo } from './executor.js';
import type { Verdict } from './findings.js';
import type { Action, CallContext } from './tools.js';

export type Ruling = { decision: Verdict; rules: string[] };

export type Decision = Ruling &
  ({ allowed: true; approvedBy?: string } | { allowed: false; outcome: 'denied' | 'expired'; message: string });

export interface Proposal {
  readonly tool: string;
  readonly actions: readonly Action[];
  readonly executor?: ExecutorInfo;
  readonly typedByOwner: boolean;
  /** Awaited before the call waits for a person or a second model, and not otherwise. */
  beforeWait(ruling: Ruling): Promise<void>;
}

/** The toolbox's "decide" and "ask". If it rejects, nothing runs. */
export type Gate = (proposal: Proposal, context: CallContext) => Promise<Decision>;
