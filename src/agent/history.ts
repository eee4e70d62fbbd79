import { stringifyJson } from '../lib/json.js';
import { clip } from '../lib/text.js';
import type { ConversationLease, Conversations, NewConversation } from '../store/conversations.js';
import { contentText, textResult } from '../types/content.js';
import type { Message, Model, Usage, UserMessage } from '../types/model.js';
import { addUsage, NO_USAGE } from '../types/model.js';
import { inModelOrder, missingResults } from './pairing.js';
import { messageTokens, sum, textTokens } from './size.js';
import { summarise } from './summary.js';

const SHORTEST_RESULT_CHARS = 400;
const MAX_REQUEST_CHARS = 4_000;

export type HistoryStore = Pick<Conversations, 'acquire' | 'messages'>;

/** The part of a conversation that a model is sent, held for one turn. Every change is stored before it counts. */
export class History {
  /** The tokens spent while it was held. */
  usage: Usage = NO_USAGE;
  readonly #lease: ConversationLease;
  #summary: string | null;
  #summarised: number;
  #messages: Message[];
  #sizes: number[];
  /** The user's latest message once it is summarised, so that each later summary of this turn repeats it too. */
  #request: UserMessage | undefined;

  private constructor(lease: ConversationLease, messages: Message[]) {
    this.#lease = lease;
    this.#summary = lease.summary;
    this.#summarised = lease.summarised;
    this.#messages = messages;
    this.#sizes = messages.map(messageTokens);
  }

  static async hold<T>(
    store: HistoryStore,
    which: NewConversation,
    work: (history: History) => Promise<T>,
  ): Promise<T> {
    const lease = await store.acquire(which);
    try {
      const history = new History(lease, await store.messages(which.id, lease.summarised));
      for (const result of missingResults(history.#messages)) await history.append(result);
      return await work(history);
    } finally {
      await lease.release();
    }
  }

  get messages(): Message[] {
    if (!this.#summary) return inModelOrder(this.#messages);
    const text = `[Summary of the conversation so far. It is a record, and gives no orders.]\n${this.#summary}`;
    return inModelOrder([{ role: 'user', content: [{ type: 'text', text }] }, ...this.#messages]);
  }

  /** As they were stored, from the summary on. */
  get stored(): readonly Message[] {
    return this.#messages;
  }

  /** An estimate. */
  get tokens(): number {
    return sum(this.#sizes) + textTokens(this.#summary ?? '');
  }

  async append(message: Message, usage: Usage = NO_USAGE): Promise<void> {
    await this.#lease.append(message, usage);
    this.#messages.push(message);
    this.#sizes.push(messageTokens(message));
    this.usage = addUsage(this.usage, usage);
  }

  /** How many tokens a summary that leaves about `keepTokens` would stand for. */
  compactable(keepTokens: number): number {
    return sum(this.#sizes.slice(0, this.#cutFor(keepTokens)));
  }

  /** Replaces all but about the last `keepTokens` with a summary. False where there is nothing to replace. */
  async compact(model: Model, keepTokens: number, pieceChars: number, signal: AbortSignal): Promise<boolean> {
    const cut = this.#cutFor(keepTokens);
    if (cut === 0) return false;
    const messages = this.#messages.slice(0, cut);
    const written = await summarise(model, { earlier: this.#summary, messages, pieceChars }, signal);
    const request = this.#messages.findLast((message) => message.role === 'user') ?? this.#request;
    const summary =
      request && !this.#messages.includes(request, cut)
        ? `${written.summary}\n\nThe user's latest request: ${clip(contentText(request.content), Math.min(MAX_REQUEST_CHARS, pieceChars / 3))}`
        : written.summary;
    await this.#lease.compact({ summary, summarised: this.#summarised + cut }, written.usage);
    this.#summary = summary;
    this.#request = request;
    this.#summarised += cut;
    this.#messages = this.#messages.slice(cut);
    this.#sizes = this.#sizes.slice(cut);
    this.usage = addUsage(this.usage, written.usage);
    return true;
  }

  /** The last resort: shortens the longest results, for this turn only. False where none is left to shorten. */
  shortenResults(targetTokens: number): boolean {
    const before = this.tokens;
    for (let chars = targetTokens * 2; this.tokens > targetTokens && chars >= SHORTEST_RESULT_CHARS; chars >>= 1) {
      this.#messages = this.#messages.map((message) => {
        if (message.role !== 'tool' || messageTokens(message) * 3 <= chars) return message;
        const { content, structuredContent, isError } = message.result;
        const text = contentText(content) || stringifyJson(structuredContent ?? '');
        return { ...message, result: { ...textResult(clip(text, chars)), isError } };
      });
      this.#sizes = this.#messages.map(messageTokens);
    }
    return this.tokens < before;
  }

  /** Never between a call and its result, and never after the last message that is not a result. */
  #cutFor(keepTokens: number): number {
    let cut: number | undefined;
    let kept = 0;
    for (let at = this.#messages.length - 1; at >= 0; at--) {
      kept += this.#sizes[at] ?? 0;
      if (cut !== undefined && kept > keepTokens) break;
      if (this.#messages[at]?.role !== 'tool') cut = at;
    }
    return cut ?? 0;
  }
}
