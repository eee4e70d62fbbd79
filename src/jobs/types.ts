import type { Clock } from '../lib/clock.js';
import type { Redactor } from '../lib/runtime.js';
import type { Store } from '../store/index.js';
import type { JobDefinition } from '../store/jobs.js';
import type { HostEvent, Notice, TurnResult } from '../types/events.js';
import type { Sender } from '../types/sending.js';
import type { CallReport, Principal, ToolCall } from '../types/tools.js';

export interface JobTurn {
  readonly definition: JobDefinition;
  readonly principal: Principal;
  /** A principal's id. */
  readonly madeBy: string;
  readonly conversationId: string;
  /** For the system prompt: what the model must know about running unattended. */
  readonly briefing: string;
  readonly signal: AbortSignal;
  emit(event: HostEvent): void;
  /** A call has failed because its tool is not there, or its server is down. Follows that call's `tool_end`. */
  onMissingTool(name: string): void;
  /** Follows the model's answer. `call` goes through the toolbox as a part of the same turn. */
  afterAnswer(answer: string, call: (call: ToolCall) => Promise<CallReport>): Promise<void>;
}

/** What the host lends to jobs. */
export interface JobServices {
  readonly store: Store;
  readonly clock: Clock;
  readonly sender: Sender;
  readonly redactor: Redactor;
  notify(notice: Notice): void;
  /** The configured `timezone`, if any. */
  timeZone(): string | undefined;
  /** The toolsets that these names stand for, or undefined for all. Throws for a name that is unknown. */
  toolsets(names: readonly string[]): readonly string[] | undefined;
  /** Those of a principal's toolsets that a job could use, or undefined where it has all. */
  inheritedFrom(maker: Principal): readonly string[] | undefined;
  /** Waits for the job's servers and runs one turn. Rejects, before any model is asked, if one that it needs is down. */
  runTurn(turn: JobTurn): Promise<TurnResult>;
  deleteConversation(id: string): Promise<void>;
}

export interface HostJobs extends JobServices {
  /** The scheduler. It resolves after the signal has fired and the runs under way are recorded. */
  run(signal: AbortSignal): Promise<void>;
}
