// How a person is asked: for an approval, for input, or to clarify.
import type { JsonObject } from '../lib/json.js';
import type { Finding } from './findings.js';

/**
 * `always` covers this very action in this project; `rule` covers whatever the same rules would stop; `server` lets
 * this conversation call the server whatever it has read.
 */
export type ApprovalScope = 'once' | 'session' | 'always' | 'rule' | 'server';

export interface ApprovalRequest {
  readonly id: string;
  readonly tool: string;
  /** Exactly what will run. It is outside text: show it through `visible`. */
  readonly what: string;
  /** For an edit, a unified difference. */
  readonly diff?: string;
  readonly findings: readonly Finding[];
  /** The ways to say yes, each with what it would store. */
  readonly choices: readonly { scope: ApprovalScope; stores: string }[];
  /** Where it was asked. Set for whoever answers by way of the store, and so may be anywhere. */
  readonly where?: { readonly machine: string; readonly folder: string };
}

export type Approval = { allow: true; scope: ApprovalScope } | { allow: false; advice?: string };

/** An MCP elicitation. All of its text is the server's. */
export type InputRequest =
  | { mode: 'form'; server: string; message: string; schema: JsonObject }
  | { mode: 'url'; server: string; message: string; url: string };

export type InputAnswer = { action: 'accept'; content?: JsonObject } | { action: 'decline' } | { action: 'cancel' };

/** The model's own question. */
export type Clarification = { question: string; choices: readonly string[] };

/** A person who can be asked. Each method takes its question down when the signal fires. */
export interface Prompter {
  /** True for a terminal, where a question does not expire. */
  readonly patient: boolean;
  approve(request: ApprovalRequest, signal: AbortSignal): Promise<Approval>;
  elicit(request: InputRequest, signal: AbortSignal): Promise<InputAnswer>;
  /** Gives undefined where they decline. Absent where only approvals can be put to them. */
  clarify?(request: Clarification, signal: AbortSignal): Promise<string | undefined>;
}
