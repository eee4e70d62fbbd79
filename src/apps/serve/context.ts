// Turns a client's request into a toolbox call's context, and puts approval requests to the client's user as forms.

import type { Host } from '../../host.js';
import { abortable } from '../../lib/clock.js';
import { newId } from '../../lib/ids.js';
import { isJsonObject, type JsonObject } from '../../lib/json.js';
import { perObject } from '../../lib/once.js';
import { visible } from '../../lib/text.js';
import { canElicit, type Subscriber } from '../../types/clients.js';
import type { HostEvent } from '../../types/events.js';
import { newTurn } from '../../types/origins.js';
import type { Approval, ApprovalRequest, Prompter } from '../../types/prompter.js';
import type { CallContext, Principal } from '../../types/tools.js';
import type { Client, ClientRequest } from './service.js';

/** A client does not say where its turns end. A result that looked like an injection counts until a pause this long. */
const TURN_PAUSE_MS = 5 * 60_000;

const LABELS = {
  once: 'Allow once',
  session: 'Allow for this session',
  always: 'Always allow',
  rule: 'Always allow the rule',
  server: 'Allow the server for this session',
};

export type ContextHost = Pick<Host, 'clock' | 'notify' | 'workspace'>;

export type ContextFor = (request: ClientRequest, scope: Principal['scope'], subscriber?: Subscriber) => CallContext;

/** One for the hub and the tool server, since a page that one fetches can talk the client into a call to the other. */
const activityOf = perObject<Client, { turn: CallContext['turn']; lastCallAt: number }>(() => ({
  turn: newTurn(),
  lastCallAt: Infinity,
}));

/** Makes the contexts in which one client's calls go through the toolbox. */
export function contextsOf(host: ContextHost, client: Client): ContextFor {
  const activity = activityOf(client);
  return (request, scope, subscriber) => {
    if (host.clock.now() - activity.lastCallAt > TURN_PAUSE_MS) activity.turn = newTurn();
    activity.lastCallAt = host.clock.now();
    const { signal, capabilities, ask, log } = request;
    const emit = (event: HostEvent): void => {
      if (event.type === 'tool_progress') request.progress(event);
      if (event.type !== 'notice') return;
      host.notify(event);
      log({ level: event.level, logger: 'postern', data: event.text });
    };
    const showsApprovals = client.may.elicitApprovals && canElicit(capabilities, 'form');
    return {
      signal,
      turn: activity.turn,
      emit,
      principal: { ...client.principal, scope },
      conversationId: client.conversationId,
      callId: newId(),
      trace: request.trace,
      workspace: host.workspace,
      relay: { clientId: client.principal.id, capabilities, ask, log, subscriber },
      prompter: showsApprovals ? prompterFor(client, request, emit) : undefined,
    };
  };
}

function prompterFor({ may }: Client, { ask }: ClientRequest, emit: CallContext['emit']): Prompter {
  return {
    patient: false,
    // A server's questions go by the relay.
    elicit: async () => ({ action: 'decline' }),
    async approve(request, signal) {
      const choices = request.choices.filter(({ scope }) => may.allowAlways || scope === 'once' || scope === 'session');
      try {
        return readAnswer(await ask('elicitation/create', formFor({ ...request, choices }), signal), choices);
      } catch {
        signal.throwIfAborted();
        const text = `The client could not show an approval request. Answer with: postern approvals allow ${request.id}  (or: deny)`;
        emit({ type: 'notice', level: 'warning', text });
        return abortable(new Promise<never>(() => {}), signal);
      }
    },
  };
}

/** The field has no default, so a client that accepts forms unseen says no yes. */
function formFor({ what, diff, findings, choices }: ApprovalRequest): JsonObject {
  const lines = (text: string): string => text.split('\n').map(visible).join('\n');
  const why = findings.map(({ reason }) => `Why: ${visible(reason)}`);
  const decision = {
    type: 'string',
    title: 'Decision',
    enum: ['deny', ...choices.map(({ scope }) => scope)],
    enumNames: [
      'Deny',
      ...choices.map(({ scope, stores }) => LABELS[scope] + (scope === 'once' ? '' : `: ${visible(stores)}`)),
    ],
  };
  return {
    message: ['postern asks for approval to run:', lines(what), ...(diff ? [lines(diff)] : []), ...why].join('\n'),
    requestedSchema: { type: 'object', properties: { decision }, required: ['decision'] },
  };
}

function readAnswer({ action, content }: JsonObject, choices: ApprovalRequest['choices']): Approval {
  const chosen = choices.find(({ scope }) => isJsonObject(content) && content.decision === scope);
  return action === 'accept' && chosen ? { allow: true, scope: chosen.scope } : { allow: false };
}
