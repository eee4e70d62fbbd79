import { isJsonObject, type Json, type JsonObject } from '../../../lib/json.js';
import { isExactNumber } from '../../../lib/numbers.js';

/** An argument that a stateless HTTP server wants mirrored in a header, by `x-mcp-header` in the tool's schema. */
export type Mirrored = { readonly path: readonly string[]; readonly header: string };

const KEY = 'x-mcp-header';
const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
const MAX_DEPTH = 64;
/** Keywords whose values are data, not schemas. */
const DATA_KEYWORDS = ['default', 'const', 'enum', 'examples'];

/** The mirrored arguments of a tool, or why the protocol forbids calling it. */
export function findMirrored(inputSchema: Json | undefined): { mirrored: Mirrored[] } | { problem: string } {
  const mirrored: Mirrored[] = [];
  for (const { schema, path } of marked(inputSchema, [], 0)) {
    const header = schema[KEY];
    if (path === undefined || path.length === 0) return { problem: `${KEY} is not on a plain property` };
    const at = `${KEY} of "${path.join('.')}"`;
    if (typeof header !== 'string' || !TOKEN.test(header)) return { problem: `${at} is not a header name` };
    if (!['string', 'integer', 'boolean'].some((type) => type === schema.type)) {
      return { problem: `${at} is not on a string, an integer or a boolean` };
    }
    if (mirrored.some((other) => other.header.toLowerCase() === header.toLowerCase()))
      return { problem: `${at} is used twice` };
    mirrored.push({ path, header });
  }
  return { mirrored };
}

/** `path` is absent once the way down has left `properties`. */
function* marked(
  node: Json | undefined,
  path: string[] | undefined,
  depth: number,
): Generator<{ schema: JsonObject; path?: string[] }> {
  if (typeof node !== 'object' || node === null || depth > MAX_DEPTH) return;
  if (isJsonObject(node) && KEY in node) yield { schema: node, path };
  for (const [keyword, value] of Object.entries(node)) {
    if (keyword === 'properties' && isJsonObject(value)) {
      for (const [name, schema] of Object.entries(value)) yield* marked(schema, path && [...path, name], depth + 1);
    } else if (!DATA_KEYWORDS.includes(keyword)) yield* marked(value, undefined, depth + 1);
  }
}

export function paramHeaders(mirrored: readonly Mirrored[], args: Json | undefined): Record<string, string> {
  const headers: Record<string, string> = {};
  for (const { path, header } of mirrored) {
    const value = path.reduce(
      (node, key) => (isJsonObject(node) && Object.hasOwn(node, key) ? node[key] : undefined),
      args,
    );
    if (value === undefined || (typeof value === 'object' && !isExactNumber(value))) continue;
    const text = String(value);
    const isPlain = /^[\t\x20-\x7e]+$/.test(text) && text === text.trim() && !/^=\?base64\?.*\?=$/.test(text);
    headers[`Mcp-Param-${header}`] = isPlain ? text : `=?base64?${Buffer.from(text).toString('base64')}?=`;
  }
  return headers;
}
