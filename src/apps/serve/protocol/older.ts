import { asObject, isJsonObject, type Json, type JsonObject, stringifyJson } from '../../../lib/json.js';
import { readContent } from '../../../mcp/tools/result.js';
import { contentText, type ToolResult } from '../../../types/content.js';

/** The revision that brought each kind of block. Revisions are dates, so they compare as text. */
const BLOCK_SINCE: Readonly<Record<string, string>> = { audio: '2025-03-26', resource_link: '2025-06-18' };
const STRUCTURED_SINCE = '2025-06-18';
const TITLED_CHOICES_SINCE = '2025-11-25';

/** A client refuses a whole result for one block that its revision lacks, so such a block becomes text. */
function blockFor(revision: string, block: JsonObject): JsonObject {
  if (revision < (BLOCK_SINCE[String(block.type)] ?? ''))
    return { type: 'text', text: contentText(readContent(block)) };
  return block.type === 'resource_link' ? { name: block.uri, ...block } : block;
}

export function resultFor(revision: string, { content, structuredContent, isError }: ToolResult): JsonObject {
  const blocks = content.map((block) => blockFor(revision, block));
  if (revision >= STRUCTURED_SINCE) return { content: blocks, structuredContent, isError };
  if (structuredContent && blocks.length === 0) blocks.push({ type: 'text', text: stringifyJson(structuredContent) });
  return { content: blocks, isError };
}

export function promptFor(revision: string, { description, messages }: JsonObject): JsonObject {
  const fitted = [messages ?? []].flat().filter(isJsonObject);
  return {
    description,
    messages: fitted.map(({ role, content }) => ({ role, content: blockFor(revision, asObject(content)) })),
  };
}

/** A form's titled choices in the older spelling. */
export function questionFor(revision: string, params: JsonObject): JsonObject {
  const schema = params.requestedSchema;
  if (revision >= TITLED_CHOICES_SINCE || !isJsonObject(schema)) return params;
  const fields = Object.entries(asObject(schema.properties)).map(([name, field]) => [name, withEnum(field)]);
  return { ...params, requestedSchema: { ...schema, properties: Object.fromEntries(fields) } };
}

function withEnum(field: Json | undefined): Json | undefined {
  const { oneOf, ...rest } = asObject(field);
  if (!Array.isArray(oneOf)) return field;
  const choices = oneOf.map(asObject);
  return {
    ...rest,
    enum: choices.map((choice) => choice.const ?? ''),
    enumNames: choices.map((choice) => choice.title ?? choice.const ?? ''),
  };
}
