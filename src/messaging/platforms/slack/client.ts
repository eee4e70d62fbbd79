import {
  type Logger,
  LogLevel,
  WebAPIHTTPError,
  WebAPIPlatformError,
  WebAPIRequestError,
  WebClient,
  type WebClientOptions,
} from '@slack/web-api';
import type { Environment, Fetch } from '../../../lib/runtime.js';
import { PlatformError, type PlatformFailure } from '../../../types/platform.js';
import {
  type Attempt,
  createAttempt,
  DEFAULT_WAIT_MS,
  REQUEST_TIMEOUT_MS,
  readApiRoot,
  readToken,
  transportFailure,
} from '../requests.js';

export interface SlackClient {
  readonly token: string;
  readonly apiRoot: string;
  readonly attempt: Attempt;
  /** Each client changes the options it is given, so each gets its own. */
  webOptions(): WebClientOptions;
  call<T>(signal: AbortSignal, work: (web: WebClient) => Promise<T>, timeoutMs?: number): Promise<T>;
}

const FAILURES: readonly [PlatformFailure, RegExp][] = [
  ['fatal', /^(invalid_auth|not_authed|account_inactive|token_(revoked|expired)|not_allowed_token_type)$/],
  ['rate_limited', /^rate_?limited$/],
  ['markup', /^invalid_blocks/],
  // Slack says of these that some part of the call may have succeeded. What is not a code is not Slack's answer.
  ['in_doubt', /^(internal_error|fatal_error|request_timeout|service_unavailable)$|\W|^$/],
];

/** The libraries would print to the console, tickets and all. Whatever matters reaches the caller as an error. */
export const SILENT: Logger = {
  debug() {},
  info() {},
  warn() {},
  error() {},
  setLevel() {},
  setName() {},
  getLevel: () => LogLevel.ERROR,
};

export function openClient(env: Environment, fetch: Fetch): SlackClient {
  const token = readToken(
    env,
    'SLACK_BOT_TOKEN',
    'OAuth & Permissions at api.slack.com/apps, where it starts with xoxb-',
  );
  const apiRoot = readApiRoot(env, 'SLACK_API_ROOT', 'https://slack.com/api');
  const webOptions = (): WebClientOptions => ({
    slackApiUrl: apiRoot,
    fetch: (url, init) => fetch(url, init).then(refuseRateLimit),
    retryConfig: { retries: 0 },
    timeout: REQUEST_TIMEOUT_MS,
    // A call left waiting in the library's queue could go out after it has been given up.
    maxRequestConcurrency: Number.POSITIVE_INFINITY,
    logger: SILENT,
  });
  const web = new WebClient(token, webOptions());
  const attempt = createAttempt([token], (error) => classify(error, 'SLACK_BOT_TOKEN'));
  return {
    token,
    apiRoot,
    attempt,
    webOptions,
    call: (signal, work, timeoutMs) => attempt(signal, () => work(web), timeoutMs),
  };
}

/** Ahead of the library, which has no typed error for a 429 without a Retry-After. */
async function refuseRateLimit(response: Response): Promise<Response> {
  if (response.status !== 429) return response;
  await response.body?.cancel();
  const waitMs = Number(response.headers.get('retry-after')) * 1000 || DEFAULT_WAIT_MS;
  throw new PlatformError('rate_limited', 'Slack asked for a pause.', { waitMs });
}

export function classify(error: unknown, tokenVariable: string): PlatformError {
  if (error instanceof WebAPIHTTPError) {
    return new PlatformError(
      error.statusCode < 500 ? 'refused' : 'in_doubt',
      `Slack answered HTTP ${error.statusCode}.`,
    );
  }
  if (!(error instanceof WebAPIPlatformError)) {
    return transportFailure(error instanceof WebAPIRequestError ? error.original : error);
  }
  const code = error.data.error ?? '';
  const failure = FAILURES.find(([, codes]) => codes.test(code))?.[0] ?? 'refused';
  const advice: Record<string, string> = {
    fatal: ` Check ${tokenVariable} against your app at api.slack.com/apps.`,
    missing_scope: ' Add the scopes in docs/platforms.md to the app, and install it again.',
    not_in_channel: ' Invite the bot to the channel.',
  };
  const waitMs =
    failure === 'rate_limited' ? (error.data.response_metadata?.retryAfter ?? 0) * 1000 || DEFAULT_WAIT_MS : 0;
  return new PlatformError(failure, `Slack answered ${code}.${advice[failure] ?? advice[code] ?? ''}`, { waitMs });
}
