import { isJsonObject, type Json, type JsonObject } from '../../../lib/json.js';
import type { Endpoint } from '../../endpoint.js';
import type { Rendered } from '../../prompt/content.js';
import type { ReplyTurn, Turn } from '../../prompt/history.js';
import { providerAt } from '../../providers.js';
import { toolChoiceOf } from '../concessions.js';
import { ATTACHMENTS_NOTE, type Attempt } from '../wire.js';

export function chatRequest({ endpoint, prompt, refusedFields }: Attempt): JsonObject {
  const { system, turns, tools, maxTokens, temperature, stopSequences } = prompt;
  const toolChoice = toolChoiceOf(prompt, refusedFields);
  const history = turns.flatMap((turn) => turnMessages(turn, placeholdersFor(endpoint)));
  const messages = [...(system ? [{ role: 'system', content: system }] : []), ...history];
  // Other makers' models cache by themselves; Claude only up to a marked place.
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
