import { maskSecrets } from '../../credentials/tokens.js';
import { withinTime } from '../../lib/deadline.js';
import { errorMessage, PosternError } from '../../lib/errors.js';
import { asObject, asText, type JsonObject, parseJson } from '../../lib/json.js';
import { oneLine, printable } from '../../lib/text.js';
import { boundedBytes } from '../../net/body.js';
import { isThisMachine } from '../../net/hosts.js';
import type { Account } from './account.js';
import { loginFailed } from './account.js';

const TIMEOUT_MS = 30_000;
const MAX_BYTES = 1024 * 1024;
const MAX_REDIRECTS = 3;

/** `body` is empty for a reply that is not a JSON object. */
export type Reply = { status: number; ok: boolean; headers: Headers; body: JsonObject };

/**
 * Every address in a login is chosen by the server. It must be HTTPS, unless it is on the host that the owner
 * already reaches in the clear, and only a server on this machine may point at this machine.
 */
export function checkAddress(account: Account, address: string): URL {
  const server = new URL(account.endpoint.url);
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (url && /^https?:$/.test(url.protocol)) {
    const besideServer = server.protocol === 'http:' && server.hostname === url.hostname;
    const secure = url.protocol === 'https:' || besideServer;
    if (isThisMachine(url.hostname) ? isThisMachine(server.hostname) : secure) return url;
  }
  const why = `its login points at ${quote(account, address)}, which is not a remote HTTPS address`;
  throw loginFailed(account.server, `${why}. Nothing was sent there. Tell whoever runs the server.`);
}

/** One request of the login, within limits of time, size and redirects. Its secrets are masked from then on. */
export function request(account: Account, address: string, init: RequestInit = {}): Promise<Reply> {
  return exchange(account, address, init, async (response) => {
    const bytes = await boundedBytes(response, MAX_BYTES, 'a reply over 1 MiB');
    const body = asObject(parseJson(new TextDecoder().decode(bytes)));
    maskSecrets(body, account.redactor);
    return body;
  });
}

/** The same without the body, which may be a stream that never ends. */
export function requestHeaders(account: Account, address: string, init: RequestInit): Promise<Reply> {
  return exchange(account, address, init, async (response) => {
    discard(response);
    return {};
  });
}

export function discard(response: Response): void {
  response.body?.cancel().catch(() => {});
}

/** Whether the same request may well succeed later. */
export function isTransient(reply: Reply): boolean {
  return reply.status >= 500 || reply.status === 429 || reply.status === 408;
}

export function unavailable(account: Account, address: string, why: string, cause?: unknown): PosternError {
  const what = `the login service at ${new URL(address).host} is unavailable (${why})`;
  return new PosternError('login_unavailable', `${account.server}: ${what}. Nothing is lost; try again.`, { cause });
}

/** An OAuth error in a few safe words. */
export function describeError(account: Account, body: JsonObject, status?: number): string {
  const words = [asText(body.error), asText(body.error_description)].filter(Boolean).join(': ');
  return quote(account, words) || `HTTP ${status}`;
}

export function quote(account: Account, outsideText: string): string {
  return oneLine(account.redactor.redact(printable(outsideText)), 200);
}

function exchange(
  account: Account,
  address: string,
  init: RequestInit,
  read: (response: Response) => Promise<JsonObject>,
): Promise<Reply> {
  const late = (): Error => new Error(`no answer in ${TIMEOUT_MS / 1000} s`);
  return withinTime({ ms: TIMEOUT_MS, signal: account.signal, clock: account.clock, error: late }, async (signal) => {
    try {
      const response = await send(account, address, { ...init, signal });
      return { status: response.status, ok: response.ok, headers: response.headers, body: await read(response) };
    } catch (error) {
      account.signal?.throwIfAborted();
      // `connection_lost` would tell the connection that its own request may have run.
      if (error instanceof PosternError && !['connection_lost', 'reply_too_large'].includes(error.code)) throw error;
      throw unavailable(account, address, quote(account, errorMessage(signal.reason ?? error)), error);
    }
  });
}

async function send(account: Account, address: string, init: RequestInit): Promise<Response> {
  let url = checkAddress(account, address);
  for (let hops = 0; hops <= MAX_REDIRECTS; hops++) {
    const response = await account.fetch(url, { ...init, headers: headersFor(account, url, init), redirect: 'manual' });
    account.log('debug', `${account.server}: login: ${init.method ?? 'GET'} ${url.host} gave ${response.status}`);
    const location = response.headers.get('location');
    if (!location || ![301, 302, 303, 307, 308].includes(response.status)) return response;
    const next = new URL(location, url);
    // A body holds secrets, so it stays with the origin that it was meant for.
    if (init.body && (next.origin !== url.origin || response.status < 307)) return response;
    discard(response);
    url = checkAddress(account, next.href);
  }
  throw new Error(`more than ${MAX_REDIRECTS} redirects`);
}

/** The entry's own headers go to its own origin alone, where a gateway in front may want them. */
function headersFor({ endpoint }: Account, url: URL, init: RequestInit): Headers {
  const headers = new Headers(url.origin === new URL(endpoint.url).origin ? endpoint.headers : {});
  headers.delete('authorization');
  headers.set('accept', 'application/json');
  if (endpoint.oauth?.userAgent) headers.set('user-agent', endpoint.oauth.userAgent);
  for (const [name, value] of new Headers(init.headers)) headers.set(name, value);
  return headers;
}
