import type { Conversation } from '../../../agent/conversation.js';
import { type Host, type ModelChoice, modelStamp } from '../../../host.js';
import { errorMessage, PosternError } from '../../../lib/errors.js';
import { newId } from '../../../lib/ids.js';
import type { JsonObject } from '../../../lib/json.js';
import { callInConversation } from '../../../servers/call.js';
import { watchForInjection } from '../../../toolbox/clean.js';
import { type Content, contentText, type ToolResult } from '../../../types/content.js';
import type { HostEvent } from '../../../types/events.js';
import type { Model, Usage } from '../../../types/model.js';
import { addUsage } from '../../../types/model.js';
import type { Prompter } from '../../../types/prompter.js';
import type { Invocation } from '../command.js';
import { whatWentWrong } from '../commands/chat/ending.js';
import { style } from '../style.js';
import type { Screen } from './screen/index.js';

/** One running chat: what its commands act on. */
export interface Session {
  readonly invocation: Invocation;
  readonly host: Host;
  readonly screen: Screen;
  readonly prompter: Prompter;
  readonly maxSteps?: number;
  model: Model;
  /** What the flags or `/model` asked for, which outlasts a change of the config. */
  modelChoice: ModelChoice;
  /** Of the config that `model` was opened under. */
  modelStamp: string;
  conversation: Conversation;
  /** What the model is told of this conversation's folder. */
  briefing?: string;
  /** Of the whole conversation. */
  usage: Usage;
  contextUsed: number;
  /** Goes with the next message. */
  attachments: Content[];
  quit(): void;
}

async function followModel(session: Session, signal: AbortSignal): Promise<void> {
  const { host, screen, model: before } = session;
  const stamp = modelStamp(host.config);
  if (stamp === session.modelStamp) return;
  session.modelStamp = stamp;
  try {
    session.model = await host.model(session.modelChoice, { signal });
    if (session.model.name !== before.name) screen.show(`The model is now ${session.model.name}.`, style.dim);
  } catch (error) {
    host.notify({ level: 'warning', text: `The model stays ${before.name}. ${errorMessage(error)}` });
  }
}

/** `attached` is what the user did not write: files, resources or a server's prompt. */
export async function sendMessage(
  session: Session,
  { typed, attached }: { typed: Content[]; attached: Content[] },
  signal: AbortSignal,
): Promise<void> {
  await followModel(session, signal);
  const { host, screen, model, prompter, maxSteps, briefing } = session;
  const emit = (event: HostEvent): void => {
    if (event.type === 'usage') {
      session.usage = addUsage(session.usage, event.usage);
      session.contextUsed = event.contextUsed;
    }
    screen.transcript.take(event);
    screen.refresh();
  };
  const turn = { id: newId(), suspicious: false };
  const outside = { content: attached };
  if (attached.length > 0)
    await watchForInjection('The attached text', { raw: outside, shown: outside }, { turn, emit });
  const message = [...typed, ...attached, ...session.attachments.splice(0)];
  const result = await session.conversation.send(message, { model, prompter, maxSteps, briefing, signal, emit, turn });
  const problem = result.stop === 'cancelled' ? 'Interrupted.' : whatWentWrong(result);
  if (problem) screen.show(`${host.redactor.redact(problem)}\n`, style.red);
}

/** Fetches one of a server's prompts or resources, through the door like any call. */
export async function readFromServer(
  { host, prompter, screen, conversation }: Session,
  request: { server: string; tool: 'prompts/get' | 'resources/read' | 'resources/list'; args: JsonObject },
  signal: AbortSignal,
): Promise<ToolResult> {
  const emit = (event: HostEvent): void => void (event.type === 'notice' && screen.transcript.notice(event));
  const context = { ...host.ownerContext({ signal, prompter, emit }), conversationId: conversation.id };
  const result = await callInConversation(host, request, context);
  if (result.isError) throw new PosternError('server_refused', contentText(result.content));
  return result;
}

export function statusLine({ host, model, usage, contextUsed }: Session): string {
  const servers = host.servers.reports().filter(({ enabled }) => enabled);
  const ready = servers.filter(({ status }) => status === 'ready').length;
  return [
    model.name,
    `context ${thousands(contextUsed)}/${thousands(model.contextTokens)} (${Math.round((contextUsed / model.contextTokens) * 100)}%)`,
    `tokens ${thousands(usage.inputTokens)} in, ${thousands(usage.outputTokens)} out`,
    ...(servers.length > 0 ? [`servers ${ready}/${servers.length}`] : []),
    ...(host.config.settings.approvals.mode === 'off' ? ['APPROVALS OFF'] : []),
  ].join(' · ');
}

function thousands(count: number): string {
  return count < 1000 ? String(count) : `${Number((count / 1000).toFixed(count < 100_000 ? 1 : 0))}k`;
}
