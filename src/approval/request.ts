// An approval request: what it shows, the ways to say yes to it, and the wait for its answer.

import { hostname } from 'node:os';
import type { TerminalSettings } from '../config/settings.js';
import type { Clock } from '../lib/clock.js';
import { sha256 } from '../lib/ids.js';
import { canonicalJson, stringifyJson } from '../lib/json.js';
import { oneLine, visible } from '../lib/text.js';
import type { ApprovalRecord } from '../store/approvals.js';
import type { Store } from '../store/index.js';
import { actsForClient } from '../types/clients.js';
import type { ExecutorInfo } from '../types/executor.js';
import { type AllowlistEntry, type Finding, isAboutOrigins, NO_SANDBOX } from '../types/findings.js';
import type { ApprovalRequest, ApprovalScope } from '../types/prompter.js';
import type { CallContext, GuardedAction, PendingReview, Principal } from '../types/tools.js';
import { type FlowQuestion, flowChoices } from './flows.js';

/** A way to say yes, with what it leaves behind: entries for `command_allowlist`, a review, or else a grant in the store. */
export type Choice = ApprovalRequest['choices'][number] & { entries?: AllowlistEntry[] } & Pick<
    PendingReview,
    'accept'
  >;

export interface Question {
  readonly actions: readonly GuardedAction[];
  readonly findings: readonly Finding[];
  /** Whose call it is. A sub-agent has its parent's role. */
  readonly role: Principal['role'];
  /** The project on this machine, else the working folder. */
  readonly project: string;
  /** Absent for this machine, unconfined. */
  readonly backend?: { readonly name: string; readonly reach: unknown };
  /** Whether an MCP call was stopped for its arguments, so that a grant must not reach past them. */
  readonly aboutArguments: boolean;
  /** Set where the call is not shown to be the user's wish, and no earlier yes covers that. */
  readonly flows?: FlowQuestion;
  /** Where a command asks only because there is no sandbox: its programs with their subcommands, which a yes can cover. */
  readonly programs?: readonly string[];
}

export function isNoSandbox({ rule }: Finding): boolean {
  return rule === NO_SANDBOX.rule;
}

export function programGrants({ project, programs = [] }: Question): { subject: string; label: string }[] {
  return programs.map((program) => ({
    subject: sha256(canonicalJson([project, 'program', program])),
    label: `${program} with no sandbox`,
  }));
}

/** `reach` is what decides which files a command there can touch. A yes does not outlast a change to it. */
export function backendOf(executor: ExecutorInfo | undefined, terminal: TerminalSettings): Question['backend'] {
  if (!executor || (!executor.confined && !executor.folders)) return undefined;
  const { backend, ssh, sandbox, container, docker } = terminal;
  // The default is this machine with less in reach, so one yes holds with and without its sandbox.
  if (backend === 'auto') return undefined;
  if (backend === 'ssh') return { name: `ssh to ${ssh.host}`, reach: [ssh.user, ssh.port, ssh.configFile] };
  const reach = executor.folders ? [container.mountWorkspace, container.volumes, docker.extraArgs] : sandbox.write;
  return { name: backend, reach: reach ?? null };
}

export function describeActions(actions: readonly GuardedAction[], workspace: string): string {
  const describe = (action: GuardedAction): string => {
    if (action.kind === 'command')
      return action.cwd === workspace ? action.command : `# in ${action.cwd}\n${action.command}`;
    if (action.kind === 'effect') return action.summary;
    if (action.kind === 'mcp')
      return `${action.origin.server}: ${action.origin.tool} ${stringifyJson(action.args, null, 2)}`;
    return `${action.kind} ${action.path}${action.given === action.path ? '' : ` (given as ${action.given})`}`;
  };
  return actions.map(describe).join('\n');
}

/** What an edit would change, or how a server's text has changed. */
export function differenceIn(actions: readonly GuardedAction[]): string {
  return actions.map((action) => (action.kind === 'write' ? action.diff : reviewIn(action)?.difference) ?? '').join('');
}

function reviewIn(action: GuardedAction | undefined): PendingReview | undefined {
  return action && 'review' in action ? action.review : undefined;
}

/** A changed definition or a repointed server gives another digest, and so loses its grants. */
export function grantSubject({ actions, project, backend, aboutArguments }: Question): string {
  const essence = (action: GuardedAction): unknown => {
    if (action.kind === 'command') return action;
    // No grant is ever made for this, so none that was given without the difference stands in for a review.
    if (reviewIn(action)) return 'unreviewed';
    if (action.kind === 'mcp') return [action.origin, aboutArguments ? action.args : null];
    return [action.kind, action.kind === 'effect' ? action.subject : action.path];
  };
  return sha256(canonicalJson([project, actions.map(essence), ...(backend ? [backend] : [])]));
}

export function grantLabel({ actions, aboutArguments }: Question): string {
  const label = (action: GuardedAction): string => {
    if (action.kind === 'command') return `the command ${action.command}`;
    if (action.kind === 'effect') return action.subject;
    if (action.kind !== 'mcp') return `${action.kind === 'read' ? 'reading' : 'writing'} ${action.path}`;
    const args = aboutArguments ? stringifyJson(action.args) : 'any arguments';
    return `${action.origin.server}'s ${action.origin.tool} as now defined, with ${args}`;
  };
  return actions.map(label).join(' and ');
}

export function grantLocation({ project, backend }: Question): string {
  return `in ${project}${backend ? `, on the back end ${backend.name}` : ''}`;
}

/** `holdsSecret` keeps a command out of config.yaml, where no secret is ever written. */
export function choicesFor(question: Question, holdsSecret: (text: string) => boolean): Choice[] {
  const { actions, findings, role, project, backend } = question;
  const choice = (scope: ApprovalScope, stores: string, entries?: AllowlistEntry[]): Choice => ({
    scope,
    stores,
    entries,
  });
  const once = choice('once', 'nothing');
  const [action] = actions;
  const review = reviewIn(action);
  const accepting = { stores: 'the definition shown from now on, as reviewed', accept: review?.accept };
  // Here the review is all that is asked for.
  if (review && action?.kind === 'effect') return [{ scope: 'once', ...accepting }];
  if (findings.some(({ level }) => level === 'ask-always')) return [once];
  if (review) return review.accept ? [once, { scope: 'always', ...accepting }] : [once];
  if (question.flows)
    return [once, ...flowChoices(question.flows, findings.every(isAboutOrigins) ? undefined : grantLabel(question))];

  const where = `${grantLocation(question)}${role === 'owner' ? '' : `, for this ${role} alone`}`;
  if (question.programs) {
    const label = `every ${question.programs.join(' and ')} that no other rule asks about`;
    return [once, choice('session', `${label}, in this conversation`), choice('always', `${label}, ${where}`)];
  }
  if (actions.length !== 1 || action?.kind !== 'command') {
    const label = grantLabel(question);
    return [once, choice('session', `${label}, in this conversation`), choice('always', `${label}, ${where}`)];
  }
  const { command, cwd } = action;
  const session = choice('session', 'this exact command, in this conversation');
  // `command_allowlist` holds for everyone and names no back end, so any narrower yes is a grant in the store.
  if (role !== 'owner' || backend)
    return [once, session, ...(holdsSecret(command) ? [] : [choice('always', `this exact command ${where}`)])];
  const rules = [...new Set(findings.map(({ rule }) => rule))];
  const exact = { command, project, ...(cwd !== project && { cwd }) };
  const choices = [
    once,
    session,
    ...(holdsSecret(command)
      ? []
      : [choice('always', `this exact command in ${project}, in command_allowlist`, [exact])]),
    choice(
      'rule',
      `the whole rule ${rules.join(', ')}, for every command and project, in command_allowlist`,
      rules.map((rule) => ({ rule })),
    ),
  ];
  // That rule as a whole would be a yes to every command.
  return findings.some(isNoSandbox) ? choices.slice(0, -1) : choices;
}

/**
 * Puts a request in the store and waits for its first answer, from the person present or from any other process.
 * Even the present person's answer counts only once the store has taken it.
 */
export async function ask(
  { store, clock }: { store: Store; clock: Clock },
  request: ApprovalRequest,
  timeoutMs: number,
  { principal, conversationId, workspace, prompter, signal, emit }: CallContext,
): Promise<ApprovalRecord> {
  const { id } = request;
  const expiresAt = prompter?.patient ? null : clock.now() + timeoutMs;
  const throughClient = actsForClient(principal);
  const stored = { ...request, where: { machine: hostname(), folder: workspace } };
  const lease = await store.approvals.open(stored, {
    principal: principal.id,
    conversationId,
    expiresAt,
    throughClient,
  });
  const end = (status: 'expired' | 'withdrawn'): Promise<void> => store.approvals.end(id, status).catch(() => {});
  const stopTimer = expiresAt === null ? undefined : clock.after(timeoutMs, () => void end('expired'));
  const settled = new AbortController();
  const unrecorded = new AbortController();

  if (prompter) {
    Promise.resolve()
      .then(() => prompter.approve(request, AbortSignal.any([signal, settled.signal])))
      .then(
        (answer) => store.approvals.answer(id, answer, principal.id),
        () => store.approvals.end(id, 'withdrawn'),
      )
      // The request would stay pending with nobody left to answer it, as on a full disk.
      .catch((error: unknown) => unrecorded.abort(error));
  } else {
    const text =
      `Waiting up to ${timeoutMs / 1000} s for approval of: ${oneLine(visible(request.what), 300)}\n` +
      `Answer with: postern approvals allow ${id}  (or: deny)`;
    emit({ type: 'notice', level: 'warning', text });
  }

  try {
    return await store.events.until(
      async () => {
        const record = await store.approvals.get(id);
        if (!record) throw new Error('The approval request was deleted, so nothing was run.');
        return record.status === 'pending' ? undefined : record;
      },
      AbortSignal.any([signal, unrecorded.signal]),
    );
  } catch (error) {
    await end('withdrawn');
    throw error;
  } finally {
    lease.end();
    stopTimer?.();
    settled.abort();
  }
}
