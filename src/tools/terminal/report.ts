import type { JsonObject } from '../../lib/json.js';
import type { ToolResult } from '../../types/content.js';
import type { CallContext } from '../../types/tools.js';
import type { Kit } from '../kit.js';
import { excerpt, jsonResult, resultRoom } from '../results.js';
import { readable } from './transcript.js';

const MAX_TIMEOUT_MS = 3_600_000;

/** The `timeout` argument, else `terminal.timeout`. */
export function timeoutOf({ timeout }: JsonObject, kit: Kit): number {
  const configured = kit.settings().terminal.timeoutMs;
  if (typeof timeout !== 'number' || timeout <= 0) return configured;
  return Math.min(timeout * 1000, Math.max(configured, MAX_TIMEOUT_MS));
}

/** Redacts before it cuts, since half a secret would not be recognised. */
export function shownOutput(output: string, kit: Kit): string {
  return excerpt(kit.redactor.redact(readable(output)).trimEnd(), resultRoom(kit));
}

/** A result, with news of the background commands that were started with `notify` and have ended. */
export function withNews(fields: JsonObject, context: CallContext, kit: Kit): ToolResult {
  const ended = kit.sessions
    .of(context.conversationId)
    .filter(({ job, notify }) => notify && job.exitCode() !== undefined);
  for (const session of ended) session.notify = false;
  const finished = ended.map(({ id, job }) => ({ session_id: id, exit_code: job.exitCode() }));
  return jsonResult(finished.length > 0 ? { ...fields, finished } : fields);
}
