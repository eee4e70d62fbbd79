import { isJsonObject, type Json, type JsonObject, stringifyJson } from '../../lib/json.js';
import type { Content, Resource, ToolResult } from '../../types/content.js';
import type { Definition } from './definition.js';

/** Reads whatever a server sent back. The call has run, so nothing in its result is grounds for throwing it away. */
export function readResult(raw: JsonObject): ToolResult {
  const content = readContent(raw.content);
  // `toolResult` is from before the first published revision, and some servers still send it.
  const data = raw.structuredContent ?? raw.toolResult ?? undefined;
  const isError = raw.isError === true || raw.isError === 'true' ? { isError: true } : {};
  if (isJsonObject(data)) return { content, structuredContent: data, ...isError };
  if (data !== undefined) {
    const text = asText(data);
    if (!content.some((block) => block.type === 'text' && block.text === text)) content.push({ type: 'text', text });
  }
  return { content, ...isError };
}

/** One block or a list of them. A block of an unknown or broken kind becomes its JSON. */
export function readContent(raw: Json | undefined): Content[] {
  return [raw ?? []]
    .flat()
    .filter((block) => block !== null)
    .map((block) => (isJsonObject(block) && readBlock(block)) || { type: 'text', text: asText(block) });
}

export function readResource(raw: Json | undefined): Resource | undefined {
  if (!isJsonObject(raw) || (typeof raw.text !== 'string' && typeof raw.blob !== 'string')) return undefined;
  return { uri: '', ...strings(raw, ['uri', 'mimeType', 'text', 'blob']) };
}

/** How a result falls short of the tool's `outputSchema`, if it does. */
export function outputShortfall({ outputSchema }: Definition, raw: JsonObject): string | undefined {
  if (!outputSchema || raw.isError) return undefined;
  const data = raw.structuredContent;
  if (data === undefined || data === null) return 'returned no structured content';
  if (!isJsonObject(data) || !Array.isArray(outputSchema.required)) return undefined;
  const missing = outputSchema.required.filter((key) => typeof key === 'string' && !Object.hasOwn(data, key));
  return missing.length > 0 ? `returned structured content without ${missing.join(', ')}` : undefined;
}

function readBlock(block: JsonObject): Content | undefined {
  const { type = 'text', text, data, uri } = block;
  switch (type) {
    case 'text':
      return text === undefined ? undefined : { type, text: asText(text ?? '') };
    case 'image':
    case 'audio':
      return typeof data === 'string' ? { type, ...readMedia(data, block) } : undefined;
    case 'resource': {
      const resource = readResource(block.resource);
      return resource && { type, resource };
    }
    case 'resource_link':
      return typeof uri === 'string'
        ? { type, uri, ...strings(block, ['name', 'description', 'mimeType']) }
        : undefined;
    default:
      return undefined;
  }
}

/** Some servers send a whole `data:` URL where the protocol wants bare base64. */
function readMedia(data: string, block: JsonObject): { data: string; mimeType: string } {
  const [prefix = '', labelled] = /^data:([\w.+/-]{1,100});base64,/.exec(data) ?? [];
  const { mimeType, mime_type } = strings(block, ['mimeType', 'mime_type']);
  return { data: data.slice(prefix.length), mimeType: mimeType ?? mime_type ?? labelled ?? 'application/octet-stream' };
}

function strings<Key extends string>(object: JsonObject, keys: readonly Key[]): Partial<Record<Key, string>> {
  const found: Partial<Record<Key, string>> = {};
  for (const key of keys) {
    const value = object[key];
    if (typeof value === 'string') found[key] = value;
  }
  return found;
}

export function asText(value: Json): string {
  return typeof value === 'string' ? value : stringifyJson(value);
}
