import { API } from '@discordjs/core';
import { DiscordAPIError, RateLimitError, REST, type RESTOptions } from '@discordjs/rest';
import type { Environment, Fetch } from '../../../lib/runtime.js';
import { PlatformError } from '../../../types/platform.js';
import {
  type Attempt,
  createAttempt,
  DEFAULT_WAIT_MS,
  readApiRoot,
  readToken,
  TRANSFER_TIMEOUT_MS,
  transportFailure,
} from '../requests.js';

export interface DiscordClient {
  readonly token: string;
  readonly attempt: Attempt;
  call<T>(
    signal: AbortSignal,
    work: (api: API, options: { signal: AbortSignal }) => Promise<T>,
    timeoutMs?: number,
  ): Promise<T>;
}

const TOKEN_SOURCE = 'the Bot page of your application at discord.com/developers';

export const BAD_TOKEN = `Discord refused DISCORD_BOT_TOKEN. Copy it anew from ${TOKEN_SOURCE}.`;

export function openClient(env: Environment, fetch: Fetch): DiscordClient {
  const token = readToken(env, 'DISCORD_BOT_TOKEN', TOKEN_SOURCE);
  const rest = new REST({
    api: readApiRoot(env, 'DISCORD_API_ROOT', 'https://discord.com/api').replace(/\/v10$/, ''),
    makeRequest: requestOver(fetch),
    retries: 0,
    rejectOnRateLimit: () => true,
    // The overall limit differs between bots, and Discord says when it is reached.
    globalRequestsPerSecond: Number.POSITIVE_INFINITY,
    timeout: TRANSFER_TIMEOUT_MS,
  });
  const api = new API(rest);
  const attempt = createAttempt([token], classify);
  return {
    token,
    attempt,
    call(signal, work, timeoutMs) {
      // The library forgets the token after a 401, and would then fail without saying why.
      rest.setToken(token);
      return attempt(signal, (own) => work(api, { signal: own }), timeoutMs);
    },
  };
}

function requestOver(fetch: Fetch): RESTOptions['makeRequest'] {
  return (url, init) => {
    const { method, headers, body, signal } = init as RequestInit;
    return fetch(url, {
      method,
      headers,
      signal,
      body: body && typeof body !== 'string' ? ownForm(body as FormData) : body,
    });
  };
}

/** The library fills the FormData of its own copy of undici, which Node's does not recognise. */
function ownForm(foreign: FormData): FormData {
  const form = new FormData();
  for (const [name, value] of foreign) form.append(name, value);
  return form;
}

function classify(error: unknown): PlatformError {
  if (error instanceof RateLimitError) {
    const waitMs = Math.ceil(Math.max(error.retryAfter, error.timeToReset, 0)) || DEFAULT_WAIT_MS;
    return new PlatformError('rate_limited', 'Discord asked for a pause.', { waitMs });
  }
  if (!(error instanceof DiscordAPIError)) return transportFailure(error);
  if (error.status === 401) return new PlatformError('fatal', BAD_TOKEN);
  const aboutContent = error.status === 400 && /^content\b/m.test(error.message);
  return new PlatformError(aboutContent ? 'markup' : 'refused', `Discord answered ${error.status}: ${error.message}.`);
}
