import { isJsonObject, parseJson } from '../../../lib/json.js';

const VERSION = 1;

/** Discord takes no acknowledgements. It replays what followed `sequence`, which is the last event that was stored. */
export interface Session {
  /** The gateway that gave this session out. The token goes to `resumeURL` only while that is still the one. */
  readonly gateway: string;
  readonly sessionId: string;
  readonly resumeURL: string;
  readonly sequence: number;
  readonly botId: string;
  readonly botName: string;
}

export function writeSession(session: Session): string {
  return JSON.stringify({ version: VERSION, ...session });
}

export function readSession(cursor: string | undefined): Session | undefined {
  const saved = parseJson(cursor ?? '');
  if (!isJsonObject(saved) || saved.version !== VERSION) return undefined;
  const { gateway, sessionId, resumeURL, sequence, botId, botName } = saved;
  if (typeof gateway !== 'string' || typeof sessionId !== 'string' || typeof resumeURL !== 'string') return undefined;
  if (typeof sequence !== 'number' || typeof botId !== 'string' || typeof botName !== 'string') return undefined;
  return { gateway, sessionId, resumeURL, sequence, botId, botName };
}
