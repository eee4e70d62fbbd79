import type { Readable } from 'node:stream';
import { PosternError } from '../../lib/errors.js';
import { asObject, isJsonObject, type Json, parseJsonExactly } from '../../lib/json.js';
import { contentText } from '../../types/content.js';
import type { CallContext, CallReport, Tool, Toolbox } from '../../types/tools.js';

/** The built-ins that a script may call, beside every MCP tool. */
const CALLABLE = ['terminal', 'read_file', 'write_file', 'patch', 'search_files', 'web_search', 'web_extract'];
const MAX_REQUEST_CHARS = 32 * 1024 * 1024;

/** Each function of a script, with its parameters in the order in which they can be given without names. */
export function functionsFor(tools: readonly Tool[]): Record<string, string[]> {
  const parameters = ({ inputSchema: { properties, required } }: Tool): string[] => {
    const names = Object.keys(asObject(properties));
    const isRequired = (name: string): boolean => Array.isArray(required) && required.includes(name);
    return names.sort((a, b) => Number(isRequired(b)) - Number(isRequired(a)));
  };
  return Object.fromEntries(
    tools.filter(({ name, mcp }) => mcp || CALLABLE.includes(name)).map((tool) => [tool.name, parameters(tool)]),
  );
}

/** Sends one request of a script through the door. The script wrote it, so it is checked like a model's. */
export async function answer(door: Toolbox, line: string, context: CallContext): Promise<Json> {
  const request = parseJsonExactly(line);
  if (!isJsonObject(request) || typeof request.name !== 'string' || !isJsonObject(request.args)) {
    return { error: 'That is not a tool call.' };
  }
  const { name, args } = request;
  if (!name.startsWith('mcp__') && !CALLABLE.includes(name)) return { error: `A script cannot call ${name}.` };
  return asValue(await door.call({ name, args, whole: true }, context));
}

function asValue({ outcome, result }: CallReport): Json {
  const text = contentText(result.content);
  const parsed = parseJsonExactly(text);
  if (outcome !== 'ok') return isJsonObject(parsed) && parsed.error ? parsed : { error: text };
  return result.structuredContent ?? (isJsonObject(parsed) || Array.isArray(parsed) ? parsed : text);
}

export async function* linesOf(stream: Readable): AsyncIterable<string> {
  let unfinished = '';
  for await (const chunk of stream.setEncoding('utf8') as AsyncIterable<string>) {
    const lines = chunk.split('\n');
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? '';
    if (unfinished.length > MAX_REQUEST_CHARS)
      throw new PosternError('too_large', 'The script made a call of over 32 MiB.');
    yield* lines;
  }
}
