import {
  asObject,
  asObjects,
  isJsonObject,
  type Json,
  type JsonObject,
  parseJson,
  stringifyJson,
} from '../../../lib/json.js';
import { rounded } from '../../../lib/numbers.js';
import type { CallPart, Reply, ReplyPart, Usage } from '../../../types/model.js';
import { Failure, providerFailure } from '../failure.js';
import { stopFor } from '../finish.js';
import type { Delta } from '../wire.js';

const MAX_CALLS = 512;

const textOf = (value: Json | undefined): string => (typeof value === 'string' ? value : '');
const countOf = (value: Json | undefined): number => (typeof value === 'number' && value > 0 ? value : 0);

/** A reply as it grows, chunk by chunk. It bears with the many ways in which endpoints depart from OpenAI's format. */
export class Draft {
  finishReason = '';
  #text = '';
  #reasoning = '';
  #usage: Usage = { inputTokens: 0, outputTokens: 0, cachedTokens: 0 };
  readonly #calls: CallPart[] = [];
  readonly #callAt = new Map<Json | undefined, CallPart>();
  /** The fields that go back to the endpoint, under the names that it gave them. */
  readonly #returned: JsonObject = {};

  *add(chunk: JsonObject): Generator<Delta> {
    const [choice = {}] = asObjects(chunk.choices);
    if (chunk.error || choice.error || choice.finish_reason === 'error') {
      throw providerFailure(undefined, stringifyJson(chunk.error ? chunk : choice));
    }
    if (isJsonObject(chunk.usage)) this.#usage = usageOf(rounded(chunk.usage));
    this.finishReason ||= textOf(choice.finish_reason);

    const delta = asObject(choice.delta ?? choice.message);
    this.#keepReasoning(delta);
    for (const piece of asObjects(delta.tool_calls)) this.#addToCall({ ...piece, index: rounded(piece.index) });
    const reasoning = textOf(delta.reasoning_content) || textOf(delta.reasoning);
    const text = [...asObjects(delta.content).map((part) => part.text), delta.content, delta.refusal]
      .map(textOf)
      .join('');
    this.#reasoning += reasoning;
    this.#text += text;
    if (reasoning) yield { type: 'reasoning', text: reasoning };
    if (text) yield { type: 'text', text };
  }

  /** Whether every call so far has all of its arguments. */
  hasWholeCalls(): boolean {
    return this.#calls.every((call) => parseJson(call.arguments) !== undefined);
  }

  reply(): Reply {
    const stop = stopFor(this.finishReason);
    const parts: ReplyPart[] = [];
    if (this.#reasoning) parts.push({ type: 'reasoning', text: this.#reasoning });
    if (this.#text) parts.push({ type: 'text', text: this.#text });
    if (stop === 'end') parts.push(...this.#calls);
    return { message: { role: 'assistant', parts, opaque: this.#returned }, stop, usage: this.#usage };
  }

  #keepReasoning(delta: JsonObject): void {
    const kept = this.#returned;
    for (const field of ['reasoning_content', 'reasoning']) {
      if (typeof delta[field] === 'string') kept[field] = textOf(kept[field]) + delta[field];
    }
    for (const detail of asObjects(delta.reasoning_details)) {
      kept.reasoning_details = withDetail(asObjects(kept.reasoning_details), detail);
    }
    if (isJsonObject(delta.extra_content))
      kept.extra_content = { ...asObject(kept.extra_content), ...delta.extra_content };
  }

  #addToCall(piece: JsonObject): void {
    const { name, arguments: args } = asObject(piece.function);
    const id = textOf(piece.id);
    let call = piece.index === undefined ? this.#calls.at(-1) : this.#callAt.get(piece.index);
    // Some endpoints number no calls, or give them all the same number, and some give no ids.
    const another = name && (id ? id !== call?.id : args && parseJson(call?.arguments ?? '') !== undefined);
    if (!call || another) {
      if (this.#calls.length >= MAX_CALLS) throw new Failure('bad_reply', `over ${MAX_CALLS} tool calls in one reply`);
      call = { type: 'call', id, name: '', arguments: '' };
      this.#calls.push(call);
      this.#callAt.set(piece.index, call);
    }
    call.id ||= id;
    if (name !== call.name) call.name += textOf(name);
    call.arguments += isJsonObject(args) ? stringifyJson(args) : textOf(args);
    if (piece.extra_content) call.opaque = { extra_content: piece.extra_content };
  }
}

/** OpenRouter streams each block of reasoning in fragments, and wants it back whole. */
function withDetail(details: JsonObject[], fragment: JsonObject): JsonObject[] {
  const last = details.at(-1);
  const field = { 'reasoning.text': 'text', 'reasoning.summary': 'summary' }[textOf(fragment.type)];
  if (!last || !field || last.type !== fragment.type || last.index !== fragment.index || last.signature) {
    return [...details, fragment];
  }
  const filled = Object.fromEntries(Object.entries(fragment).filter(([, value]) => value));
  return details.with(-1, { ...last, ...filled, [field]: textOf(last[field]) + textOf(fragment[field]) });
}

function usageOf(usage: JsonObject): Usage {
  return {
    inputTokens: countOf(usage.prompt_tokens),
    outputTokens: countOf(usage.completion_tokens),
    cachedTokens: countOf(asObject(usage.prompt_tokens_details).cached_tokens ?? usage.prompt_cache_hit_tokens),
  };
}
