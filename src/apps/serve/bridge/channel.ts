// Claude Code's channel protocol: `postern mcp serve --channel`.
import { ask } from '../../../approval/request.js';
import { errorMessage } from '../../../lib/errors.js';
import { newId } from '../../../lib/ids.js';
import type { JsonObject } from '../../../lib/json.js';
import { once } from '../../../lib/once.js';
import { clip, oneLine } from '../../../lib/text.js';
import { ownersOf, principalId } from '../../../messaging/access.js';
import type { AuditRecord } from '../../../store/audit.js';
import type { StoredEvent } from '../../../store/events.js';
import type { ApprovalRequest } from '../../../types/prompter.js';
import { targetOf } from '../../../types/sending.js';
import type { Handlers, Notifier } from '../service.js';
import { type BridgeClient, callContext, cleanJson, cleanText } from './client.js';
import { followMessages } from './events.js';

export const CHANNEL_CAPABILITIES: JsonObject = { 'claude/channel': {}, 'claude/channel/permission': {} };

export const CHANNEL_INSTRUCTIONS =
  'Messages that the owner writes in a chat arrive as <channel> events. The owner does not see your own output: ' +
  "reply with messages_send, to the event's target. For an [attachment], call attachments_fetch with its " +
  'session_key and message_id.';

const MAX_PUSHED_CHARS = 100_000;
const MAX_PREVIEW_CHARS = 50_000;
const MAX_OPEN_PROMPTS = 50;

/** Owners' messages go in, and its permission prompts go out to the owner. */
export function openChannel(client: BridgeClient, notifier: Notifier): Handlers['onNotification'] {
  const report = (error: unknown): void => {
    if (!client.gone.aborted) client.host.log('error', `bridge: ${errorMessage(error)}`);
  };
  const follow = once(() => followMessages(client, (event) => push(client, notifier, event)));
  const open = new Set<string>();
  return (method, params) => {
    if (method === 'notifications/initialized') follow().catch(report);
    if (method !== 'notifications/claude/channel/permission_request' || !client.may.answerApprovals) return;
    const { request_id: id } = params;
    if (typeof id !== 'string' || open.has(id) || open.size >= MAX_OPEN_PROMPTS) return;
    open.add(id);
    relay(client, params)
      .then(
        (behavior) =>
          behavior && notifier.notify('notifications/claude/channel/permission', { request_id: id, behavior }),
      )
      .catch(report)
      .finally(() => open.delete(id));
  };
}

/** What is pushed becomes an order to an agent with the owner's rights, so the sender counts, and not the room. */
async function push(client: BridgeClient, notifier: Notifier, event: StoredEvent): Promise<void> {
  const { store, config } = client.host;
  const [chat, message] = await Promise.all([store.chats.get(event.sessionKey), store.transcripts.get(event.subject)]);
  if (!chat || message?.role !== 'user') return;
  const userId = ownersOf(config, chat.platform).find((id) => principalId(chat.platform, id) === event.principal);
  if (!userId) return;
  const meta = cleanJson(client, {
    session_key: chat.sessionKey,
    target: targetOf(chat),
    platform: chat.platform,
    chat_id: chat.chatId,
    message_id: message.id,
    user_id: userId,
    user: (chat.userId === userId && oneLine(chat.userName, 100)) || userId,
    ts: new Date(message.createdAt).toISOString(),
  });
  const content = clip(cleanText(client, message.text), MAX_PUSHED_CHARS);
  notifier.notify('notifications/claude/channel', { content, meta });
}

/**
 * The prompt becomes a request of this client's, which only the owner can answer. Without an answer nothing is sent
 * back, since the same prompt is still open in Claude Code's terminal.
 */
async function relay(client: BridgeClient, params: JsonObject): Promise<'allow' | 'deny' | undefined> {
  const { host, principal, conversationId, gone } = client;
  const { tool_name: tool, description, input_preview: input } = params;
  if (typeof tool !== 'string' || typeof input !== 'string' || input.length > MAX_PREVIEW_CHARS) return undefined;
  const mask = (text: string): string => host.exactRedactor.redact(text);
  const says = typeof description === 'string' && description ? `, and says: ${oneLine(mask(description), 300)}` : '';
  const request: ApprovalRequest = {
    id: newId(),
    tool: `${oneLine(tool, 100)} (Claude Code)`,
    what: mask(input),
    findings: [{ rule: 'channel-relay', level: 'ask-always', reason: `Claude Code asks for permission${says}` }],
    choices: [{ scope: 'once', stores: 'nothing' }],
  };
  const context = callContext(client, gone);
  const waiting: AuditRecord = {
    id: request.id,
    createdAt: host.clock.now(),
    principal: principal.id,
    conversationId,
    tool: request.tool,
    server: null,
    args: JSON.stringify({ input_preview: cleanText(client, input) }),
    decision: 'ask',
    rules: ['channel-relay'],
    approvedBy: null,
    outcome: 'not_run',
    durationMs: null,
  };
  const record = (ending: Partial<AuditRecord>): Promise<void> =>
    host.store.audit.write({ ...waiting, ...ending, durationMs: host.clock.now() - waiting.createdAt });
  await host.store.audit.write(waiting);
  const { timeoutMs } = host.config.settings.approvals;
  const { answer, answeredBy, status } = await ask(host, request, timeoutMs, context).catch(async (error: unknown) => {
    await record({ outcome: gone.aborted ? 'cancelled' : 'error' });
    throw error;
  });
  await record({
    approvedBy: answer?.allow ? answeredBy : null,
    outcome: answer?.allow ? 'ok' : status === 'expired' ? 'expired' : 'denied',
  });
  return answer ? (answer.allow ? 'allow' : 'deny') : undefined;
}
