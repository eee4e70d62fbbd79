import { isJsonObject, type Json, type JsonObject, mapStrings, parseStored, stringifyJson } from '../../../lib/json.js';
import type { Redactor } from '../../../lib/runtime.js';
import type { Exposure } from '../../../mcp/types.js';
import { stripHidden } from '../../../policy/text/hidden.js';
import { scanInstructions } from '../../../policy/text/scan.js';
import type { ToolDefinition } from '../service.js';

const HINTS = ['readOnlyHint', 'destructiveHint', 'idempotentHint', 'openWorldHint'];
const MAX_PROSE_CHARS = 20_000;

/** For prose that the scan of descriptions has not seen. What reads like an injection is left out. */
function vetted(text: Json | undefined, redactor: Redactor): string | undefined {
  if (typeof text !== 'string') return undefined;
  const cut = text.slice(0, MAX_PROSE_CHARS);
  return scanInstructions(cut).withheld ? undefined : redactor.redact(stripHidden(cut));
}

export function withVettedProse(object: JsonObject, redactor: Redactor): JsonObject {
  const vet = (text: string, field: string): string =>
    field === 'description' || field === 'title' ? (vetted(text, redactor) ?? '') : text;
  return mapStrings(object, vet) as JsonObject;
}

export function toolDefinition(
  name: string,
  { definition, spec }: Exposure['tools'][number],
  redactor: Redactor,
): ToolDefinition {
  const { title, outputSchema, annotations } = definition;
  const hints = HINTS.filter((hint) => typeof annotations?.[hint] === 'boolean').map((hint) => [
    hint,
    annotations?.[hint],
  ]);
  return {
    name,
    title: vetted(title, redactor),
    description: spec.description,
    inputSchema: objectSchema(withoutMirroring(spec.inputSchema)),
    outputSchema: outputSchema?.type === 'object' ? objectSchema(withVettedProse(outputSchema, redactor)) : undefined,
    annotations: annotations && { title: vetted(annotations.title, redactor), ...Object.fromEntries(hints) },
  };
}

/** Mirroring arguments in headers is between the hub and the server. A client that did it would expect us to check them. */
function withoutMirroring(schema: JsonObject): JsonObject {
  const drop = (key: string, value: unknown): unknown =>
    key === 'x-mcp-header' && typeof value === 'string' ? undefined : value;
  return parseStored(stringifyJson(schema, drop));
}

/** A client's SDK refuses a whole list for one schema whose top is not in this shape. */
function objectSchema({ properties, required, ...rest }: JsonObject): JsonObject {
  const asSchema = (property: Json | undefined): JsonObject => {
    if (isJsonObject(property)) return property;
    return property === false ? { not: {} } : {};
  };
  return {
    ...rest,
    type: 'object',
    ...(isJsonObject(properties) && {
      properties: Object.fromEntries(Object.entries(properties).map(([key, property]) => [key, asSchema(property)])),
    }),
    ...(Array.isArray(required) && { required: required.filter((key) => typeof key === 'string') }),
  };
}
