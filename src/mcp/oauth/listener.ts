import { once } from 'node:events';
import { createServer, type RequestListener, type Server, type ServerResponse } from 'node:http';
import type { OAuthSettings } from '../../config/settings.js';
import { errorCode, errorMessage } from '../../lib/errors.js';
import { namesLoopback } from '../../net/hosts.js';
import { loginFailed } from './account.js';
import { isAnswer } from './redirect.js';
import type { Account } from './types.js';

export interface Listener {
  readonly port: number;
  /** The one address that is registered, advertised and listened for. */
  readonly redirectUri: string;
  /** The first redirect that carries the right `state`. Any other request changes nothing. */
  readonly answer: Promise<URLSearchParams>;
  close(): void;
}

interface Plan {
  readonly url: URL;
  /** 0 for any free one. */
  readonly port: number;
  /** Whether the owner chose the port, so that no other will do. */
  readonly fixed: boolean;
  /** The address as it was configured or registered, since authorities compare it letter by letter. */
  readonly verbatim?: string;
}

/** Listens on loopback: at the configured port, else the one in the stored registration, else a free one. */
export async function listen(account: Account, state: string, storedUri: string | undefined): Promise<Listener> {
  const plan = planRedirect(account, storedUri);
  let deliver: (parameters: URLSearchParams) => void = () => {};
  const answer = new Promise<URLSearchParams>((resolve) => {
    deliver = resolve;
  });
  const handle: RequestListener = (request, response) => {
    const parameters = new URLSearchParams(/\?(.*)/.exec(request.url ?? '')?.[1]);
    if (!isAnswer(parameters, state)) return reply(response, 400, 'This is not the login that postern is waiting for.');
    response.once('close', () => deliver(parameters));
    const outcome = parameters.has('error') ? 'The login was refused.' : 'postern has your answer.';
    reply(response, 200, `${outcome} You can close this tab.`);
  };

  const servers = await bindAll(plan.url.hostname, plan.port, handle).catch((error: unknown) => {
    if (!plan.fixed && plan.port !== 0) return bindAll(plan.url.hostname, 0, handle);
    const why = errorCode(error) === 'EADDRINUSE' ? 'another program is using it' : errorMessage(error);
    const next = 'Free it, or change oauth.redirect_port and oauth.redirect_uri.';
    throw loginFailed(account.server, `cannot wait for the login on port ${plan.port}: ${why}. ${next}`, error);
  });
  const port = portOf(servers[0]);
  return { port, redirectUri: advertised(plan, port), answer, close: () => servers.forEach(stop) };
}

function planRedirect({ server, endpoint }: Account, storedUri: string | undefined): Plan {
  const { redirectUri, redirectHost, redirectPort }: Partial<OAuthSettings> = endpoint.oauth ?? {};
  const stored = storedUri && isLocalAddress(storedUri) ? new URL(storedUri) : undefined;
  const port = redirectPort || Number(stored?.port ?? 0);
  const fixed = Boolean(redirectPort);
  if (!redirectUri && !redirectHost && stored) return { url: stored, port, fixed, verbatim: storedUri };

  const address = redirectUri ?? `http://${redirectHost === '::1' ? '[::1]' : (redirectHost ?? '127.0.0.1')}/callback`;
  if (!URL.canParse(address)) {
    throw loginFailed(server, `oauth.redirect_${redirectUri ? 'uri' : 'host'} does not make an address: ${address}`);
  }
  const url = new URL(address);
  if (isLocalAddress(address) && url.port) return { url, port: Number(url.port), fixed: true, verbatim: address };
  return { url, port, fixed, verbatim: redirectUri };
}

function advertised({ url, verbatim }: Plan, port: number): string {
  // An address elsewhere is a proxy to this port, or a page to copy the answer from.
  if (verbatim && (!isLocalAddress(verbatim) || Number(url.port) === port)) return verbatim;
  return Object.assign(new URL(url), { port }).href;
}

function isLocalAddress(address: string): boolean {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  return url?.protocol === 'http:' && namesLoopback(url.hostname);
}

/** A browser may take `localhost` to mean either kind of address, so both are held where the machine has both. */
async function bindAll(hostname: string, port: number, handle: RequestListener): Promise<[Server, ...Server[]]> {
  if (hostname === '[::1]') return [await bind('::1', port, handle)];
  const first = await bind(namesLoopback(hostname) && /^[\d.]+$/.test(hostname) ? hostname : '127.0.0.1', port, handle);
  if (!hostname.endsWith('localhost')) return [first];
  try {
    return [first, await bind('::1', portOf(first), handle)];
  } catch (error) {
    if (errorCode(error) !== 'EADDRINUSE') return [first];
    stop(first);
    throw error;
  }
}

async function bind(host: string, port: number, handle: RequestListener): Promise<Server> {
  const server = createServer(handle).listen({ host, port, exclusive: true });
  await once(server, 'listening');
  return server;
}

function portOf(server: Server): number {
  const address = server.address();
  return typeof address === 'object' && address ? address.port : 0;
}

function stop(server: Server): void {
  server.close();
  server.closeAllConnections();
}

function reply(response: ServerResponse, status: number, ourText: string): void {
  response.writeHead(status, {
    'content-type': 'text/html; charset=utf-8',
    'content-security-policy': "default-src 'none'",
    'cache-control': 'no-store',
    connection: 'close',
  });
  response.end(`<!doctype html><html lang="en"><title>postern</title><p>${ourText}</p></html>`);
}
