import type { LanguageModelV3StreamPart, SharedV3ProviderMetadata } from '@ai-sdk/provider';
import { isJsonObject, type JsonObject } from '../../../lib/json.js';
import type { NumberWrapper } from '../../../lib/numbers.js';
import type { CallPart, Reply, ReplyPart } from '../../../types/model.js';
import { Failure } from '../failure.js';
import { stopFor } from '../finish.js';
import type { Delta } from '../wire.js';

type Prose = Exclude<ReplyPart, CallPart>;
type Finish = Extract<LanguageModelV3StreamPart, { type: 'finish' }>;

/** Gathers a package's stream into a reply, each part with the metadata that has to go back with it. */
export async function* readReply(
  stream: AsyncIterable<LanguageModelV3StreamPart>,
  numbers: NumberWrapper,
): AsyncGenerator<Delta, Reply> {
  const parts: ReplyPart[] = [];
  const open = new Map<string, Prose>();
  for await (const event of stream) {
    switch (event.type) {
      case 'text-start':
      case 'text-delta':
      case 'text-end':
      case 'reasoning-start':
      case 'reasoning-delta':
      case 'reasoning-end': {
        const type = event.type.startsWith('text') ? 'text' : 'reasoning';
        const begun = event.type.endsWith('start') ? undefined : open.get(type + event.id);
        const part: Prose = begun ?? { type, text: '' };
        if (!begun) parts.push(part);
        open.set(type + event.id, part);
        if (event.providerMetadata) part.opaque = withMetadata(part.opaque, event.providerMetadata);
        if (!('delta' in event) || !event.delta) break;
        part.text += event.delta;
        yield { type, text: event.delta };
        break;
      }
      case 'tool-call': {
        const opaque = event.providerMetadata && withMetadata({}, event.providerMetadata);
        parts.push({
          type: 'call',
          id: event.toolCallId,
          name: event.toolName,
          arguments: numbers.unwrapText(event.input),
          opaque,
        });
        break;
      }
      case 'error':
        throw event.error;
      case 'finish':
        return finished(parts, event);
    }
  }
  throw new Failure('cut_off', 'the stream ended early');
}

function withMetadata(known: JsonObject | undefined, metadata: SharedV3ProviderMetadata): JsonObject {
  const merged = { ...known };
  for (const [provider, fields] of Object.entries(metadata)) {
    const filled = Object.entries(fields).filter(([, value]) => value !== null && value !== undefined);
    const earlier = merged[provider];
    merged[provider] = { ...(isJsonObject(earlier) && earlier), ...Object.fromEntries(filled) };
  }
  return merged;
}

function finished(parts: ReplyPart[], { finishReason: { unified, raw }, usage }: Finish): Reply {
  // The packages report a finish even for a stream that simply stopped.
  if (unified === 'other' && raw === undefined) throw new Failure('cut_off', 'the stream ended early');
  if (unified === 'error') throw new Failure('provider_error', `the reply ended with ${raw ?? 'an error'}`);
  const stop = unified === 'length' ? 'length' : unified === 'content-filter' ? 'filtered' : stopFor(raw ?? '');
  return {
    message: { role: 'assistant', parts: parts.filter(({ type }) => stop === 'end' || type !== 'call') },
    stop,
    usage: {
      inputTokens: usage.inputTokens.total ?? 0,
      outputTokens: usage.outputTokens.total ?? 0,
      cachedTokens: usage.inputTokens.cacheRead ?? 0,
    },
  };
}
