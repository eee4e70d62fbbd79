// Requests for approval in a chat: showing them, and taking an owner's answer.
import type { Host } from '../../host.js';
import { errorMessage } from '../../lib/errors.js';
import { oneLine, visible } from '../../lib/text.js';
import { ownersOf, principalId } from '../../messaging/access.js';
import type { Engine } from '../../messaging/engine.js';
import { describeRequest } from '../../session/dialogue.js';
import type { ApprovalRecord } from '../../store/approvals.js';
import { isAway } from '../../store/away.js';
import type { Button } from '../../types/platform.js';
import type { Approval, ApprovalScope } from '../../types/prompter.js';
import { type Destination, targetOf } from '../../types/sending.js';
import type { Principal } from '../../types/tools.js';
import { fenced } from './questions.js';
import type { IncomingMessage } from './types.js';

/** A longer request would not be read on a phone, and what was not read cannot be allowed. */
const MAX_SHOWN_CHARS = 12_000;
const SHORT_ID = 6;
/** What arrives this soon after connecting may have been written long before. */
const BACKLOG_MS = 5_000;
const SHOW_AGAIN_MS = 3_000;
const LABELS = { once: 'Once', session: 'Session', always: 'Always', server: 'Server' } as const;

type Scope = keyof typeof LABELS;
type Shown = { readonly record: ApprovalRecord; readonly at: readonly Destination[]; readonly triedAt: number };

/** Shows the store's waiting requests to the owners, from whichever process they come, and takes their answers. */
export class ApprovalBoard {
  readonly #host: Host;
  readonly #engine: Engine;
  readonly #shown = new Map<string, Shown>();

  constructor(host: Host, engine: Engine) {
    this.#host = host;
    this.#engine = engine;
  }

  /** Rejects when the signal fires. */
  async run(signal: AbortSignal): Promise<void> {
    const { events, approvals } = this.#host.store;
    await events.until(async () => {
      const pending = await approvals.pending();
      for (const [id, shown] of this.#shown) if (!pending.some((record) => record.id === id)) await this.#close(shown);
      for (const record of pending) if (this.#needsShowing(record)) await this.#show(record);
    }, signal);
  }

  shownAt(to: Destination): ApprovalRecord[] {
    const here = [...this.#shown.values()].filter(({ at }) => at.some((other) => targetOf(other) === targetOf(to)));
    return here.map(({ record }) => record);
  }

  /** Says, once for each request, why a message is not answered yet. */
  async remind({ who, chat, to }: IncomingMessage): Promise<void> {
    if (this.#shown.size === 0) return;
    const { conversationId } = (await this.#host.store.chats.get(chat.sessionKey)) ?? {};
    const { record } = [...this.#shown.values()].find((shown) => shown.record.conversationId === conversationId) ?? {};
    if (!record) return;
    const way = who.role === 'owner' ? 'Use its buttons, /approve or /deny' : 'It needs a yes from my owner';
    const text = `Request ${record.id.slice(0, SHORT_ID)} is still waiting, and your message comes after it. ${way}.`;
    await this.#engine.post({ to, text, key: `reminder:${record.id}` });
  }

  /** `owner` has been checked to be one. Gives what to tell them. */
  async press(data: string, owner: Principal): Promise<string> {
    const [choice = '', id = ''] = data.split(':');
    const record = await this.#host.store.approvals.get(id);
    if (!record) return 'That request no longer exists.';
    return this.#answer(record, isScope(choice) ? { allow: true, scope: choice } : { allow: false }, owner);
  }

  /** Without an id it means the one request that was in the chat before the command came. */
  async answerByText(
    { who, to, receivedAt, message }: IncomingMessage,
    allow: boolean,
    rest: string,
    connectedAt: number,
  ): Promise<string> {
    const words = rest.split(/\s+/).filter(Boolean);
    const pending = (await this.#host.store.approvals.pending()).filter(({ createdAt }) => createdAt <= receivedAt);
    const id = /^[0-9a-f]{6,24}$/.test(words[0] ?? '') ? words.shift() : undefined;
    const candidates: ApprovalRecord[] = [];
    for (const record of pending) {
      if (id ? record.id.startsWith(id) : await this.#engine.isOut(keyOf(record, to))) candidates.push(record);
    }
    const [record, another] = candidates;
    if (!record) return id ? `No request ${id} is waiting.` : 'No request is waiting here.';
    if (another) {
      const list = candidates.map((one) => `${one.id.slice(0, SHORT_ID)}  ${oneLine(visible(one.what), 80)}`);
      return `Several are waiting. Name one, as in /${allow ? 'approve' : 'deny'} ${record.id.slice(0, SHORT_ID)}\n${fenced(list.join('\n'))}`;
    }
    if (!allow) return this.#answer(record, { allow, advice: words.join(' ') || undefined }, who);
    const isBacklog = record.createdAt < connectedAt && receivedAt < connectedAt + BACKLOG_MS;
    if (!id && (isBacklog || message.retried)) {
      return `I was offline, so that may have been meant for an earlier request. To allow the one that waits now, send /approve ${record.id.slice(0, SHORT_ID)}`;
    }
    const scope = words.join(' ').toLowerCase() || 'once';
    return isScope(scope)
      ? this.#answer(record, { allow, scope }, who)
      : 'After /approve come an id, and once, session, always or server.';
  }

  async #answer(record: ApprovalRecord, answer: Approval, owner: Principal): Promise<string> {
    const { approvals } = this.#host.store;
    if (answer.allow && !scopesOf(record).some((scope) => scope === answer.scope)) {
      return `This request cannot be allowed that way. It takes: ${[...scopesOf(record), 'deny'].join(', ')}.`;
    }
    if (await approvals.answer(record.id, answer, owner.id)) return answer.allow ? 'Allowed.' : 'Denied.';
    return `Too late. ${verdictOn((await approvals.get(record.id)) ?? record)}`;
  }

  /** Finding an owner's chat can fail for a moment, so a request that reached nobody is tried again. */
  #needsShowing({ id }: ApprovalRecord): boolean {
    const shown = this.#shown.get(id);
    return !shown || (shown.at.length === 0 && this.#host.clock.now() - shown.triedAt >= SHOW_AGAIN_MS);
  }

  async #show(record: ApprovalRecord): Promise<void> {
    const at = await this.#audience(record);
    this.#shown.set(record.id, { record, at, triedAt: this.#host.clock.now() });
    for (const to of at) {
      const letter = { to, key: keyOf(record, to), text: requestText(record), buttons: buttonsFor(record) };
      await this.#engine.post(letter).catch((error: unknown) => {
        this.#host.log('error', `A request was not shown: ${errorMessage(error)}`);
        // The next look shows it again, and the key keeps it from coming twice.
        if (isAway(error)) this.#shown.delete(record.id);
      });
    }
  }

  /** An owner is asked where they are. Anyone else's request goes to the home channels, unless a terminal has it. */
  async #audience({ conversationId, principal, expiresAt }: ApprovalRecord): Promise<Destination[]> {
    const { store, config } = this.#host;
    const chat = await store.chats.ofConversation(conversationId);
    if (chat && principal.startsWith(`${chat.platform}:`)) {
      const { platform, chatId, threadId } = chat;
      const isOwner = ownersOf(config, platform).some((id) => principalId(platform, id) === principal);
      return isOwner ? [{ platform, chatId, threadId: threadId || undefined }] : this.#engine.homes();
    }
    return expiresAt !== null && config.settings.gateway.forwardApprovals ? this.#engine.homes() : [];
  }

  async #close({ record, at }: Shown): Promise<void> {
    this.#shown.delete(record.id);
    const ended = (await this.#host.store.approvals.get(record.id)) ?? record;
    const text = `${verdictOn(ended)}\n${fenced(oneLine(visible(record.what), 500))}`;
    for (const to of at) {
      await this.#engine.post({
        to,
        text,
        key: `closed:${keyOf(record, to)}`,
        replaces: keyOf(record, to),
        editOnly: true,
      });
    }
  }
}

function keyOf({ id }: ApprovalRecord, to: Destination): string {
  return `approval:${id}:${targetOf(to)}`;
}

function isScope(word: string): word is Scope & ApprovalScope {
  return Object.hasOwn(LABELS, word);
}

function scopesOf(record: ApprovalRecord): Scope[] {
  return describeRequest(record).length > MAX_SHOWN_CHARS
    ? []
    : record.choices.map(({ scope }) => scope).filter(isScope);
}

function buttonsFor(record: ApprovalRecord): Button[] {
  const yes = scopesOf(record).map(
    (scope): Button => ({
      label: LABELS[scope],
      data: `${scope}:${record.id}`,
      style: scope === 'once' ? 'primary' : undefined,
    }),
  );
  return [...yes, { label: 'Deny', data: `deny:${record.id}`, style: 'danger' }];
}

function requestText(record: ApprovalRecord): string {
  const { id, principal, expiresAt, createdAt, choices } = record;
  const expiry = expiresAt === null ? '' : ` It expires in ${Math.round((expiresAt - createdAt) / 1000)} s.`;
  const head = `**Request ${id.slice(0, SHORT_ID)}**, for \`${principal}\`.${expiry}`;
  if (scopesOf(record).length === 0) {
    const start = fenced(oneLine(visible(record.what), 500));
    return `${head}\n${start}\nIt is too long to show here. To read and allow it, run: \`postern approvals list\``;
  }
  const reach = choices.flatMap(({ scope, stores }) =>
    isScope(scope) && scope !== 'once' ? `${LABELS[scope]} allows ${oneLine(visible(stores), 300)}` : [],
  );
  return `${head}\n${fenced([describeRequest(record), ...reach].join('\n'))}\nPress a button, or send /approve or /deny.`;
}

function verdictOn({ status, answer, answeredBy }: ApprovalRecord): string {
  if (answer) return `${answer.allow ? `Allowed (${answer.scope})` : 'Denied'} by ${answeredBy}.`;
  return status === 'expired'
    ? 'The request expired, and nothing was run.'
    : 'The request was withdrawn, and nothing was run.';
}
