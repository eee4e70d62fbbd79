// One connection to Discord's gateway, and the session with which the next one resumes.
import {
  GatewayCloseCodes,
  type GatewayDispatchPayload,
  GatewayIntentBits,
  GatewayOpcodes,
  type GatewayReceivePayload,
} from '@discordjs/core';
import { systemClock } from '../../../lib/clock.js';
import { errorMessage } from '../../../lib/errors.js';
import { isJsonObject, type JsonObject, parseJson } from '../../../lib/json.js';
import type { Connect } from '../../../lib/runtime.js';
import { holdWebSocket } from '../../../net/websocket.js';
import { PlatformError } from '../../../types/platform.js';
import { BAD_TOKEN } from './client.js';

const INTENTS =
  GatewayIntentBits.Guilds |
  GatewayIntentBits.GuildMessages |
  GatewayIntentBits.DirectMessages |
  GatewayIntentBits.MessageContent;
const HELLO_TIMEOUT_MS = 10_000;
const FIRST_EVENT_TIMEOUT_MS = 15_000;

const FATAL_CLOSES: Readonly<Record<number, string>> = {
  [GatewayCloseCodes.AuthenticationFailed]: BAD_TOKEN,
  [GatewayCloseCodes.DisallowedIntents]:
    'Discord closed the connection with 4014: the bot lacks the Message Content Intent. Switch it on under Bot, ' +
    'Privileged Gateway Intents at discord.com/developers, then start the gateway again.',
  [GatewayCloseCodes.ShardingRequired]:
    'This bot is in too many servers for one connection. Give postern a bot of its own.',
  [GatewayCloseCodes.InvalidShard]: 'Discord refused the shard (4010). Update postern.',
  [GatewayCloseCodes.InvalidAPIVersion]: 'Discord no longer serves this version of its API (4012). Update postern.',
  [GatewayCloseCodes.InvalidIntents]:
    'Discord no longer knows the intents that postern asks for (4013). Update postern.',
};
const SESSION_CLOSES: readonly number[] = [
  GatewayCloseCodes.NotAuthenticated,
  GatewayCloseCodes.InvalidSeq,
  GatewayCloseCodes.SessionTimedOut,
];

export interface SocketOptions {
  readonly token: string;
  readonly gatewayUrl: string;
  readonly resume: Session | undefined;
  readonly connect: Connect;
  dispatch(payload: GatewayDispatchPayload): void;
}

export type Ending = { readonly error: PlatformError; readonly resumable: boolean };

type Send = (message: JsonObject) => void;

/**
 * Keeps one connection to the gateway. The signal leaves its session to be resumed.
 * discord.js has a client for this, but one that can be given neither a proxy nor a private CA.
 */
export async function runSocket(options: SocketOptions, signal: AbortSignal): Promise<Ending> {
  const { resume } = options;
  const givenUp = new AbortController();
  let resumable = true;
  let sequence = resume?.sequence ?? null;
  let [greeted, acknowledged] = [false, true];
  let stopBeating = (): void => {};

  const giveUp = (why: string, keepsSession: boolean): void => {
    resumable = keepsSession;
    givenUp.abort(new Error(why));
  };
  let stopWaiting = systemClock.after(HELLO_TIMEOUT_MS, () => giveUp('no hello', false));
  const beatAfter = (waitMs: number, intervalMs: number, send: Send): void => {
    stopBeating = systemClock.after(waitMs, () => {
      if (!acknowledged) return giveUp('no answer to a heartbeat', true);
      acknowledged = false;
      send({ op: GatewayOpcodes.Heartbeat, d: sequence });
      beatAfter(intervalMs, intervalMs, send);
    });
  };

  const receive = (message: JsonObject, send: Send): void => {
    const payload = message as unknown as GatewayReceivePayload;
    switch (payload.op) {
      case GatewayOpcodes.Hello:
        if (greeted) return;
        greeted = true;
        stopWaiting();
        stopWaiting = systemClock.after(FIRST_EVENT_TIMEOUT_MS, () => giveUp('no session', false));
        beatAfter(payload.d.heartbeat_interval * Math.random(), payload.d.heartbeat_interval, send);
        send(introduction(options));
        break;
      case GatewayOpcodes.Dispatch:
        stopWaiting();
        sequence = payload.s;
        options.dispatch(payload);
        break;
      case GatewayOpcodes.Heartbeat:
        send({ op: GatewayOpcodes.Heartbeat, d: sequence });
        break;
      case GatewayOpcodes.HeartbeatAck:
        acknowledged = true;
        break;
      case GatewayOpcodes.Reconnect:
        giveUp('Discord asked for a new one', true);
        break;
      case GatewayOpcodes.InvalidSession:
        giveUp('the session is no longer valid', payload.d);
    }
  };

  try {
    const url = new URL('?v=10&encoding=json', resume?.resumeURL ?? options.gatewayUrl);
    const code = await holdWebSocket(url, { receive }, options.connect, AbortSignal.any([signal, givenUp.signal]));
    const fatal = FATAL_CLOSES[code];
    const error = fatal ? new PlatformError('fatal', fatal) : ended(`code ${code}`);
    return { error, resumable: greeted && !SESSION_CLOSES.includes(code) };
  } catch (error) {
    // The address for resuming may be gone, and only a new session leads back to the usual one.
    return { error: ended(errorMessage(error)), resumable: resumable && (greeted || signal.aborted) };
  } finally {
    stopWaiting();
    stopBeating();
  }
}

function introduction({ token, resume }: SocketOptions): JsonObject {
  if (resume) return { op: GatewayOpcodes.Resume, d: { token, session_id: resume.sessionId, seq: resume.sequence } };
  const properties = { os: process.platform, browser: 'postern', device: 'postern' };
  return { op: GatewayOpcodes.Identify, d: { token, intents: INTENTS, properties } };
}

function ended(why: string): PlatformError {
  return new PlatformError('not_sent', `The connection to Discord ended (${why.replace(/\.$/, '')}).`);
}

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
