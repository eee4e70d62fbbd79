import { Api, GrammyError, HttpError } from 'grammy';
import type { Environment, Fetch } from '../../../lib/runtime.js';
import { PlatformError } from '../../../types/platform.js';
import {
  createAttempt,
  DEFAULT_WAIT_MS,
  readApiRoot,
  readToken,
  TRANSFER_TIMEOUT_MS,
  transportFailure,
} from '../requests.js';

export interface TelegramClient {
  call<T>(signal: AbortSignal, work: (api: Api) => Promise<T>, timeoutMs?: number): Promise<T>;
  fetchFile<T>(path: string, signal: AbortSignal, read: (response: Response) => Promise<T>): Promise<T>;
}

const TOKEN_SOURCE = '@BotFather';

export function openClient(env: Environment, fetch: Fetch): TelegramClient {
  const token = readToken(env, 'TELEGRAM_BOT_TOKEN', TOKEN_SOURCE);
  // Python's libraries count the `/bot` before the token as part of the root.
  const apiRoot = readApiRoot(env, 'TELEGRAM_API_ROOT', 'https://api.telegram.org').replace(/(?<!\/)\/bot$/, '');
  const attempt = createAttempt([token], classify);
  // An Api holds no state, and one for each call lets the request take a standard signal.
  const apiFor = (signal: AbortSignal): Api =>
    new Api(token, { apiRoot, fetch: (url: string, init: RequestInit) => fetch(url, { ...init, signal }) });
  return {
    call: (signal, work, timeoutMs) => attempt(signal, (own) => work(apiFor(own)), timeoutMs),
    fetchFile: (path, signal, read) =>
      attempt(
        signal,
        (own) => fetch(`${apiRoot}/file/bot${token}/${path}`, { signal: own }).then(read),
        TRANSFER_TIMEOUT_MS,
      ),
  };
}

/** The Bot API tells its 400s apart by their description alone. */
export function isRefusal(error: unknown, description: RegExp): boolean {
  return error instanceof GrammyError && description.test(error.description);
}

function classify(error: unknown): PlatformError {
  if (!(error instanceof GrammyError)) return transportFailure(error instanceof HttpError ? error.error : error);
  const { error_code: status, parameters } = error;
  const said = `Telegram answered ${status}: ${error.description}.`;
  // A token of the wrong shape matches no route.
  if (status === 401 || (status === 404 && error.method === 'getMe')) {
    return new PlatformError('fatal', `${said} Check TELEGRAM_BOT_TOKEN against the token from ${TOKEN_SOURCE}.`);
  }
  if (status === 429) {
    return new PlatformError('rate_limited', said, { waitMs: (parameters.retry_after ?? 0) * 1000 || DEFAULT_WAIT_MS });
  }
  if (status === 409) {
    const advice = 'Stop it, or give postern a bot of its own.';
    return new PlatformError('not_sent', `Another program is polling this bot (409 Conflict). ${advice}`);
  }
  if (!(status >= 400 && status < 500)) return new PlatformError('in_doubt', said);
  if (status === 400 && isRefusal(error, /can't parse|entit(y|ies)/i)) return new PlatformError('markup', said);
  const moved = parameters.migrate_to_chat_id;
  return new PlatformError('refused', moved ? `${said} Its id is now ${moved}.` : said);
}
