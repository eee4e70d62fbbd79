import type { Host } from '../host.js';
import { canonicalJson, parseJsonExactly, stringifyJson } from '../lib/json.js';
import { callInConversation, type ServerCall } from '../session/servers.js';
import { contentText, type ToolResult } from '../types/content.js';
import type { CallContext } from '../types/tools.js';

/** A call that is a conversation of its own, which ends with it. */
export function callServerTool(host: Host, call: ServerCall, context: CallContext): Promise<ToolResult> {
  return callInConversation(host, call, context).finally(() => host.servers.endConversation(context.conversationId));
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
