// What the bridge's tools have in common: their context, Hermes' parameters, and results that are JSON.
import type { JsonObject } from '../../../lib/json.js';
import type { Content, ToolResult } from '../../../types/content.js';
import type { Action, Plan } from '../../../types/tools.js';
import type { BridgeClient } from './client.js';

export interface BridgeContext {
  readonly client: BridgeClient;
  readonly signal: AbortSignal;
}

export const TOOLSETS = { chats: 'bridge', approvals: 'bridge_approvals' } as const;

export const READS_STORE = {
  toolset: TOOLSETS.chats,
  hints: { readOnlyHint: true, destructiveHint: false, idempotentHint: true, openWorldHint: false },
  order: 'free',
} as const;

export const SESSION_KEY = { type: 'string', description: 'From conversations_list' } as const;

export const PLATFORM = { type: 'string', description: 'Only this platform: telegram, discord or slack' } as const;

/** It states no bounds, since a client would then refuse what Hermes takes. `clampLimit` applies them. */
export const LIMIT = { type: 'integer', description: 'The most to return, from 1 to 200' } as const;

export function clampLimit(limit: number): number {
  return Math.max(1, Math.min(limit, 200));
}

/** The value's text is added once the toolbox has redacted it, since a mask put into JSON text could break it. */
export function jsonResult(value: JsonObject, blocks: Content[] = []): ToolResult {
  return { content: blocks, structuredContent: value, isError: 'error' in value };
}

/** The plan of a tool that only reads the store. */
export function reading(read: () => Promise<JsonObject>): Plan {
  return { actions: [], run: async () => jsonResult(await read()) };
}

/** What a call would do. With a `refusal` the gate denies it, and the record names `rule`. */
export function effect(summary: string, rule: string, refusal: string | undefined): Action {
  const findings = refusal ? [{ rule, reason: refusal, level: 'deny' as const }] : [];
  return { kind: 'effect', summary, subject: summary, findings };
}
