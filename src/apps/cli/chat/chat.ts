// One running chat: its session, and the screen that shows what the session does.
import type { Host } from '../../../host.js';
import { errorMessage } from '../../../lib/errors.js';
import { clip, counted } from '../../../lib/text.js';
import { wantedBackend } from '../../../sandbox/choice.js';
import type { SandboxSupport } from '../../../sandbox/probe.js';
import { ownConversationsHere, typedText } from '../../../session/find.js';
import type { Session } from '../../../session/session.js';
import type { ConversationInfo } from '../../../store/conversations.js';
import type { Content } from '../../../types/content.js';
import type { HostEvent } from '../../../types/events.js';
import { type Message, replyText } from '../../../types/model.js';
import type { Invocation } from '../command.js';
import { whatWentWrong } from '../commands/chat/prepare.js';
import { style } from '../style.js';
import type { Screen } from './screen/index.js';

const RECALLED_CONVERSATIONS = 10;
const RECALLED_MESSAGES = 60;

export interface Chat {
  /** Whether the default sandbox works here, once that is known. */
  support?: SandboxSupport;
  readonly invocation: Invocation;
  readonly host: Host;
  readonly screen: Screen;
  /** Another after `/new`. */
  readonly session: Session;
  /** Those of `--image`, which go with the first message. */
  readonly images: Content[];
  /** Goes on in a new session, with the same model: of a new conversation, or of this one. */
  startAnew(resume?: ConversationInfo): Promise<void>;
  quit(): void;
}

/** Shows the present session's events, until it is closed. */
export async function showEvents(chat: Chat): Promise<void> {
  for await (const { event } of chat.session.events()) {
    try {
      showEvent(chat, event);
    } catch (error) {
      showProblem(chat, `Something could not be shown: ${errorMessage(error)}`);
    }
    chat.screen.refresh();
  }
}

function showEvent(chat: Chat, event: HostEvent): void {
  chat.screen.transcript.take(event);
  if (event.type !== 'turn_end') return;
  const problem = event.stop === 'cancelled' ? 'Interrupted.' : whatWentWrong(event);
  if (problem) showProblem(chat, `${problem}\n`);
}

export function showProblem({ host, screen }: Chat, text: string): void {
  screen.show(host.redactor.redact(text), style.red);
}

export function statusLine({ host, session, support }: Chat): string {
  const { model, usage, contextUsed } = session.status();
  const window = model?.contextTokens ?? 0;
  const servers = host.servers.reports().filter(({ enabled }) => enabled);
  const ready = servers.filter(({ status }) => status === 'ready').length;
  return [
    confinement(wantedBackend(host.config.settings), support),
    model?.name,
    model && `context ${thousands(contextUsed)}/${thousands(window)} (${Math.round((contextUsed / window) * 100)}%)`,
    `tokens ${thousands(usage.inputTokens)} in, ${thousands(usage.outputTokens)} out`,
    servers.length > 0 && `servers ${ready}/${servers.length}`,
    host.config.settings.approvals.mode === 'off' && 'APPROVALS OFF',
  ]
    .filter(Boolean)
    .join(' · ');
}

/** Where commands run. The default's word waits for the probe. */
function confinement(backend: string, support: SandboxSupport | undefined): string | undefined {
  if (backend === 'auto') return support && (support.works ? 'sandboxed' : 'NO SANDBOX');
  return { native: 'sandboxed', local: 'unconfined', ssh: 'over ssh' }[backend] ?? `in ${backend}`;
}

/** Finds out whether the default sandbox works, while the user types. A probe that fails is repeated by the first command. */
export async function watchSandbox(chat: Chat, signal: AbortSignal): Promise<void> {
  const { host, screen } = chat;
  if (wantedBackend(host.config.settings) !== 'auto') return;
  const { lackNotice, probeSandbox } = await import('../../../sandbox/probe.js');
  chat.support = await probeSandbox({ ...host, env: host.config.env }, { signal }).catch(() => undefined);
  if (signal.aborted) return;
  const notice = chat.support?.works === false && (await lackNotice(host, chat.support));
  if (notice) host.notify({ level: 'warning', text: notice });
  screen.refresh();
}

function thousands(count: number): string {
  return count < 1000 ? String(count) : `${Number((count / 1000).toFixed(count < 100_000 ? 1 : 0))}k`;
}

/** Keeps the status line true, and offers each login once. */
export function watchServers({ host, screen }: Chat): void {
  const offered = new Set<string>();
  host.servers.watch(() => {
    for (const { name, status } of host.servers.reports()) {
      if (status === 'ready') offered.delete(name);
      if (status !== 'needsLogin' || offered.has(name)) continue;
      offered.add(name);
      screen.show(`To log in to ${name} now, type: /login ${name}`, style.yellow);
    }
    screen.refresh();
  });
}

/** Shows where a resumed conversation had got to. */
export async function recap({ host, screen }: Chat, info: ConversationInfo): Promise<void> {
  screen.show(`Continuing "${info.title}" (${counted(info.messages, 'message')}).`, style.dim);
  const messages = await recentMessages(host, info);
  const question = messages.flatMap(typedText).at(-1);
  const last = messages.at(-1);
  if (question) screen.show(`> ${clip(question, 500)}`, style.bold);
  if (last?.role === 'assistant') screen.show(`${clip(replyText(last), 2_000)}\n`);
}

/** What the owner typed in this folder before, oldest first. Deleting a conversation takes its lines out. */
export async function earlierInput(host: Host): Promise<string[]> {
  const conversations = await ownConversationsHere(host, RECALLED_CONVERSATIONS);
  const tails = await Promise.all(conversations.map((info) => recentMessages(host, info)));
  return tails.reverse().flat().flatMap(typedText);
}

function recentMessages({ store }: Host, { id, messages }: ConversationInfo): Promise<Message[]> {
  return store.conversations.messages(id, messages - RECALLED_MESSAGES);
}
