// What a turn tells whoever is watching.
import type { Json } from '../lib/json.js';
import type { ToolResult } from './content.js';
import type { Usage } from './model.js';

export type Outcome = 'ok' | 'error' | 'denied' | 'expired' | 'cancelled';

export type TurnStop = 'answered' | 'step_limit' | 'length' | 'filtered' | 'cancelled' | 'error';

/** Something that the user should be told. */
export type Notice = { level: 'info' | 'warning'; text: string };

/** What an interface sees of a turn. `chat --json` prints these, one a line. */
export type HostEvent =
  | { type: 'text'; text: string }
  | { type: 'reasoning'; text: string }
  /** The request is sent again, and the text of this reply so far is void. */
  | { type: 'retry'; waitMs: number; reason: string }
  | { type: 'tool_start'; callId: string; name: string; args: Json }
  | { type: 'tool_progress'; callId: string; progress: number; total?: number; message?: string }
  | { type: 'tool_output'; callId: string; text: string }
  | { type: 'file_edit'; callId: string; path: string; diff: string }
  | { type: 'tool_end'; callId: string; name: string; outcome: Outcome; durationMs: number; result: ToolResult }
  | { type: 'usage'; usage: Usage; contextUsed: number; contextTokens: number }
  | ({ type: 'notice' } & Notice)
  | ({ type: 'turn_end' } & TurnResult);

export type TurnResult = { conversationId: string; stop: TurnStop; text: string; usage: Usage; error?: string };

/** `2/5`, or `2` where the total is not known. */
export function progressCount({ progress, total }: { progress: number; total?: number }): string {
  return total === undefined ? `${progress}` : `${progress}/${total}`;
}
