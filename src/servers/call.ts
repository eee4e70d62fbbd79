import type { Host } from '../host.js';
import { PosternError } from '../lib/errors.js';
import { canonicalJson, type JsonObject, parseJsonExactly, stringifyJson } from '../lib/json.js';
import { nearest } from '../lib/text.js';
import type { Inspection } from '../mcp/types.js';
import { contentText, type ToolResult } from '../types/content.js';
import type { CallContext } from '../types/tools.js';

type ServerCall = { server: string; tool: string; args: JsonObject };

/** A call that is a conversation of its own, which ends with it. */
export function callServerTool(host: Host, call: ServerCall, context: CallContext): Promise<ToolResult> {
  return callInConversation(host, call, context).finally(() => host.servers.endConversation(context.conversationId));
}

/**
 * A call that the owner wrote out, which counts as their yes. It rejects where there is no such tool to be reached;
 * from there on every failure is an error result.
 */
export async function callInConversation(
  host: Host,
  { server, tool, args }: ServerCall,
  context: CallContext,
): Promise<ToolResult> {
  if (host.config.settings.servers.some(({ name, enabled }) => name === server && !enabled)) {
    const next = `To use it, run: postern mcp enable ${server}`;
    throw new PosternError('server_disabled', `${server} is disabled. ${next}`);
  }
  const inspection = await host.servers.examine(server, context.signal);
  const name = host.servers.toolName(server, tool);
  if (!name) throw unknownTool(inspection, tool);
  return (await host.toolbox.call({ name, args, typedByOwner: true }, context)).result;
}

/** Structured content is shown unless the text already holds it, as JSON or as the value of its only field. */
export function resultText({ content, structuredContent }: ToolResult): string {
  const text = contentText(content);
  if (!structuredContent) return text;
  const values = Object.values(structuredContent);
  const forms = [structuredContent, ...(values.length === 1 ? values : [])].map(canonicalJson);
  const repeated = [text, parseJsonExactly(text) ?? text, content].some((shown) =>
    forms.includes(canonicalJson(shown)),
  );
  return repeated ? text : [text, stringifyJson(structuredContent, null, 2)].filter(Boolean).join('\n');
}

function unknownTool({ settings, tools, malformed }: Inspection, tool: string): PosternError {
  const broken = malformed.find((candidate) => candidate.tool === tool);
  if (broken) return new PosternError('tool_not_offered', `${settings.name}: ${tool} is malformed: ${broken.problem}.`);
  const names = tools.map((known) => known.tool);
  const meant = nearest(tool, names);
  const next = meant ? `Did you mean ${meant}?` : `See: postern mcp tools ${settings.name}`;
  return new PosternError('unknown_tool', `${settings.name} has no tool named ${tool}. ${next}`);
}
