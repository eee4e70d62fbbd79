import { PosternError } from '../../lib/errors.js';
import { isJsonObject, type Json, type JsonObject, parseJsonExactly, stringifyJson } from '../../lib/json.js';
import { isNumeric } from '../../lib/numbers.js';
import { contentText } from '../../types/content.js';
import {
  type Message,
  type ModelRequest,
  type Reply,
  type ReplyPart,
  replyCalls,
  replyText,
  type ToolSpec,
} from '../../types/model.js';
import { readTools } from '../tools/definition.js';
import { readContent, readResult } from '../tools/result.js';

const STOP_REASONS = { end: 'endTurn', length: 'maxTokens', filtered: 'contentFilter' };

/** `includeContext` is ignored: a server never sees the user's conversation. */
export function toModelRequest(params: JsonObject, maxTokensCap: number): ModelRequest {
  const { systemPrompt, maxTokens, temperature, stopSequences, toolChoice } = params;
  const toolNames = new Map<string, string>();
  const messages = objects(params.messages).flatMap((message) => toMessages(message, toolNames));
  if (messages.length === 0) throw new PosternError('sampling_invalid', 'The sampling request has no messages.');
  const tools = readTools(objects(params.tools)).tools.map(
    ({ definition: { name, description = '', inputSchema = {} } }): ToolSpec => ({ name, description, inputSchema }),
  );
  const mode = isJsonObject(toolChoice) && tools.length > 0 ? toolChoice.mode : undefined;
  return {
    system: typeof systemPrompt === 'string' ? systemPrompt : '',
    messages,
    tools,
    maxTokens:
      isNumeric(maxTokens) && Number(maxTokens) >= 1
        ? Math.min(Math.floor(Number(maxTokens)), maxTokensCap)
        : maxTokensCap,
    ...((mode === 'auto' || mode === 'none' || mode === 'required') && { toolChoice: mode }),
    ...(isNumeric(temperature) && { temperature: Number(temperature) }),
    ...(Array.isArray(stopSequences) && { stopSequences: stopSequences.filter((stop) => typeof stop === 'string') }),
  };
}

/** A hint may end up in a provider's URL, so only what looks like a model's name counts. */
export function hintedModels({ modelPreferences }: JsonObject): string[] {
  return objects(isJsonObject(modelPreferences) ? modelPreferences.hints : [])
    .map(({ name }) => name)
    .filter((name) => typeof name === 'string')
    .filter((name) => /^\w[\w.:-]{0,99}(?:\/\w[\w.:-]{0,99})?$/.test(name));
}

export function toSamplingResult({ message, stop }: Reply, model: string): JsonObject {
  const text = { type: 'text', text: replyText(message) };
  const uses = replyCalls(message).map(({ id, name, arguments: json }) => {
    const input = parseJsonExactly(json || '{}');
    if (!isJsonObject(input))
      throw new PosternError('sampling_invalid', `The model's arguments for ${name} are not JSON.`);
    return { type: 'tool_use', id, name, input };
  });
  // Revisions before tool use take a single block, never a list.
  if (uses.length === 0) return { role: 'assistant', model, content: text, stopReason: STOP_REASONS[stop] };
  return { role: 'assistant', model, content: text.text ? [text, ...uses] : uses, stopReason: 'toolUse' };
}

function toMessages({ role, content }: JsonObject, toolNames: Map<string, string>): Message[] {
  const blocks = typeof content === 'string' ? [{ type: 'text', text: content }] : objects(content);
  if (role === 'assistant') return [{ role, parts: blocks.map((block) => toReplyPart(block, toolNames)) }];
  const results = blocks
    .filter(({ type }) => type === 'tool_result')
    .map((block): Message => {
      const callId = String(block.toolUseId);
      return { role: 'tool', callId, name: toolNames.get(callId) ?? 'unknown', result: readResult(block) };
    });
  const rest = readContent(blocks.filter(({ type }) => type !== 'tool_result'));
  return rest.length > 0 ? [...results, { role: 'user', content: rest }] : results;
}

function toReplyPart(block: JsonObject, toolNames: Map<string, string>): ReplyPart {
  if (block.type !== 'tool_use') return { type: 'text', text: contentText(readContent(block)) };
  const [id, name] = [String(block.id), String(block.name)];
  toolNames.set(id, name);
  return { type: 'call', id, name, arguments: stringifyJson(block.input ?? {}) };
}

function objects(value: Json | undefined): JsonObject[] {
  return [value].flat().filter(isJsonObject);
}
