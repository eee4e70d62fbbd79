import { isJsonObject, type Json, type JsonObject, mapStrings, stringifyJson } from '../../../../lib/json.js';
import { oneLine, visible } from '../../../../lib/text.js';
import type { Definition } from '../../../../mcp/tools/definition.js';
import type { ToolDetail } from '../../../../mcp/types.js';
import type { Invocation } from '../../command.js';
import { withLogin } from './with-login.js';

export async function tools(invocation: Invocation, server: string, flags: { json?: boolean }): Promise<void> {
  const host = await invocation.openHost();
  const { tools } = await withLogin(invocation, host, server, () => host.servers.examine(server, invocation.signal));
  if (flags.json) {
    const rows = tools.map(({ name, tool, offered, reason, shown }) => ({
      ...shown,
      name,
      tool,
      offered,
      reason,
    }));
    invocation.printJson(mapStrings(rows, (text) => host.redactor.redact(text)));
  } else if (tools.length === 0) invocation.tell(`${server} has no tools.`);
  else invocation.print(host.redactor.redact(tools.map(describe).join('\n\n')));
}

/** A model can run this command too, so text that awaits review stays out of it. */
function describe({ tool, reason, offered, shown: definition }: ToolDetail): string {
  const note = reason ? [`[${offered ? '' : 'not offered: '}${reason}]`] : [];
  if (!definition) return [visible(oneLine(tool, 128)), ...note].join('\n  ');
  const description = definition.description?.trim().split(/\r?\n/) ?? [];
  return visible([signature(definition), ...note, ...description, ...parameterNotes(definition)].join('\n  '));
}

const MAX_DEPTH = 3;

/** As in `search(query: string, limit?: integer = 10)`. */
export function signature({ name, inputSchema = {} }: Definition): string {
  return `${name}(${fields(inputSchema, 0)})`;
}

function parameterNotes({ inputSchema = {} }: Definition): string[] {
  return propertiesOf(inputSchema).flatMap(([name, schema]) =>
    isJsonObject(schema) && typeof schema.description === 'string'
      ? `- ${name}: ${oneLine(schema.description, 400)}`
      : [],
  );
}

function fields(schema: JsonObject, depth: number): string {
  const required = new Set([schema.required].flat());
  return propertiesOf(schema)
    .map(([name, property]) => {
      const fallback =
        isJsonObject(property) && property.default !== undefined ? ` = ${literal(property.default)}` : '';
      return `${name}${required.has(name) ? '' : '?'}: ${typeOf(property, depth + 1)}${fallback}`;
    })
    .join(', ');
}

function typeOf(schema: Json | undefined, depth: number): string {
  if (!isJsonObject(schema)) return 'any';
  if (schema.const !== undefined) return literal(schema.const);
  if (Array.isArray(schema.enum)) return oneLine(schema.enum.map(literal).join(' | '), 200);
  if (typeof schema.$ref === 'string') return schema.$ref.split('/').at(-1) ?? 'any';
  const options = schema.anyOf ?? schema.oneOf;
  const types = Array.isArray(options)
    ? options.map((option) => typeOf(option, depth))
    : [...new Set([schema.type ?? 'any'].flat())].map((type) => spell(type, schema, depth));
  return [...new Set(types)].join(' | ');
}

function spell(type: Json, schema: JsonObject, depth: number): string {
  if (depth > MAX_DEPTH) return typeof type === 'string' ? type : 'any';
  if (type === 'object' && propertiesOf(schema).length > 0) return `{${fields(schema, depth)}}`;
  if (type !== 'array') return typeof type === 'string' ? type : 'any';
  const item = typeOf(schema.items, depth + 1);
  return item.includes(' | ') && !item.startsWith('{') ? `(${item})[]` : `${item}[]`;
}

function propertiesOf({ properties }: JsonObject): [string, Json | undefined][] {
  return isJsonObject(properties) ? Object.entries(properties) : [];
}

function literal(value: Json): string {
  return oneLine(stringifyJson(value), 60);
}
