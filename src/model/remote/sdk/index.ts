import { APICallError, type LanguageModelV3CallOptions, type LanguageModelV3Message } from '@ai-sdk/provider';
import { createParser } from 'eventsource-parser';
import { errorMessage, PosternError } from '../../../lib/errors.js';
import { type Json, type JsonObject, parseJsonExactly, parseStored, stringifyJson } from '../../../lib/json.js';
import { NumberWrapper } from '../../../lib/numbers.js';
import { toolChoiceOf } from '../concessions.js';
import { Failure, providerFailure } from '../failure.js';
import type { Attempt, Wire } from '../wire.js';
import { FLAVOURS, type Flavour, type SdkWireName } from './flavours.js';
import { sdkMessages } from './messages.js';
import { readReply } from './reply.js';

/** A wire on one of the AI SDK's provider packages, which spell the request and parse the stream. The HTTP is ours. */
export async function sdkWire(wire: SdkWireName): Promise<Wire> {
  const flavour = await FLAVOURS[wire]();
  return async function* (attempt) {
    const { name, baseUrl } = attempt.endpoint;
    // Without a key of ours, a package would look for one in the environment.
    const access = { baseURL: baseUrl.href.replace(/\?.*/, ''), apiKey: attempt.key ?? 'none' };
    const numbers = new NumberWrapper();
    try {
      const model = flavour.open(name, { ...access, fetch: fetchThrough(attempt, flavour, numbers) });
      const { stream } = await model.doStream(numbers.wrap(callOptions(attempt, flavour)));
      return yield* readReply(stream, numbers);
    } catch (error) {
      throw ownError(error);
    }
  };
}

function callOptions({ prompt, refusedFields }: Attempt, flavour: Flavour): LanguageModelV3CallOptions {
  const { system, turns, tools, maxTokens, temperature, stopSequences } = prompt;
  const toolChoice = toolChoiceOf(prompt, refusedFields);
  const messages: LanguageModelV3Message[] = turns.flatMap((turn) => sdkMessages(turn, flavour.resultsHoldMedia));
  if (system.trim()) messages.unshift({ role: 'system', content: system });
  // The system prompt, the end of the last request, and the end of this one.
  const marked = [0, messages.findLastIndex(({ role }) => role === 'assistant') - 1, messages.length - 1];
  return {
    prompt: messages.map((message, at) =>
      marked.includes(at) ? { ...message, providerOptions: flavour.cacheMark } : message,
    ),
    tools: tools.map((tool) => ({ type: 'function', ...tool, ...flavour.toolFields })),
    toolChoice: toolChoice && tools.length > 0 ? { type: toolChoice } : undefined,
    maxOutputTokens: maxTokens && Math.max(maxTokens, flavour.leastMaxTokens ?? 1),
    temperature: refusedFields.has('temperature') ? undefined : temperature,
    stopSequences: stopSequences && [...stopSequences],
    providerOptions: flavour.options?.(prompt),
  };
}

function fetchThrough({ post, prompt }: Attempt, flavour: Flavour, numbers: NumberWrapper): typeof fetch {
  return async (input, init) => {
    const body = parseStored<JsonObject>(numbers.unwrapText(String(init?.body)));
    const headers = Object.fromEntries(new Headers(init?.headers));
    const chunks = await post(new URL(String(input)), headers, {
      ...body,
      ...flavour.overrides?.(prompt),
    });
    // Given the iterable itself, Node 20 throws out of band if the reader cancels just as it ends.
    return new Response(ReadableStream.from(guarded(chunks, numbers)), {
      headers: { 'content-type': 'text/event-stream' },
    });
  };
}

/** The stream's events, read here first: a package would round the numbers of a call, and parse to any depth. */
async function* guarded(chunks: AsyncIterable<Uint8Array>, numbers: NumberWrapper): AsyncGenerator<Uint8Array> {
  const decoder = new TextDecoder();
  const ready: string[] = [];
  const parser = createParser({ onEvent: ({ data }) => data.trim() && data !== '[DONE]' && ready.push(data) });
  // Gemini's `args` and Anthropic's `input` are objects. Every other number is for the package to read.
  const wrapArguments = (key: string, value: Json): Json =>
    key === 'args' || key === 'input' ? numbers.wrap(value) : value;
  for await (const bytes of chunks) {
    parser.feed(decoder.decode(bytes, { stream: true }));
    for (const data of ready.splice(0)) {
      const event = parseJsonExactly(data);
      if (event === undefined) throw new Failure('bad_reply', `not JSON: ${data.slice(0, 200)}`);
      yield Buffer.from(`data: ${stringifyJson(event, wrapArguments)}\n\n`);
    }
  }
}

/** The packages wrap what our fetch throws, and pass on a provider's error event as a bare object. */
function ownError(error: unknown): Error {
  for (let cause = error; cause instanceof Error; cause = cause.cause) {
    if (cause instanceof Failure || cause instanceof PosternError) return cause;
  }
  if (APICallError.isInstance(error)) {
    const status = error.statusCode === 200 ? undefined : error.statusCode;
    return providerFailure(status, error.responseBody ?? error.message);
  }
  return error instanceof Error
    ? new Failure('bad_reply', errorMessage(error))
    : providerFailure(undefined, JSON.stringify(error));
}
