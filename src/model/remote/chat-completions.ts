// Our own client for OpenAI's chat completions, from which endpoints depart in many ways.
import { createParser } from 'eventsource-parser';
import {
  asObject,
  asObjects,
  isJsonObject,
  type Json,
  type JsonObject,
  parseJson,
  parseJsonExactly,
  stringifyJson,
} from '../../lib/json.js';
import { rounded } from '../../lib/numbers.js';
import type { CallPart, Reply, ReplyPart, Usage } from '../../types/model.js';
import type { Endpoint } from '../endpoint.js';
import type { Rendered } from '../prompt/content.js';
import type { ReplyTurn, Turn } from '../prompt/history.js';
import { providerAt } from '../providers.js';
import { ATTACHMENTS_NOTE, type Attempt, type Delta, stopFor } from './api.js';
import { Failure, providerFailure } from './failure.js';
import { toolChoiceOf } from './unsupported.js';

/** OpenAI's chat completions, as most endpoints speak them. */
export async function* chatCompletions(attempt: Attempt): AsyncGenerator<Delta, Reply> {
  const { endpoint, key, post } = attempt;
  const url = new URL(endpoint.baseUrl);
  url.pathname = `${url.pathname.replace(/\/$/, '')}/chat/completions`;
  const body = await post(url, key ? { authorization: `Bearer ${key}` } : {}, chatRequest(attempt));

  const builder = new ReplyBuilder();
  for await (const data of payloads(body)) {
    if (data.trim() === '[DONE]') {
      if (builder.finishReason || builder.hasWholeCalls()) return builder.reply();
      break;
    }
    const chunk = parseJsonExactly(data);
    if (!isJsonObject(chunk)) throw new Failure('bad_reply', `not JSON: ${data.slice(0, 200)}`);
    yield* builder.add(chunk);
  }
  if (!builder.finishReason) throw new Failure('cut_off', 'the stream ended early');
  return builder.reply();
}

/** The data of each event or, from an endpoint that does not stream, the whole body. */
async function* payloads(body: AsyncIterable<Uint8Array>): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  const ready: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => data.trim() && ready.push(data) });
  let whole: string | undefined = '';
  for await (const bytes of body) {
    const text = decoder.decode(bytes, { stream: true });
    parser.feed(text);
    whole = whole === undefined || ready.length > 0 ? undefined : whole + text;
    yield* ready.splice(0);
  }
  // A last event may lack its blank line. If it lacks more than that, the stream was cut.
  parser.feed('\n\n');
  yield* ready.filter((data) => data.trim() === '[DONE]' || parseJson(data));
  if (whole?.trim() && !/^(:|data:|event:)/m.test(whole)) yield whole;
}

function chatRequest({ endpoint, prompt, refusedFields }: Attempt): JsonObject {
  const { system, turns, tools, maxTokens, temperature, stopSequences } = prompt;
  const toolChoice = toolChoiceOf(prompt, refusedFields);
  const history = turns.flatMap((turn) => turnMessages(turn, placeholdersFor(endpoint)));
  const messages = [...(system ? [{ role: 'system', content: system }] : []), ...history];
  // Other makers' models cache by themselves; Claude only up to a mark.
  const viaOpenRouter = endpoint.provider === 'openrouter' || endpoint.baseUrl.hostname === 'openrouter.ai';
  const marksCache = viaOpenRouter && endpoint.name.includes('claude');
  return {
    model: endpoint.name,
    messages: marksCache ? messages.map((m, at) => (at === 0 || at === messages.length - 1 ? cached(m) : m)) : messages,
    stream: true,
    stream_options: refusedFields.has('stream_options') ? undefined : { include_usage: true },
    [refusedFields.has('max_tokens') ? 'max_completion_tokens' : 'max_tokens']: maxTokens,
    temperature: refusedFields.has('temperature') ? undefined : temperature,
    stop: stopSequences?.length ? [...stopSequences] : undefined,
    ...(tools.length > 0 && {
      tools: tools.map(({ name, description, inputSchema }) => ({
        type: 'function',
        function: { name, description, parameters: inputSchema },
      })),
      tool_choice: toolChoice === 'auto' ? undefined : toolChoice,
    }),
  };
}

/** For a reply that lacks the reasoning that the API demands, as one by another model does. */
type Placeholders = { readonly message?: JsonObject; readonly firstCall?: JsonObject };

function placeholdersFor({ provider, name, baseUrl }: Endpoint): Placeholders {
  if (provider === 'gemini' || providerAt(baseUrl)?.id === 'gemini') {
    return { firstCall: { extra_content: { google: { thought_signature: 'skip_thought_signature_validator' } } } };
  }
  return /^deepseek-(v[4-9]|flash|pro)/.test(name) ? { message: { reasoning_content: '' } } : {};
}

function turnMessages(turn: Turn, placeholders: Placeholders): JsonObject[] {
  if (turn.role === 'user') return [userMessage(turn)];
  const media = turn.results.flatMap((result) => result.media);
  return [
    assistantMessage(turn, placeholders),
    ...turn.results.map(({ callId, text }) => ({ role: 'tool', tool_call_id: callId, content: text })),
    ...(media.length > 0 ? [userMessage({ text: ATTACHMENTS_NOTE, media })] : []),
  ];
}

function userMessage({ text, media }: Rendered): JsonObject {
  const images = media.map(({ mimeType, data }) => ({
    type: 'image_url',
    image_url: { url: `data:${mimeType};base64,${data}` },
  }));
  return { role: 'user', content: images.length > 0 ? [{ type: 'text', text }, ...images] : text };
}

function assistantMessage({ parts, opaque = {} }: ReplyTurn, placeholders: Placeholders): JsonObject {
  const { origin: _origin, ...reasoningFields } = opaque;
  const text = parts.map((part) => (part.type === 'text' ? part.text : '')).join('');
  const calls = parts
    .filter((part) => part.type === 'call')
    .map((call, at) => ({
      ...(at === 0 && placeholders.firstCall),
      ...call.opaque,
      id: call.id,
      type: 'function',
      function: { name: call.name, arguments: call.arguments },
    }));
  return {
    ...placeholders.message,
    ...reasoningFields,
    role: 'assistant',
    content: text || null,
    tool_calls: calls.length > 0 ? calls : undefined,
  };
}

function cached(message: JsonObject): JsonObject {
  const { content } = message;
  if (!content) return message;
  const [first, ...rest]: Json[] = Array.isArray(content) ? content : [{ type: 'text', text: content }];
  return {
    ...message,
    content: [{ ...(isJsonObject(first) && first), cache_control: { type: 'ephemeral' } }, ...rest],
  };
}

const MAX_CALLS = 512;

const textOf = (value: Json | undefined): string => (typeof value === 'string' ? value : '');
const countOf = (value: Json | undefined): number => (typeof value === 'number' && value > 0 ? value : 0);

/** A reply as it grows, chunk by chunk. It bears with the many ways in which endpoints depart from OpenAI's format. */
class ReplyBuilder {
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
